"""RDPNet as its authors run it, in plain functions over a checkpoint of their layout. It shares no code with ours."""

import torch
import torch.nn.functional as F
from torchvision.ops import roi_align

CAFFE_MEAN = torch.tensor([102.9801, 115.9465, 122.7717])
BLOCKS = (3, 4, 6, 3)
FPN, HEAD, MASK = "backbone.fpn.", "rpn.head.", "roi_heads.mask.feature_extractor."


def released_file(base, classes):
    """Random weights for a ResNet-50 of `base` channels. Variances are so small that an epsilon would show."""
    state = {}

    def conv(name, outputs, inputs, kernel, gain=1.0, bias=True):
        state[f"{name}.weight"] = torch.randn(outputs, inputs, kernel, kernel) * gain / (inputs * kernel**2) ** 0.5
        if bias:
            state[f"{name}.bias"] = 0.1 * torch.randn(outputs)

    def affine(name, channels):
        state[f"{name}.weight"], state[f"{name}.bias"] = 0.75 + torch.rand(channels) / 2, 0.1 * torch.randn(channels)

    def frozen(conv_name, norm_name, outputs, inputs, kernel, gain=1.0):
        conv(conv_name, outputs, inputs, kernel, gain / 100, bias=False)
        affine(norm_name, outputs)
        state[f"{norm_name}.running_mean"] = 1e-3 * torch.randn(outputs)
        state[f"{norm_name}.running_var"] = 1e-4 * (0.5 + torch.rand(outputs))

    frozen("backbone.body.stem.conv1", "backbone.body.stem.bn1", base, 3, 7, gain=1 / 50)
    inputs = base
    for stage, count in enumerate(BLOCKS, 1):
        inner = base * 2 ** (stage - 1)
        for block in range(count):
            name = f"backbone.body.layer{stage}.{block}"
            frozen(f"{name}.conv1", f"{name}.bn1", inner, inputs, 1)
            frozen(f"{name}.conv2", f"{name}.bn2", inner, inner, 3)
            frozen(f"{name}.conv3", f"{name}.bn3", 4 * inner, inner, 1, gain=0.7)
            if block == 0:
                frozen(f"{name}.downsample.0", f"{name}.downsample.1", 4 * inner, inputs, 1)
            inputs = 4 * inner
        if stage > 1:
            conv(f"{FPN}fpn_inner{stage}", 256, inputs, 1)
            conv(f"{FPN}fpn_layer{stage}", 256, 256, 3)
    for name in ("top_blocks.p6", "top_blocks.p7", "refine_block_1"):
        conv(FPN + name, 256, 256, 3)
    for number in range(2, 6):
        conv(f"{FPN}att_block_{number - 1}", 256, 256, 3)
        conv(f"{FPN}refine_block_{number}.0", 256, 256 * number, 1)
        conv(f"{FPN}refine_block_{number}.1", 256, 256, 3)
        conv(f"{MASK}conv_maskdecoder_{number - 1}.0", 128, 128, 3, bias=False)
        affine(f"{MASK}conv_maskdecoder_{number - 1}.1", 128)
    for number in range(1, 6):
        conv(f"{MASK}inner_maskdecoder_{number}.0", 128, 256, 1, bias=False)
        affine(f"{MASK}inner_maskdecoder_{number}.1", 128)
    for tower in ("cls_tower", "bbox_tower"):
        for index in (0, 3, 6, 9):
            conv(f"{HEAD}{tower}.{index}", 128, 128 if index else 256, 3)
            affine(f"{HEAD}{tower}.{index + 1}", 128)
    for name, outputs, bias in (("cls_logits", classes, -3.5), ("bbox_pred", 4, 2.7), ("centerness", 1, 0)):
        conv(HEAD + name, outputs, 128, 3)
        state[f"{HEAD}{name}.weight"] -= state[f"{HEAD}{name}.weight"].mean((1, 2, 3), keepdim=True)
        state[f"{HEAD}{name}.bias"] += bias
    for level in range(6):
        state[f"{HEAD}scales.{level}.scale"] = torch.tensor([1 + level / 10])
    conv("roi_heads.mask.predictor.mask_fcn_logits", classes + 1, 128, 1, gain=3)
    return state


