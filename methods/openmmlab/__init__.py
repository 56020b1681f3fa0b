"""Any config of mmsegmentation or mmdet, run in that framework's own interpreter."""

from harness.adapters.openmmlab import METHODS

__all__ = ["METHODS"]
