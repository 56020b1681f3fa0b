"""Sizes, costs and options of the encoder-decoder family, and the parts that compute a layer in a cheaper order."""

import math
import re

import pytest
import torch
import torch.nn.functional as F
from pydantic import ValidationError

from harness import Setup
from harness.nn import cross_entropy
from harness.nn.cost import count_macs
from methods.composed import ComposedOptions
from methods.composed.convolutional_decoders import POOL_SIDES, pool
from methods.composed.network import EncoderDecoder
from methods.composed.resized_convolution import fuse
from methods.composed.tokens import DropPath
from methods.parts.layers import ConvBN
from tests.methods.mmseg_parity import build, described, train_without_dropout

PUBLISHED = [
    # Method, options, classes; exact parameters and the paper's GFLOPs, where they are known.
    ("segformer", {}, 6, 3_715_686, 7.94),
    ("segformer", {"edge": "scharr"}, 6, 3_715_686, 7.94),
    ("segformer", {"uiqa": True}, 6, 22_023_270, 8.31),
    ("segformer", {"decoder": "maa"}, 6, 3_471_078, 2.84),
    ("uwsegformer", {}, 6, 21_778_662, 3.21),
    ("uwsegformer", {}, 5, 21_778_533, 3.21),
    ("uwsegformer", {"decoder_width": 256}, 5, 21_962_853, 3.65),
    ("uwsegformer", {"decoder_width": 512}, 5, 22_429_797, 4.99),
    ("uwsegformer", {"uiqa_heads": 1}, 6, 14_332_134, 3.10),
    ("uwsegformer", {"uiqa_heads": 2}, 6, 16_814_310, 3.14),
    ("uwsegformer", {"uiqa_heads": 3}, 6, 19_296_486, 3.17),
    ("uwsegformer", {"uiqa_heads": 5}, 6, 24_260_838, 3.25),
    ("uwsegformer", {"uiqa_heads": 6}, 6, 26_743_014, 3.29),
    ("uwsegformer", {"uiqa_layers": 1}, 6, 11_716_326, None),
    ("uwsegformer", {"uiqa_layers": 2}, 6, 15_070_438, None),
    ("uwsegformer", {"uiqa_layers": 3}, 6, 18_424_550, None),
    ("uwsegformer", {"uiqa_layers": 5}, 6, 25_132_774, None),
    ("uwsegformer", {"uiqa_layers": 6}, 6, 28_486_886, None),
    ("swin-upernet", {}, 6, 58_944_192, 276),
    ("swin-maa", {}, 6, 29_274_304, 33.05),
    ("lvt", {}, 6, 3_833_578, 10.51),
    ("lvt-maa", {}, 6, 3_588_970, 5.29),
    ("fcn", {}, 6, 9_485_574, 46.11),
    ("pspnet", {}, 6, 13_387_014, 61.68),
    ("deeplabv3plus", {}, 6, 15_011_126, 80.06),
]
ENCODERS = ["mit-b0", "mobilenet-v2-d8", "swin-t", "lvt", "timm:test_resnet"]
DECODERS = ["segformer", "maa", "fcn", "psp", "aspp", "uper"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def batch(height=64, width=96):
    images = torch.randn(2, 3, height, width).contiguous(memory_format=torch.channels_last)
    return images, F.interpolate(torch.randn(2, 6, 3, 3), (height, width), mode="bilinear").argmax(1)


@pytest.mark.parametrize(("name", "options", "classes", "parameters", "gflops"), PUBLISHED, ids=str)
def test_published_size_and_cost(name, options, classes, parameters, gflops):
    method = described(name)
    with torch.device("meta"):
        network = EncoderDecoder(method.options.model_copy(update=options), Setup(classes, method.recipe.size)).eval()
    assert sum(p.numel() for part in network.components().values() for p in part.parameters()) == parameters
    if gflops:
        with count_macs() as macs:
            network(torch.empty(1, 3, 480, 640, device="meta"))
        assert macs.layers / 1e9 == pytest.approx(gflops, rel=0.1)


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_every_encoder_trains_with_every_decoder(encoder, decoder):
    extras = {"uiqa": True, "uiqa_layers": 1, "edge": "sobel", "auxiliary_weight": 0.4} if decoder == "maa" else {}
    network = build("segformer", encoder=encoder, decoder=decoder, width_factor=0.1, **extras)
    sum(network.to(memory_format=torch.channels_last).loss(*batch(45, 70)).values()).backward()
    reached = {name: p.grad for name, p in network.named_parameters() if p.grad is not None}
    assert all(gradient.isfinite().all() for gradient in reached.values())
    assert next(iter(reached.values())).abs().max() > 0
    # A decoder that skips some of Swin's maps also skips their norms.
    assert all("output_norms" in name for name, _ in network.named_parameters() if name not in reached)


@pytest.mark.parametrize("size", [(240, 320), (360, 640), (640, 480), (32, 32)], ids=str)
def test_uiqa_takes_any_size(size):
    network = build("uwsegformer", width_factor=0.25).eval()
    with torch.no_grad():
        maps = network.encoder(torch.randn(1, 3, *size))
        enhanced = network.uiqa(maps)
        assert network.decoder(enhanced).shape == (1, 6, size[0] // 8, size[1] // 8)
    for before, after in zip(maps, enhanced, strict=True):
        assert after.shape == before.shape
        assert (after - 2 * before).min() > -1e-5
        assert (after - 2 * before).max() > 0.1


@pytest.mark.parametrize("name", ["uwsegformer", "segformer", "deeplabv3plus", "swin-upernet", "lvt-maa"])
def test_bf16_gives_float32_losses_near_the_true_ones(name):
    network = train_without_dropout(build(name, width_factor=0.1)).to(memory_format=torch.channels_last)
    images, labels = batch(32, 48)
    expected = network.loss(images, labels)
    with torch.autocast("cpu", torch.bfloat16):
        terms = network.loss(images, labels)
    sum(terms.values()).backward()
    torch.testing.assert_close(terms, expected, rtol=0.05, atol=0)
    assert all(p.grad.isfinite().all() for p in network.parameters())


def test_loss_weights():
    images, labels = batch()
    labels[0, :9] = 255

    def terms(**options):
        torch.manual_seed(0)
        network = build("uwsegformer", width_factor=0.1, **options).eval()
        return network.loss(images, labels), cross_entropy(network(images), labels)

    published, plain = terms()
    torch.testing.assert_close(published["mask"], 3 * plain)
    torch.testing.assert_close(terms(edge="none")[0], {"mask": plain})
    torch.testing.assert_close(terms(mask_weight=1, edge_weight=3)[0], {"mask": plain, "edge": 3 * published["edge"]})


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("training", [False, True])
def test_convolving_before_resizing_changes_neither_values_nor_gradients_nor_cost(kernel, training):
    size = (11, 14)
    shapes = [(3, 1, 1), (4, *size), (2, 3, 5), (5, 6, 7), (2, 13, 20), (3, *size)]
    maps = [torch.randn(2, *shape, requires_grad=True) for shape in shapes]
    layer = ConvBN(19, 64, kernel, activation=torch.tanh).train(training)
    torch.nn.init.normal_(layer.bn.bias)
    weight = layer.conv.weight

    joined = torch.cat([F.interpolate(x, size, mode="bilinear") for x in maps], 1)
    expected = layer.finish(F.conv2d(joined, weight, padding=kernel // 2))
    upstream = torch.randn_like(expected)
    for gradients in (False, True):
        with torch.set_grad_enabled(gradients):
            found = fuse(layer, maps, size)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    ours, theirs = (torch.autograd.grad(out, [weight, *maps], upstream) for out in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    with count_macs() as macs:
        fuse(layer.eval(), maps, size)
    assert (macs.layers, macs.products) == (2 * 11 * 14 * weight.numel(), 0)


@pytest.mark.parametrize("decoder", DECODERS)
def test_no_decoder_counts_products_that_the_published_one_lacks(decoder):
    network = build("fcn", decoder=decoder, width_factor=0.1).eval()
    with count_macs() as macs:
        network(batch()[0])
    assert macs.products == 0


@pytest.mark.parametrize("size", [(1, 1), (4, 5), (15, 20), (60, 80)], ids=str)
@pytest.mark.parametrize("side", POOL_SIDES)
def test_pooling_is_torchs_adaptive_pooling(size, side):
    x = torch.randn(2, 3, *size)
    torch.testing.assert_close(pool(x, side), F.adaptive_avg_pool2d(x, side))


def test_drop_path_drops_whole_images_and_keeps_the_mean():
    out = DropPath(0.2).add(torch.ones(4000, 2, 2, 2), torch.ones(4000, 2, 2, 2)).flatten(1)
    assert out.unique().tolist() == [1, 2.25]
    assert (out == out[:, :1]).all()
    assert out.mean() == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("encoder.stages.0.blocks.0.attn.q.bias", (1, 1)),
        ("encoder.stages.0.embed_norm.weight", (1, 0)),
        ("uiqa.embeddings.0.positions", (1, 1)),
        ("uiqa.reconstructions.0.norm.weight", (1, 0)),
        ("decoder.gates.0.bn.weight", (10, 1)),
    ],
)
def test_rate_and_decay_factors_are_the_authors(name, factors):
    assert name in dict(build("uwsegformer", width_factor=0.1).named_parameters())
    rules = [rule for rule in described("uwsegformer").recipe.param_rules if re.search(rule.match, name)]
    assert (math.prod(rule.lr for rule in rules), math.prod(rule.decay for rule in rules)) == factors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "mit_b0"}, "Did you mean 'mit-b0'"),
        ({"encoder": "timm:"}, "timm:NAME"),
        ({"uiqa_heads": 0}, "uiqa_heads"),
        ({"edge": "canny"}, "scharr"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        ComposedOptions(**options)


@pytest.mark.parametrize(
    ("options", "changes", "message"),
    [
        ({"decoder": "psp"}, {"micro_batch": 1}, "2 or more"),
        ({"decoder": "aspp"}, {"batch": 1}, "2 or more"),
        ({"decoder": "uper"}, {"batch": 1}, "2 or more"),
        ({"encoder": "timm:resnett18"}, {}, "Did you mean 'resnet18'"),
        ({"encoder": "timm:resnet18.a1_in1"}, {}, "Did you mean 'resnet18.a1_in1k'"),
        ({"encoder": "timm:test_vit"}, {}, "four stages"),
        ({"encoder": "timm:swin_tiny_patch4_window7_224"}, {"train_size": "320x240"}, "one input size"),
    ],
)
def test_what_cannot_train_is_refused_at_planning(options, changes, message):
    with pytest.raises(ValueError, match=message):
        ComposedOptions(**options).check(described("segformer").recipe.but(**changes))
