"""DETR after its backbone: the encoder of the image, and the decoder of classes and boxes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import Images
from methods.parts.queries.transformer import DecoderLayer, EncoderLayer, init_matrices, perceptron, tokens
from methods.parts.sine import masked_sine_encoding, sine_encoding

CHANNELS = 256
DROPOUT = 0.1


def position_and_padding(images: Images, shape: torch.Size) -> tuple[Tensor, Tensor | None]:
    """For a map of this (h, w): the position encoding as tokens, and a (B, 1, h * w) mask that is False on padding.

    The mask is None when no image is padded, which allows the fastest attention kernels.
    """
    padded, device = images.pixels.shape[2:], images.pixels.device
    if all(tuple(size) == padded for size in images.sizes):
        return tokens(sine_encoding(shape[0], shape[1], CHANNELS, device)), None
    inside = torch.zeros(len(images.sizes), 1, *padded, dtype=torch.uint8, device=device)
    for mask, (height, width) in zip(inside, images.sizes, strict=True):
        mask[:, :height, :width] = 1
    valid = F.interpolate(inside, shape).bool()
    return tokens(masked_sine_encoding(valid[:, 0], CHANNELS)), valid.flatten(2)


class Encoder(nn.Module):
    def __init__(self, inputs: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.input_proj = nn.Conv2d(inputs, CHANNELS, 1)
        self.layers = nn.ModuleList(EncoderLayer(CHANNELS, hidden, DROPOUT) for _ in range(layers))
        init_matrices(self.layers)

    def forward(self, stage: Tensor, position: Tensor, visible: Tensor | None) -> list[Tensor]:
        """Each layer's (B, h * w, C) output, from the backbone's last map."""
        x, outputs = tokens(self.input_proj(stage)), []
        for layer in self.layers:
            x = layer(x, position, visible)
            outputs.append(x)
        return outputs


class Decoder(nn.Module):
    def __init__(self, outputs: int, queries: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.query_embed = nn.Embedding(queries, CHANNELS)
        self.layers = nn.ModuleList(DecoderLayer(CHANNELS, hidden, DROPOUT) for _ in range(layers))
        self.norm = nn.LayerNorm(CHANNELS)
        self.class_embed = nn.Linear(CHANNELS, outputs)
        self.bbox_embed = perceptron(CHANNELS, CHANNELS, CHANNELS, 4)
        init_matrices(self.layers)

    def forward(self, content: Tensor, memory: Tensor, position: Tensor, visible: Tensor | None) -> Tensor:
        """The normalised (L, B, Q, C) queries after each layer. They start as the (Q, C) `content`."""
        x, keys, outputs = content.expand(len(memory), -1, -1), memory + position, []
        for layer in self.layers:
            x = layer(x, self.query_embed.weight, keys, memory, visible)
            outputs.append(x)
        return self.norm(torch.stack(outputs))

    def logits(self, states: Tensor) -> Tensor:
        return self.class_embed(states).float()

    def boxes(self, states: Tensor) -> Tensor:
        """Centre x, centre y, width and height, as fractions of the unpadded image."""
        return self.bbox_embed(states).float().sigmoid()
