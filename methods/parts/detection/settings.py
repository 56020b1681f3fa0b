"""What differs between two-stage detectors."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DetectorSettings:
    """The defaults are Mask R-CNN's."""

    width: int = 256
    """Channels of the pyramid."""
    fc_width: int = 1024
    anchor_scales: tuple[float, ...] = (8,)
    """Anchor sides, in strides."""
    anchor_padding: int | None = 32
    """Anchors train only within each image's size rounded up to this. None trains them on the whole padded batch."""
    proposals: int = 1000
    """Kept for each image. As many from each level enter NMS, and twice as many in training."""
    rois: int = 512
    """Sampled from each training image, a quarter of them at most positive."""
    low_quality: bool = False
    """Whether a true box claims its best proposal, from an IoU of 0.5, even if that overlaps another box more."""
    box_beta: float = 0.0
    """Of both Smooth-L1 box losses; 0 is L1."""
    detections: int = 100
