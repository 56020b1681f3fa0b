"""U-Net, PIDNet, DDRNet, SeaFormer and UISS-Net: what is asked of each of them alike."""

import pytest
import torch

from harness import InputError
from harness.nn import IGNORE
from harness.nn.cost import count_macs
from tests.methods.mmseg_parity import CLASSES, assert_matches_mmseg, build, described, references

NAMES = ["unet", "pidnet", "ddrnet", "seaformer", "uiss-net"]
MMSEG_LOSSES = {
    "unet": {"mask": "decode.loss_ce", "auxiliary": "aux.loss_ce"},
    "ddrnet": {"mask": "decode.loss_context", "auxiliary": "decode.loss_spatial"},
    "pidnet": {
        "mask": "decode.loss_sem_i",
        "auxiliary": "decode.loss_sem_p",
        "boundary": "decode.loss_bd",
        "mask_at_boundary": "decode.loss_sem_bd",
    },
}


@pytest.fixture(scope="module")
def mmseg(openmmlab, tmp_path_factory):
    return references(openmmlab, tmp_path_factory.mktemp("mmseg"), MMSEG_LOSSES)


def small(name):
    torch.manual_seed(0)
    return build(name, **described(name).smoke).to(memory_format=torch.channels_last)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def gmacs(name, height, width):
    with torch.device("meta"):
        network, image = build(name).eval(), torch.empty(1, 3, height, width)
    with count_macs() as macs:
        network(image)
    return macs.layers / 1e9


@pytest.mark.parametrize(
    ("name", "predicting", "training"),
    [
        ("unet", 28_986_950, 29_061_196),
        ("pidnet", 7_623_974, 7_717_517),
        ("ddrnet", 5_695_078, 5_732_588),
        ("seaformer", 13_923_718, 13_923_718),
        ("uiss-net", 75_417_318, 75_417_318),
    ],
)
def test_parameters(name, predicting, training):
    with torch.device("meta"):
        network = build(name)
    assert (sum(map(count, network.components().values())), count(network)) == (predicting, training)


@pytest.mark.parametrize(
    ("name", "published"), [("unet", 238), ("pidnet", 6.96), ("ddrnet", 5.35), ("seaformer", 7.55)]
)
def test_gflops_are_those_of_the_uwsegformer_paper(name, published):
    assert gmacs(name, 480, 640) == pytest.approx(published, rel=0.04)


def test_the_published_gflops_of_uiss_net_are_twice_its_cost_at_its_own_size():
    assert 2 * gmacs("uiss-net", 512, 512) == pytest.approx(342, rel=0.01)


@pytest.mark.parametrize("name", MMSEG_LOSSES)
def test_matches_mmsegmentation(name, mmseg):
    assert_matches_mmseg(name, mmseg(name), MMSEG_LOSSES[name])


@pytest.mark.parametrize("name", MMSEG_LOSSES)
def test_a_checkpoint_of_another_network_is_refused(name, mmseg):
    with pytest.raises(InputError, match="missing"):
        small(name).import_checkpoint(mmseg("ddrnet" if name == "pidnet" else "pidnet")["state"])


@pytest.mark.parametrize(("name", "absent"), [("pidnet", ("d_branch", "diff", "spp", "dfm")), ("ddrnet", ("spp",))])
def test_imagenet_weights_fill_what_a_classifier_shares_with_the_backbone(name, absent, mmseg):
    state = mmseg(name)["state"]
    backbone = {key.removeprefix("backbone."): value for key, value in state.items() if key.startswith("backbone.")}
    file = {key: value for key, value in backbone.items() if not key.startswith(absent)}
    file["linear.weight"] = torch.zeros(1000, 1024)
    network, whole = build(name), build(name)
    whole.import_checkpoint(state)
    before = {key: value.clone() for key, value in network.backbone.state_dict().items()}

    network.load_pretrained("backbone", file)

    filled = whole.backbone.state_dict()
    for key, value in network.backbone.state_dict().items():
        assert torch.equal(value, before[key] if key.startswith(absent) else filled[key]), key
    del file["compression_2.conv.weight"]
    with pytest.raises(InputError, match="1 missing: compression_2"):
        network.load_pretrained("backbone", file)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("width", "height"), [(320, 240), (640, 360), (75, 33)])
@torch.no_grad()
def test_any_size(name, width, height):
    stride = 1 if name in ("unet", "uiss-net") else 8
    logits = small(name).eval()(torch.randn(1, 3, height, width))
    assert logits.shape == (1, CLASSES, -(-height // stride), -(-width // stride))
    assert logits.isfinite().all()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", ["64x32", "32x32", "96x64", "96x65"])
def test_one_image_at_a_time_is_refused_exactly_where_it_cannot_train(name, size):
    method = described(name)
    recipe = method.recipe.but(size=size, micro_batch=1)
    width, height = recipe.size
    try:
        small(name).loss(torch.randn(1, 3, height, width), torch.zeros(1, height, width, dtype=torch.long))
    except ValueError:
        with pytest.raises(ValueError, match="micro_batch to 2"):
            method.options.check(recipe)
    else:
        method.options.check(recipe)
    method.options.check(recipe.but(micro_batch=2))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("all_ignored", [False, True])
def test_every_parameter_gets_a_finite_gradient_under_autocast(name, all_ignored):
    network = small(name)
    labels = torch.full((2, 33, 40), IGNORE) if all_ignored else torch.randint(CLASSES, (2, 33, 40))
    with torch.autocast("cpu", torch.bfloat16):
        losses = network.loss(torch.randn(2, 3, 33, 40), labels)
    total = sum(losses.values())
    total.backward()
    assert {loss.dtype for loss in losses.values()} == {torch.float32}
    assert total == 0 if all_ignored else total > 0
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("name", NAMES)
def test_a_training_step_never_reads_a_value(name):
    """Meta tensors have none, so this fails on whatever would make the host wait for a GPU."""
    network = small(name).to("meta")
    images, labels = torch.empty(2, 3, 64, 96, device="meta"), torch.empty(2, 64, 96, dtype=torch.long, device="meta")
    sum(network.loss(images, labels).values()).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
