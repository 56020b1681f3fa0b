"""The sizes of DINOv2. No torch is imported here."""

from typing import NamedTuple

BLOCKS = 12


class Variant(NamedTuple):
    width: int
    heads: int
    repo: str | None


VARIANTS = {
    "small": Variant(384, 6, "timm/vit_small_patch14_reg4_dinov2.lvd142m"),
    "base": Variant(768, 12, "timm/vit_base_patch14_reg4_dinov2.lvd142m"),
    "tiny": Variant(32, 2, None),
}
