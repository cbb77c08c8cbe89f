"""How much input retri3d takes. Each limit lies well above real use; past it comes a quick refusal."""

MAX_GAUSSIANS = 200_000_000
MAX_MANIFEST_BYTES = 256 << 20
"""Of the JSON that describes a scene."""
MAX_PICTURE_SIDE = 16_384
MAX_VIEWS = 1_000
MAX_QUERY_CHARACTERS = 2_000
