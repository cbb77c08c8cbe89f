"""How much input retri3d takes. Each limit lies well above real use; past it comes a quick refusal."""

MAX_GAUSSIANS = 200_000_000
MAX_DECODED_BYTES = 32 << 30
"""Of a scene in memory. A Gaussian takes 56 bytes, or 236 with all its harmonics."""
MAX_MANIFEST_BYTES = 256 << 20
"""Of the JSON that describes a scene."""
MAX_PICTURE_SIDE = 16_384
MAX_VIEWS = 1_000
MAX_QUERY_CHARACTERS = 2_000
MAX_UNPOSED_PHOTOS = 2_000
MIN_PHOTO_SIDE = 16
"""For training and scoring: VGG halves a picture four times."""
MAX_TRAINING_SIDE = 4_096
MAX_DOWNLOAD_BYTES = 64 << 30
MAX_UPLOAD_BYTES = 4 << 30
MAX_PHOTO_BYTES = 64 << 20
"""Of a photo that is sent to the server."""
MAX_TERMS = 16
"""Texts in one search."""
MAX_TAGS, MAX_TAG_CHARACTERS, MAX_NOTE_CHARACTERS = 200, 100, 20_000
