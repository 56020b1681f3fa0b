"""Given other people's weights, the encoder-decoder family gives their outputs."""

import pytest
import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from harness import InputError
from harness.nn import rename
from methods.composed import ComposedOptions
from tests.methods import composed_reference as slow
from tests.methods.mmseg_parity import assert_matches_mmseg, build, references, train_without_dropout

IN_MMSEG = {
    "segformer": {"segformer_variant": "mmseg"},
    "fcn": {},
    "pspnet": {},
    "deeplabv3plus": {},
    "swin-upernet": {},
}


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def mmseg(openmmlab, tmp_path_factory):
    return references(openmmlab, tmp_path_factory.mktemp("mmseg"), IN_MMSEG)


def under(state, prefix):
    return {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}


def from_hub(encoder):
    file = ComposedOptions(encoder=encoder).pretrained_files()["encoder"]
    return load_file(hf_hub_download(file.repo, file.filename))


def assert_same(ours, theirs, tolerance=1e-4):
    assert min(x.std((2, 3)).mean() for x in theirs) > 0.1
    torch.testing.assert_close(list(ours), list(theirs), atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", IN_MMSEG)
def test_logits_and_losses_are_mmsegmentations(mmseg, name):
    assert_matches_mmseg(name, mmseg(name), **IN_MMSEG[name])


@pytest.mark.parametrize("name", ["segformer", "fcn", "swin-upernet"])
def test_openmmlab_backbone_files_serve_as_pretrained_weights(mmseg, name):
    state = mmseg(name)["state"]
    whole, started = build(name, **IN_MMSEG[name]), build(name, **IN_MMSEG[name])
    whole.import_checkpoint(state)
    started.load_pretrained("encoder", under(state, "backbone."))
    torch.testing.assert_close(started.encoder.state_dict(), whole.encoder.state_dict())


def test_mobilenet_in_the_layout_of_mmclassification(mmseg):
    backbone = {key: tensor for key, tensor in mmseg("fcn")["state"].items() if key.startswith("backbone.")}
    unused = {"backbone.conv2.conv.weight": torch.ones(1280, 320, 1, 1), "head.fc.weight": torch.ones(1000, 1280)}
    network = build("fcn")
    network.load_pretrained("encoder", backbone | unused)
    assert torch.equal(
        network.encoder.stages[6][0].convs[2].conv.weight, backbone["backbone.layer7.0.conv.2.conv.weight"]
    )


def test_the_auxiliary_head_may_be_on_either_side_alone(mmseg):
    reference = mmseg("fcn")
    stripped = {key: tensor for key, tensor in reference["state"].items() if not key.startswith("auxiliary_head.")}
    for network, state in [(build("fcn"), stripped), (build("fcn", auxiliary_weight=0), reference["state"])]:
        network.import_checkpoint(state)
        assert_same([network.eval()(reference["images"][:1])], [reference["logits"][:1]], 1e-3)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("segformer", "--set segformer_variant=mmseg"), ("pspnet", "--set decoder=psp"), ("swin-upernet", "decoder=uper")],
)
def test_another_decoder_names_its_remedy(mmseg, name, remedy):
    with pytest.raises(InputError, match=remedy):
        build("segformer").import_checkpoint(mmseg(name)["state"])


@pytest.mark.parametrize(
    ("name", "reference", "size", "planted"),
    [
        ("uwsegformer", slow.uwsegformer, (480, 640), "backbone.mtc.encoder.layer.0.channel_attn.key.2.weight"),
        ("segformer", slow.segformer, (70, 100), "backbone.block1.0.attn.kv.weight"),
        ("lvt", slow.lvt_segformer, (50, 68), "backbone.backbone.0.1.0.attn.attn.weight"),
    ],
    ids=["uwsegformer", "segformer", "lvt"],
)
def test_authors_checkpoints_give_the_published_computation(name, reference, size, planted):
    images, weights = torch.randn(1, 3, *size), slow.Weights()
    expected = reference(weights, images)
    network = build(name).eval().to(memory_format=torch.channels_last)
    images = images.contiguous(memory_format=torch.channels_last)
    network.import_checkpoint(weights.state)
    assert_same([network(images)], [expected])

    network.import_checkpoint({**weights.state, planted: weights.state[planted].flip(0)})
    assert (network(images) - expected).abs().max() > 1e-3


def test_uiqa_and_maa_train_with_the_published_statistics():
    sizes = [(32, 120, 160), (64, 60, 80), (160, 30, 40), (256, 15, 20)]
    maps, weights = [torch.randn(2, *size) for size in sizes], slow.Weights(training=True)

    def published():
        enhanced = slow.uiqa(weights / "backbone.mtc", maps, layers=2, heads=3)
        return [*enhanced, slow.maa(weights / "decode_head", enhanced)]

    slow.mit(weights / "backbone", torch.randn(1, 3, 32, 32))
    published()
    # In float32, BatchNorm's sums over 38,400 pixels alone differ by 1e-4 between memory layouts.
    maps, weights.state = [x.double() for x in maps], {key: tensor.double() for key, tensor in weights.state.items()}
    network = train_without_dropout(build("uwsegformer", uiqa_layers=2, uiqa_heads=3)).double()
    network.import_checkpoint(weights.state)
    enhanced = network.uiqa(maps)
    assert_same([*enhanced, network.decoder(enhanced)], published(), 1e-6)
    variance = weights.state["backbone.mtc.reconstruct_1.norm.running_var"]
    torch.testing.assert_close(network.uiqa.reconstructions[0].norm.running_var, variance)

    with pytest.raises(InputError, match="--set uiqa_layers=2 --set uiqa_heads=3"):
        build("uwsegformer", width_factor=0.1).import_checkpoint(weights.state)
    with pytest.raises(InputError, match="--set uiqa=true"):
        build("segformer", width_factor=0.1).import_checkpoint(weights.state)
    del weights.state["backbone.mtc.encoder.layer.1.channel_attn.value.1.weight"]
    with pytest.raises(InputError, match="incomplete"):
        network.import_checkpoint(weights.state)


