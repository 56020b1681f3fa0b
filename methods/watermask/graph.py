"""WaterMask's difference similarity graph attention (DSGAT). No matrix of all pairs of nodes is kept."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.detection.bags import weighted_rows
from methods.parts.layers import resize

NEIGHBOURS = 11
PATCH = 3
CPU_PAIRS, GPU_PAIRS = 2**22, 2**26
"""How many distances are computed at once."""


@torch.no_grad()
def farthest(nodes: Tensor, count: int) -> Tensor:
    """For each of (B, N, C) nodes, the `count` other nodes of its image that are farthest: (B, N, count) indices."""
    batch, length, _ = nodes.shape
    step = max((GPU_PAIRS if nodes.is_cuda else CPU_PAIRS) // (batch * length), 1)
    nodes = nodes.float()
    nodes = nodes - nodes.mean(1, keepdim=True)  # Distances stay as they are, and less cancels below.
    squares = nodes.square().sum(2)[:, None]
    found = []
    with torch.autocast(nodes.device.type, enabled=False):
        for first in range(0, length, step):
            # Squared distances, less the row's own square, which does not change their order.
            distances = torch.baddbmm(squares, nodes[:, first : first + step], nodes.mT, alpha=-2)
            distances.diagonal(first, 1, 2).fill_(-torch.inf)
            found.append(distances.topk(count, sorted=False).indices)
    return torch.cat(found, 1)


class GraphAttention(nn.Module):
    """One head of Velickovic et al. (ICLR 2018), followed by ELU. The parameters have the paper's names and layout."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.W = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs), 1.414))
        self.a = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2 * outputs, 1), 1.414))

    def forward(self, nodes: Tensor, neighbours: Tensor) -> Tensor:
        """(N, outputs) from (N, inputs) nodes and the (N, k) indices that each attends to."""
        z = F.linear(nodes, self.W.T)
        own, other = F.linear(z, self.a.view(2, -1)).float().unbind(1)
        weights = F.leaky_relu(own[:, None] + other[neighbours], 0.2).softmax(1)
        return F.elu(weighted_rows(z.float(), neighbours, weights))


class GraphModule(nn.Module):
    """Every 3x3 patch of a (B, C, h, w) map takes in the patches least like it. The shape stays."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, PATCH, PATCH)
        self.heads = nn.ModuleList(GraphAttention(width, width) for _ in range(heads))
        self.out_att = GraphAttention(heads * width, width)
        self.deconv = nn.ConvTranspose2d(width, width, PATCH, PATCH)

    def forward(self, x: Tensor) -> Tensor:
        patches = self.conv(x).relu_().permute(0, 2, 3, 1)
        batch, length = len(x), patches.shape[1] * patches.shape[2]
        neighbours = farthest(patches.flatten(1, 2), min(NEIGHBOURS, length - 1))
        neighbours = (neighbours + length * torch.arange(batch, device=x.device)[:, None, None]).flatten(0, 1)
        nodes = patches.flatten(0, 2)
        nodes = self.out_att(torch.cat([head(nodes, neighbours) for head in self.heads], 1), neighbours)
        restored = self.deconv(nodes.view(patches.shape).permute(0, 3, 1, 2))
        return (x + resize(restored, x.shape[2:], align_corners=True)).relu_()
