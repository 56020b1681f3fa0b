"""OQTR written out plainly, one query at a time, on PyTorch's own layers and with the authors' key names."""

import math
from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models import resnet50
from torchvision.ops import FrozenBatchNorm2d

SPOTS = (
    [(4, 1 / 2, 1 / 2)]
    + [(3.2, 1 / 3, 1 / 3), (3.2, 2 / 3, 1 / 3), (3.2, 1 / 3, 2 / 3), (3.2, 2 / 3, 2 / 3)]
    + [(2.4, 1 / 4, 1 / 4), (2.4, 3 / 4, 1 / 4), (2.4, 1 / 4, 3 / 4), (2.4, 3 / 4, 3 / 4), (2.4, 1 / 2, 1 / 2)]
    + [(1.6, row / 6, column / 6) for row in (1, 3, 5) for column in (1, 3, 5)]
)


def gaussian(sigma, row, column):
    return [
        math.exp(-(math.dist((y, x), (16 * row, 16 * column)) ** 2) / (2 * sigma**2))
        for y in range(16)
        for x in range(16)
    ]


def group(**children):
    return nn.ModuleDict(children)


def block(inputs, outputs, kernel=1, dilation=1):
    conv = nn.Conv2d(inputs, outputs, kernel, padding="same", dilation=dilation, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.GroupNorm(8, outputs)))


class AuthorsOQTR(nn.Module):
    def __init__(self, classes):
        super().__init__()
        body = resnet50(norm_layer=FrozenBatchNorm2d)
        del body.fc
        self.detr = group(
            backbone=nn.ModuleList([group(body=body)]),
            input_proj=nn.Conv2d(2048, 256, 1),
            transformer=group(
                encoder=group(layers=nn.ModuleList(nn.TransformerEncoderLayer(256, 8) for _ in range(6))),
                decoder=group(
                    layers=nn.ModuleList(nn.TransformerDecoderLayer(256, 8) for _ in range(6)), norm=nn.LayerNorm(256)
                ),
            ),
            query_embed=nn.Embedding(20, 256),
            class_embed=nn.Linear(256, classes + 2),
            bbox_embed=group(layers=nn.ModuleList(nn.Linear(256, outputs) for outputs in (256, 256, 4))),
        )
        long = block(512, 128), block(128, 128, (1, 3)), block(128, 128, (3, 1)), block(128, 128, 3, 3)
        self.cfm = group(
            q_linear=nn.Linear(512, 512),
            k_linear=nn.Linear(512, 512),
            rm5=group(
                branch0=nn.Sequential(block(512, 128)),
                branch1=nn.Sequential(*long),
                conv_cat=block(256, 128, 3),
                conv_res=block(512, 128),
            ),
        )
        self.mask_head = group(
            adapt2=block(256, 256),
            adapt3=block(512, 64),
            adapt4=block(1024, 64),
            adapt5=block(128, 64),
            dec=group(
                conv_upsample2=block(64, 64, 3),
                conv3=nn.Conv2d(64, 64, 1),
                conv_concat2=block(128, 128, 3),
                conv5=nn.Conv2d(128, 1, 1),
            ),
        )

    def forward(self, image, position, padding):
        """Logits, boxes and stride-8 masks of one image. `position` is (h * w, 256) and `padding` (h * w,) bool."""
        body, transformer = self.detr.backbone[0].body, self.detr.transformer
        c3 = body.layer2(body.layer1(body.maxpool(body.bn1(body.conv1(image[None])).relu())))
        c4 = body.layer3(c3)
        c5 = body.layer4(c4)

        x, memories = self.detr.input_proj(c5)[0].flatten(1).T, []
        for layer in transformer.encoder.layers:
            x = layer.norm1(x + layer.self_attn(x + position, x + position, x, padding)[0])
            x = layer.norm2(x + layer.linear2(layer.linear1(x).relu()))
            memories.append(x)
        q, embedding, states = (
            torch.tensor([[0.0] * 256] + [gaussian(*s) for s in SPOTS]),
            self.detr.query_embed.weight,
            [],
        )
        for layer in transformer.decoder.layers:
            q = layer.norm1(q + layer.self_attn(q + embedding, q + embedding, q)[0])
            q = layer.norm2(q + layer.multihead_attn(q + embedding, x + position, x, padding)[0])
            q = layer.norm3(q + layer.linear2(layer.linear1(q).relu()))
            states.append(transformer.decoder.norm(q))
        first, second, third = self.detr.bbox_embed.layers
        boxes = third(second(first(states[5]).relu()).relu()).sigmoid()

        memory = torch.cat((memories[2], memories[5]), 1)
        masks = [self.mask(query, memory, padding, c3, c4, c5) for query in torch.cat((states[2], states[5]), 1)]
        return self.detr.class_embed(states[5]), boxes, torch.cat(masks)

    def mask(self, query, memory, padding, c3, c4, c5):
        refine, head = self.cfm.rm5, self.mask_head
        logits = (self.cfm.k_linear(memory) * self.cfm.q_linear(query)).view(-1, 8, 64).sum(2) / 8
        weights = (logits - logits.max()).exp() * ~padding[:, None]
        x = (memory * (weights.sum(1, keepdim=True) / weights.sum())).T.reshape(1, 512, *c5.shape[2:])
        x = (refine.conv_cat(torch.cat((refine.branch0(x), refine.branch1(x)), 1)) + refine.conv_res(x)).relu()

        def up(y):
            return head.dec.conv_upsample2(F.interpolate(y, c3.shape[2:], mode="bilinear"))

        x5, x4, x3 = head.adapt5(x), head.adapt4(c4), head.adapt3(c3)
        joined = torch.cat((head.dec.conv3(up(x5) * up(x4) * x3), up(x5)), 1)
        return head.dec.conv5(head.dec.conv_concat2(head.dec.conv_concat2(joined)))
