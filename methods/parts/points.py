"""PointRend's choice of the points at which a mask is trained (Kirillov et al., CVPR 2020).

Points are (N, P, 2) float32 x and y, from 0 to 1 across a map.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

OVERSAMPLING = 3
UNCERTAIN_SHARE = 0.75


def sample_points(maps: Tensor, points: Tensor) -> Tensor:
    """(N, C, P) bilinear samples of (N, C, h, w) float32 maps, which are zero outside."""
    return F.grid_sample(maps, 2 * points[:, None] - 1, align_corners=False)[:, :, 0]


@torch.no_grad()
def uncertain_points(logits: Tensor, count: int) -> Tensor:
    """`count` points for each of (N, 1, h, w) float32 masks: random candidates nearest to zero, and some anywhere."""
    candidates = torch.rand(len(logits), OVERSAMPLING * count, 2, device=logits.device)
    uncertain = int(UNCERTAIN_SHARE * count)
    chosen = sample_points(logits, candidates)[:, 0].abs().topk(uncertain, largest=False, sorted=False).indices
    anywhere = torch.rand(len(logits), count - uncertain, 2, device=logits.device)
    return torch.cat((candidates.gather(1, chosen[..., None].expand(-1, -1, 2)), anywhere), 1)
