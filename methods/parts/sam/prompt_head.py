"""From a region's features to prompts for SAM's decoder, and a start for that which suits short schedules."""

import math

import torch
from torch import Tensor, nn

from harness.nn import State
from methods.parts.detection.boxes import clip, constant
from methods.parts.detection.mask_branch import ROI_SIZE

PROMPTS = 5
CORNERS = slice(4)
"""The hidden units that a guided head trains to be the region's x1, y1, x2, y2, over the input's longer side."""


class PromptHead(nn.Module):
    """(R, C, 14, 14) region features to (R, 5, C) sparse prompts."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.point_emb = nn.Sequential(
            nn.Conv2d(channels, channels, 3, stride=2, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            nn.Flatten(),
            nn.Linear(channels * (ROI_SIZE // 2) ** 2, channels),
            nn.ReLU(inplace=True),
            nn.Linear(channels, channels),
            nn.ReLU(),
            nn.Linear(channels, PROMPTS * channels * 2),
        )

    def forward(self, regions: Tensor) -> Tensor:
        return self.prompts(self.hidden(regions))

    def hidden(self, regions: Tensor) -> Tensor:
        """(R, C), before the last ReLU."""
        return self.point_emb[:-2](regions)

    def prompts(self, hidden: Tensor) -> Tensor:
        pairs = self.point_emb[-2:](hidden).float().unflatten(1, (PROMPTS, -1, 2))
        return pairs[..., 0].sin() + pairs[..., 1]

    @torch.no_grad()
    def start_as_box_prompt(self, sam: State) -> None:
        """Set the last layer so that the first two prompts are SAM's own for the box in CORNERS, and the others zero.

        A prompt is a sine plus an offset. So is SAM's for a corner, with angles that are linear in x and y.
        """
        frequencies = sam["frequencies"].T.repeat(2, 1)
        channels = len(frequencies)
        weight, bias = torch.zeros(PROMPTS, channels, 2, channels), torch.zeros(PROMPTS, channels, 2)
        for index, corner in enumerate(("top_left", "bottom_right")):
            weight[index, :, 0, 2 * index : 2 * index + 2] = 4 * math.pi * frequencies
            bias[index, :, 0] = -2 * math.pi * frequencies.sum(1)
            bias[index, channels // 2 :, 0] += math.pi / 2  # These are cosines.
            bias[index, :, 1] = sam[corner][0]
        self.point_emb[-1].load_state_dict({"weight": weight.flatten(0, 2), "bias": bias.flatten()})
        self.point_emb[-3].get_parameter("bias")[CORNERS] = 0.5


def random_rois(count: int, images: int, size: torch.Size, device: torch.device) -> Tensor:
    """(count, 5) in an input of (height, width), from a fourteenth of its longer side to all of it."""
    height, width = size
    centres = torch.rand(count, 2, device=device) * constant([width, height], device)
    log_sides = -2.6 * torch.rand(count, 1, device=device) + 0.3 * torch.randn(count, 2, device=device)
    halves = log_sides.exp() * max(size) / 2
    owners = torch.arange(count, device=device)[:, None] % images
    return torch.cat([owners, clip(torch.cat([centres - halves, centres + halves], 1), (height, width))], 1)
