"""The sizes of SAM."""

from dataclasses import dataclass

PATCH = 16
"""Pixels along a side of one token."""


@dataclass(frozen=True)
class Variant:
    """The shape of the image encoder, and the hub repository of the weights."""

    width: int
    depth: int
    heads: int
    global_blocks: tuple[int, ...]
    """The blocks that attend to the whole image. The others attend within windows."""
    repo: str | None
    channels: int = 256
    """Of the image embedding, the prompts and the mask decoder."""


VARIANTS = {
    "vit-b": Variant(768, 12, 12, (2, 5, 8, 11), "facebook/sam-vit-base"),
    "vit-l": Variant(1024, 24, 16, (5, 11, 17, 23), "facebook/sam-vit-large"),
    "vit-h": Variant(1280, 32, 16, (7, 15, 23, 31), "facebook/sam-vit-huge"),
    "tiny": Variant(32, 4, 2, (1, 3), None, channels=32),
}
