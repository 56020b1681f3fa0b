"""MiT, UIQA, MAA, SegFormer's head and LVT in the slow, published order, on weights under their authors' names.

`Weights` draws each tensor when a layer first asks for it. So one pass gives both the expected output and a checkpoint
of the authors' layout, and neither comes from the code under test.
"""

import math

import torch
import torch.nn.functional as F

CLASSES = 6


class Weights:
    def __init__(self, state=None, prefix="", training=False):
        self.state, self.prefix, self.training = {} if state is None else state, prefix, training

    def __truediv__(self, name):
        return Weights(self.state, f"{self.prefix}{name}.", self.training)

    def tensor(self, name, shape, mean=0.0, std=0.1):
        key = self.prefix + name
        if key not in self.state:
            self.state[key] = mean + std * torch.randn(shape)
        return self.state[key]

    def layer(self, shape, bias=True):
        weight = self.tensor("weight", shape, std=math.prod(shape[1:]) ** -0.5)
        return weight, self.tensor("bias", shape[:1]) if bias else None

    def affine(self, width):
        return self.tensor("weight", width, mean=1.0), self.tensor("bias", width)

    def linear(self, x, outputs, bias=True):
        return F.linear(x, *self.layer((outputs, x.shape[-1]), bias))

    def conv(self, x, outputs, kernel=1, stride=1, padding=0, dilation=1, groups=1, bias=True):
        shape = (outputs, x.shape[1] // groups, kernel, kernel)
        return F.conv2d(x, *self.layer(shape, bias), stride, padding, dilation, groups)

    def layer_norm(self, x, eps):
        return F.layer_norm(x, x.shape[-1:], *self.affine(x.shape[-1]), eps)

    def batch_norm(self, x):
        width = x.shape[1]
        statistics = self.tensor("running_mean", width), self.tensor("running_var", width, mean=1.0)
        return F.batch_norm(x, *statistics, *self.affine(width), self.training)

    def conv_bn(self, x, outputs, bias=True):
        return (self / "bn").batch_norm((self / "conv").conv(x, outputs, bias=bias))


def tokens(x):
    return x.flatten(2).transpose(1, 2)


def grid(x, size):
    return x.transpose(1, 2).reshape(len(x), -1, *size)


def bilinear(x, size):
    return F.interpolate(x, size, mode="bilinear", align_corners=False)


def patch_embedding(w, x, width, first):
    x = (w / "proj").conv(x, width, 7, 4, 3) if first else (w / "proj").conv(x, width, 3, 2, 1)
    return (w / "norm").layer_norm(tokens(x), 1e-5), x.shape[-2:]


def reduced_attention(w, x, query, size, heads, reduction, bias):
    width = x.shape[-1]
    if reduction > 1:
        x = (w / "norm").layer_norm(tokens((w / "sr").conv(grid(x, size), width, reduction, reduction)), 1e-5)
    key, value = (w / "kv").linear(x, 2 * width, bias).chunk(2, -1)
    by_head = zip(query.chunk(heads, -1), key.chunk(heads, -1), value.chunk(heads, -1), strict=True)
    attended = [(q @ k.mT / math.sqrt(width / heads)).softmax(-1) @ v for q, k, v in by_head]
    return (w / "proj").linear(torch.cat(attended, -1), width)


def mit(w, x):
    maps = []
    for stage, (width, heads, reduction) in enumerate([(32, 1, 8), (64, 2, 4), (160, 5, 2), (256, 8, 1)], 1):
        x, size = patch_embedding(w / f"patch_embed{stage}", x, width, stage == 1)
        for block in (w / f"block{stage}.0", w / f"block{stage}.1"):
            y = (block / "norm1").layer_norm(x, 1e-6)
            query = (block / "attn.q").linear(y, width)
            x = x + reduced_attention(block / "attn", y, query, size, heads, reduction, bias=True)
            y = (block / "mlp.fc1").linear((block / "norm2").layer_norm(x, 1e-6), 4 * width)
            y = (block / "mlp.dwconv.dwconv").conv(grid(y, size), 4 * width, 3, padding=1, groups=4 * width)
            x = x + (block / "mlp.fc2").linear(F.gelu(tokens(y)), width)
        x = grid((w / f"norm{stage}").layer_norm(x, 1e-6), size)
        maps.append(x)
    return maps


def uiqa_layer(w, scales, heads):
    joint = (w / "attn_norm").layer_norm(torch.cat(scales, 2), 1e-6)
    total, results = joint.shape[-1], []
    for s, x in enumerate(scales, 1):
        width, normalised, contexts = x.shape[-1], (w / f"attn_norm{s}").layer_norm(x, 1e-6), []
        for head in range(heads):
            query = (w / f"channel_attn.query{s}.{head}").linear(normalised, width, bias=False)
            key = (w / f"channel_attn.key.{head}").linear(joint, total, bias=False)
            value = (w / f"channel_attn.value.{head}").linear(joint, total, bias=False)
            scores = F.instance_norm((query.mT @ key / math.sqrt(total))[:, None], eps=1e-5)[:, 0]
            contexts.append((scores.softmax(2) @ value.mT).mT)
        x = x + (w / f"channel_attn.out{s}").linear(sum(contexts) / heads, width, bias=False)
        hidden = F.gelu((w / f"ffn{s}.fc1").linear((w / f"ffn_norm{s}").layer_norm(x, 1e-6), 4 * width))
        results.append(x + (w / f"ffn{s}.fc2").linear(hidden, width))
    return results


def uiqa(w, maps, layers=4, heads=4):
    """For the maps of a 640x480 image only, like the release."""
    scales = []
    for s, (x, patch) in enumerate(zip(maps, (32, 16, 8, 4), strict=True), 1):
        embedded = tokens((w / f"embeddings_{s}.patch_embeddings").conv(x, x.shape[1], patch, patch))
        scales.append(embedded + (w / f"embeddings_{s}").tensor("position_embeddings", (1, 15, x.shape[1])))
    for layer in range(layers):
        scales = uiqa_layer(w / f"encoder.layer.{layer}", scales, heads)
    results = []
    for s, (x, encoded) in enumerate(zip(maps, scales, strict=True), 1):
        y = grid((w / f"encoder.encoder_norm{s}").layer_norm(encoded, 1e-6), (3, 5))
        y = (w / f"reconstruct_{s}.conv").conv(F.interpolate(y, x.shape[-2:], mode="nearest"), x.shape[1])
        results.append((w / f"reconstruct_{s}.norm").batch_norm(y).relu() + x + x)
    return results


def maa(w, maps, width=128):
    first = F.interpolate(maps[0], scale_factor=0.5, mode="bilinear")
    size = first.shape[-2:]
    e, g = {}, {}
    for j, x in enumerate([first, bilinear(maps[1], size), maps[2], maps[3]]):
        e[j + 1] = bilinear((w / f"inj_module.embedding_list.{j}").conv_bn(x, width), size)
        g[j + 1] = bilinear((w / f"inj_module.act_embedding_list.{j}").conv_bn(x, width).sigmoid(), size)
    fused = g[1] * g[2] * g[3] * (e[1] + e[2]) + g[4] * e[3] + e[4]
    return (w / "conv_seg").conv((w / "linear_fuse").conv_bn(fused, width).relu(), CLASSES)


def segformer_head(w, maps):
    (w / "conv_seg").layer((CLASSES, 128, 1, 1))  # In the checkpoints, though never called.
    projected = {
        s: bilinear(grid((w / f"linear_c{s}.proj").linear(tokens(x), 256), x.shape[-2:]), maps[0].shape[-2:])
        for s, x in enumerate(maps, 1)
    }
    fused = (w / "linear_fuse").conv_bn(torch.cat([projected[s] for s in (4, 3, 2, 1)], 1), 256, bias=False)
    return (w / "linear_pred").conv(fused.relu(), CLASSES)


def convolutional_attention(w, x, size):
    """Window by window and position by position."""
    image = F.pad(grid(x, size), (1, 1, 1, 1))
    pooled = F.avg_pool2d(grid(x, size), 2, ceil_mode=True)
    projections = (w / "weight").layer((576, 64, 1, 1), bias=False)[0].view(9, 64, 64)
    summed = torch.zeros_like(image)
    for row in range(pooled.shape[2]):
        for column in range(pooled.shape[3]):
            places = [(2 * row + down, 2 * column + across) for down in range(3) for across in range(3)]
            values = torch.stack([image[:, :, i, j] @ projections[tap].T for tap, (i, j) in enumerate(places)], 1)
            matrices = ((w / "attn").linear(pooled[:, :, row, column], 162).view(-1, 2, 9, 9) * 32**-0.5).softmax(-1)
            mixed = torch.cat([matrices[:, 0] @ values[..., :32], matrices[:, 1] @ values[..., 32:]], -1)
            for tap, (i, j) in enumerate(places):
                summed[:, :, i, j] += mixed[:, tap]
    return (w / "proj").linear(tokens(summed[:, :, 1:-1, 1:-1]), 64)


def atrous_attention(w, x, size, heads, reduction):
    width = x.shape[-1]
    query = grid((w / "q").linear(x, width, bias=False), size)
    query = sum(F.silu((w / "ds").conv(query, width, 3, 1, rate, rate, width, bias=False)) for rate in (1, 3, 5))
    return reduced_attention(w, x, tokens(query), size, heads, reduction, bias=False)


def lvt(w, x):
    maps = []
    stages = [(64, 2, None, 4), (64, 2, 4, 8), (160, 5, 2, 4), (256, 8, 1, 4)]
    for stage, (width, heads, reduction, ratio) in enumerate(stages):
        hidden = ratio * width
        x, size = patch_embedding(w / f"backbone.{stage}.0", x, width, stage == 0)
        for block in (w / f"backbone.{stage}.1.0", w / f"backbone.{stage}.1.1"):
            y = (block / "norm1").layer_norm(x, 1e-5)
            if stage == 0:
                x = x + convolutional_attention(block / "attn", y, size)
                y = (block / "mlp.fc1").linear((block / "norm2").layer_norm(x, 1e-5), hidden)
                x = x + (block / "mlp.fc2").linear(F.gelu(y), width)
            else:
                once = F.silu(atrous_attention(block / "attn", y, size, heads, reduction))
                x = x + F.silu(atrous_attention(block / "attn", once + y, size, heads, reduction))
                y = (block / "mlp.fc1").conv(grid((block / "norm2").layer_norm(x, 1e-5), size), hidden)
                y = (block / "mlp.depconv").conv(y, hidden, 3, padding=1, groups=hidden)
                x = x + tokens((block / "mlp.fc2").conv(F.gelu(y), width))
        x = grid(x, size)
        maps.append(x)
    return maps


def uwsegformer(w, images, layers=4, heads=4):
    return maa(w / "decode_head", uiqa(w / "backbone.mtc", mit(w / "backbone", images), layers, heads))


def segformer(w, images):
    return segformer_head(w / "decode_head", mit(w / "backbone", images))


def lvt_segformer(w, images):
    return segformer_head(w / "decode_head", lvt(w / "backbone", images))