def _conv(state, name, x, stride=1):
    weight = state[f"{name}.weight"]
    return F.conv2d(x, weight, state.get(f"{name}.bias"), stride, weight.shape[-1] // 2)


def _frozen(state, name, x):
    scale = state[f"{name}.weight"] * state[f"{name}.running_var"].rsqrt()
    return x * scale[:, None, None] + (state[f"{name}.bias"] - state[f"{name}.running_mean"] * scale)[:, None, None]


def _conv_gn_relu(state, name, index, x):
    norm = f"{name}.{index + 1}"
    return F.group_norm(_conv(state, f"{name}.{index}", x), 32, state[f"{norm}.weight"], state[f"{norm}.bias"]).relu()


def levels(state, rgb):
    """N3 to N7 of a (3, H, W) image from 0 to 255."""
    x = (rgb[[2, 1, 0]] - CAFFE_MEAN[:, None, None])[None]
    x = F.pad(x, (0, -x.shape[3] % 32, 0, -x.shape[2] % 32))
    x = _frozen(state, "backbone.body.stem.bn1", _conv(state, "backbone.body.stem.conv1", x, 2))
    x, c = F.max_pool2d(x.relu(), 3, 2, 1), {}
    for stage, count in enumerate(BLOCKS, 1):
        for block in range(count):
            name, stride = f"backbone.body.layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = _frozen(state, f"{name}.bn1", _conv(state, f"{name}.conv1", x, stride)).relu()
            y = _frozen(state, f"{name}.bn2", _conv(state, f"{name}.conv2", y)).relu()
            y = _frozen(state, f"{name}.bn3", _conv(state, f"{name}.conv3", y))
            if block == 0:
                x = _frozen(state, f"{name}.downsample.1", _conv(state, f"{name}.downsample.0", x, stride))
            x = (x + y).relu()
        c[stage + 1] = x

    p, inner = {}, None
    for i in (5, 4, 3):
        lateral = _conv(state, f"{FPN}fpn_inner{i - 1}", c[i])
        inner = lateral if inner is None else lateral + F.interpolate(inner, scale_factor=2)
        p[i] = _conv(state, f"{FPN}fpn_layer{i - 1}", inner)
    p[6] = _conv(state, f"{FPN}top_blocks.p6", p[5], 2)
    p[7] = _conv(state, f"{FPN}top_blocks.p7", p[6].relu(), 2)

    n = {3: _conv(state, f"{FPN}refine_block_1", p[3])}
    for i in (4, 5, 6, 7):
        gate = _conv(state, f"{FPN}att_block_{i - 3}", p[i]).sigmoid()
        earlier = [F.interpolate(n[j], p[i].shape[2:], mode="bilinear") * gate for j in range(3, i)]
        merged = _conv(state, f"{FPN}refine_block_{i - 2}.0", torch.cat([*earlier, p[i]], 1))
        n[i] = _conv(state, f"{FPN}refine_block_{i - 2}.1", merged)
    return list(n.values())


def _iou(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]) + 1, 0) * max(min(a[3], b[3]) - max(a[1], b[1]) + 1, 0)
    return shared / (sum((box[2] - box[0] + 1) * (box[3] - box[1] + 1) for box in (a, b)) - shared)


def boxes(state, maps, height, width):
    """(score, label, box), best first."""
    candidates = []
    for level, x in enumerate(maps):
        for_class = for_box = x
        for index in (0, 3, 6, 9):
            for_class = _conv_gn_relu(state, f"{HEAD}cls_tower", index, for_class)
            for_box = _conv_gn_relu(state, f"{HEAD}bbox_tower", index, for_box)
        probability = _conv(state, f"{HEAD}cls_logits", for_class)[0].sigmoid()
        centreness = _conv(state, f"{HEAD}centerness", for_class)[0, 0].sigmoid()
        distances = (state[f"{HEAD}scales.{level}.scale"] * _conv(state, f"{HEAD}bbox_pred", for_box)[0]).exp()
        stride = 8 * 2**level
        for label, row, column in ((probability > 0.05) | (probability == probability.max())).nonzero().tolist():
            left, top, right, bottom = distances[:, row, column].tolist()
            cx, cy = (column + 0.5) * stride, (row + 0.5) * stride
            corners = zip((cx - left, cy - top, cx + right, cy + bottom), (width, height) * 2, strict=True)
            box = [min(max(value, 0), side - 1) for value, side in corners]
            candidates.append((float(probability[label, row, column] * centreness[row, column]), label, box))
    kept = []
    for score, label, box in sorted(candidates, reverse=True):
        if all(label != other[1] or _iou(box, other[2]) <= 0.6 for other in kept):
            kept.append((score, label, box))
    return kept[:100]


def _paste(probability, box, height, width):
    centre, half = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2 * 34 / 32
    x1, y1, x2, y2 = torch.cat([centre - half, centre + half]).int().tolist()
    window = F.interpolate(F.pad(probability, (1, 1, 1, 1))[None, None], (y2 - y1 + 1, x2 - x1 + 1), mode="bilinear")
    left, top, right, bottom = max(x1, 0), max(y1, 0), min(x2 + 1, width), min(y2 + 1, height)
    mask = torch.zeros(height, width, dtype=torch.bool)
    mask[top:bottom, left:right] = window[0, 0, top - y1 : bottom - y1, left - x1 : right - x1] > 0.5
    return mask


def predict(state, rgb, original):
    """Scores, labels and masks in the original frame of (height, width)."""
    maps = levels(state, rgb)
    scores, labels, found = map(torch.tensor, zip(*boxes(state, maps, *rgb.shape[1:]), strict=True))
    pooled = [
        roi_align(_conv_gn_relu(state, f"{MASK}inner_maskdecoder_{i + 1}", 0, maps[i]), [found], side, 2 ** -(i + 3), 2)
        for i, side in enumerate((32, 16, 8, 4, 4))
    ]
    x = _conv_gn_relu(state, f"{MASK}conv_maskdecoder_1", 0, pooled[4] + pooled[3])
    for number, finer in ((2, pooled[2]), (3, pooled[1]), (4, pooled[0])):
        x = F.interpolate(x, scale_factor=2, mode="bilinear") + finer
        x = _conv_gn_relu(state, f"{MASK}conv_maskdecoder_{number}", 0, x)
    probabilities = _conv(state, "roi_heads.mask.predictor.mask_fcn_logits", x).sigmoid()
    found = found * torch.tensor([original[1] / rgb.shape[2], original[0] / rgb.shape[1]] * 2)
    masks = [_paste(probabilities[i, labels[i] + 1], found[i], *original) for i in range(len(found))]
    return scores, labels, torch.stack(masks)