def test_importing_is_strict():
    weights = slow.Weights()
    slow.segformer(weights, torch.randn(1, 3, 32, 32))
    network = build("segformer")
    with pytest.raises(InputError, match=r"1 left over: neck\.weight"):
        network.import_checkpoint({**weights.state, "neck.weight": torch.ones(1)})
    del weights.state["backbone.norm3.bias"]
    with pytest.raises(InputError, match=r"1 missing: encoder\.stages\.2\.norm\.bias"):
        network.import_checkpoint(weights.state)


@pytest.mark.parametrize(("name", "reference"), [("segformer", slow.mit), ("lvt", slow.lvt)])
def test_authors_imagenet_files(name, reference):
    images, weights = torch.randn(1, 3, 64, 64), slow.Weights()
    expected = reference(weights, images)
    (weights / "head").layer((1000, 256))
    network = build(name).eval()
    network.load_pretrained("encoder", weights.state)
    assert_same(network.encoder(images), expected)
    with pytest.raises(InputError, match="pretrained=false"):
        build(name, width_factor=0.5).load_pretrained("encoder", weights.state)


def test_mit_in_the_layout_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    theirs = transformers.SegformerForImageClassification(transformers.SegformerConfig()).eval()
    for parameter in theirs.parameters():
        parameter.add_(0.05 * torch.randn_like(parameter))
    theirs.save_pretrained(tmp_path)
    state = load_file(tmp_path / "model.safetensors")
    assert "segformer.encoder.block.0.0.attention.self.query.weight" in state
    network, images = build("segformer").eval(), torch.randn(1, 3, 96, 128)
    network.load_pretrained("encoder", state)
    # All its norms have an epsilon of 1e-5, where NVlabs' blocks have 1e-6.
    assert_same(network.encoder(images), theirs.segformer(images, output_hidden_states=True).hidden_states, 1e-3)


def test_mobilenet_from_the_hub():
    theirs = timm.create_model("mobilenetv2_100").eval()
    state = from_hub("mobilenet-v2-d8")
    theirs.load_state_dict(state)
    for stage, dilation in [(3, 2), (4, 2), (5, 4), (6, 4)]:
        depthwise = theirs.blocks[stage][0].conv_dw
        depthwise.stride, depthwise.dilation, depthwise.padding = (1, 1), (dilation,) * 2, (dilation,) * 2
    network, images = build("fcn").eval(), torch.randn(1, 3, 64, 96)
    network.load_pretrained("encoder", state)
    stem = theirs.bn1(theirs.conv_stem(images))
    assert_same(network.encoder(images), [theirs.blocks[:stages](stem) for stages in (2, 3, 5, 7)], 1e-3)


def test_swin_from_the_hub():
    """At 448x448 no window is padded or shrunk, so timm's Swin is the same network."""
    state, images = from_hub("swin-t"), slow.bilinear(torch.randn(1, 3, 14, 14), (448, 448))
    source = {"pretrained": True, "pretrained_cfg_overlay": {"state_dict": dict(state)}}
    theirs = timm.create_model("swin_tiny_patch4_window7_224", features_only=True, img_size=448, **source).eval()
    expected = [torch.layer_norm(x, x.shape[-1:]).permute(0, 3, 1, 2) for x in theirs(images)]
    network = build("swin-maa").eval()
    network.load_pretrained("encoder", state)
    assert_same(network.encoder(images), expected, 1e-3)

    # Microsoft's files have each merge under the stage before it.
    moved = [(rf"^layers\.{stage + 1}\.downsample", f"layers.{stage}.downsample") for stage in range(3)]
    torch.testing.assert_close(network.encoder.convert(rename(state, moved)), network.encoder.convert(state))


def test_a_timm_encoder_takes_its_hub_weights_and_no_others():
    state = from_hub("timm:resnet18")
    network = build("uwsegformer", encoder="timm:resnet18", uiqa=False)
    network.load_pretrained("encoder", state)
    assert network.encoder.channels == (64, 128, 256, 512)
    assert torch.equal(network.encoder.model.layer4[1].conv2.weight, state["layer4.1.conv2.weight"])
    # timm builds this model's feature extractor without checking the keys.
    with pytest.raises(InputError, match="do not fit timm's 'mobilenetv2_100'"):
        build("segformer", encoder="timm:mobilenetv2_100").load_pretrained("encoder", {"other.weight": torch.ones(1)})


def test_a_timm_encoder_of_fixed_size_that_gives_tokens():
    network = build("segformer", encoder="timm:swin_tiny_patch4_window7_224")
    network.load_pretrained("encoder", from_hub(network.options.encoder))
    maps = network.encoder.to("meta")(torch.empty(1, 3, 480, 640, device="meta"))
    assert [x.shape[1:] for x in maps] == [(96, 120, 160), (192, 60, 80), (384, 30, 40), (768, 15, 20)]
