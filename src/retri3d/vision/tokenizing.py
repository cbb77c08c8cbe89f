"""Text to tokens, as each family of models was trained to see it."""

import string
from collections.abc import Callable
from pathlib import Path

from retri3d.errors import ModelError

SIGLIP_2, SIGLIP_1, CLIP = VOCABULARIES = ("tokenizer.model", "spiece.model", "tokenizer.json")
"""SentencePiece's own files come first: they load in a twentieth of the time of their JSON copies."""
Tokenize = Callable[[str], list[int]]


def load_tokenizer(folder: Path, family: str, length: int) -> Tokenize:
    """Longer texts are cut to `length` tokens. SigLIP's are also padded to it, since it attends to the padding."""
    try:
        return _clip(folder / CLIP, length) if family == "clip" else _siglip(folder, length)
    except Exception as error:  # `tokenizers` raises plain exceptions.
        raise ModelError(f"the tokenizer in {folder} is missing or damaged: {error}") from None


def _clip(path: Path, length: int) -> Tokenize:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.enable_truncation(length)
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # An end token typed into a query is text.
    return lambda text: tokenizer.encode(text).ids


def _siglip(folder: Path, length: int) -> Tokenize:
    from sentencepiece import SentencePieceProcessor

    # The first SigLIP was trained without punctuation, and pads with its end token.
    first = (folder / SIGLIP_1).exists()
    pieces = SentencePieceProcessor(model_proto=(folder / (SIGLIP_1 if first else SIGLIP_2)).read_bytes())
    dropped = str.maketrans("", "", string.punctuation if first else "")
    padding = [pieces.eos_id() if first else pieces.pad_id()] * length

    def tokenize(text: str) -> list[int]:
        tokens = pieces.encode(" ".join(text.translate(dropped).lower().split()))
        return [*tokens[: length - 1], pieces.eos_id(), *padding][:length]

    return tokenize
