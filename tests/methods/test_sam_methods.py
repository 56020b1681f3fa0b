import re
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from pydantic import ValidationError
from segment_anything import SamPredictor
from segment_anything.modeling.image_encoder import Block, window_partition, window_unpartition

from harness import InputError, Setup
from harness.nn import Images, Objects
from harness.nn.cost import count_macs
from harness.recipe import Size
from methods.parts.detection.boxes import as_rois
from methods.parts.sam.encoder import EncoderBlock
from methods.parts.sam.options import RECIPE, PrompterOptions, SamOptions
from methods.parts.sam.prompt_head import PromptHead
from methods.parts.sam.prompter import with_positions
from methods.rsprompter import SamBBoxOptions
from methods.rsprompter.network import SamMask, rsprompter
from methods.rsprompter.sam_bbox import SamBBox
from methods.usis_sam import UsisSamOptions
from methods.usis_sam.adapters import AdapterSet
from methods.usis_sam.network import UsisSam
from methods.usis_sam.sffm import Sffm
from tests.conftest import ROOT
from tests.methods.sam_reference import hub_state, official_vit_b, scramble, with_hub_names

BUILDERS = {
    "usis-sam": (UsisSam, UsisSamOptions),
    "rsprompter": (rsprompter, PrompterOptions),
    "sam-mask": (SamMask, SamOptions),
    "sam-bbox": (SamBBox, SamBBoxOptions),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def build(name, classes=7, pretrained=True, **options):
    network, make_options = BUILDERS[name]
    return network(make_options(**options), Setup(classes, Size(1024, 1024), pretrained))


def tiny(name, **options):
    narrow = {"backbone_width": 0.125} if name == "sam-bbox" else {}
    return build(name, 3, False, encoder="tiny", rois=32, proposals=50, detections=10, **narrow, **options)


def size(module, trained_only=False):
    return sum(each.numel() for each in module.parameters() if each.requires_grad or not trained_only)


def batch(counts, side=96):
    """Noise with so many square objects in each image."""
    targets = []
    for count in counts:
        corners = torch.randint(side // 2, (count, 2))
        boxes = torch.cat([corners, corners + side // 3], 1)
        masks = torch.zeros(count, side, side, dtype=torch.bool)
        for mask, (x1, y1, x2, y2) in zip(masks, boxes, strict=True):
            mask[y1:y2, x1:x2] = True
        targets.append(Objects(boxes.float(), torch.randint(3, (count,)), masks))
    pixels = torch.randn(len(counts), 3, side, side).contiguous(memory_format=torch.channels_last)
    return Images(pixels, [(side * 3 // 4, side)] * len(counts), [(150, 200)] * len(counts)), targets


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("usis-sam", {}, 54_581_090),
        ("usis-sam", {"classes": 1}, 29_529_600 + 25_020_740),
        ("usis-sam", {"adapters": False, "channel_adapter": False}, 25_051_490),
        ("usis-sam", {"adapters": False}, 25_051_490 + 9_830_400),
        ("usis-sam", {"channel_adapter": False}, 25_051_490 + 19_699_200),
        ("usis-sam", {"aggregator": "rsprompter"}, 54_581_090 - 3_156_192 + 1_965_472),
        ("usis-sam", {"aggregator": "none"}, 54_581_090 - 3_156_192),
        ("usis-sam", {"multi_conv": False}, 54_581_090 - 13 * (32 * 32 * (25 + 49) + 2 * 32)),
        ("rsprompter", {}, 24_039_810),
        ("rsprompter", {"classes": 1}, 24_009_060),
        ("sam-mask", {}, 22_134_650),
        ("sam-mask", {"classes": 1}, 22_102_358),
    ],
)
def test_trained_parameters(name, options, expected):
    with torch.device("meta"):
        network = build(name, **options)
    assert size(network, trained_only=True) == expected
    assert network.frozen == ("sam",)


def test_components_of_usis_sam():
    with torch.device("meta"):
        network = build("usis-sam")
    sizes = {name: size(part) for name, part in network.components().items()}
    assert sizes == {"SAM": 641_084_900, "UA-ViT": 29_529_600, "SFPG": 25_051_490}
    assert list(network.block_adapters()) == list(range(8, 31, 2))
    assert list(network.taps) == list(range(8, 33, 2))


@pytest.mark.parametrize(("classes", "expected"), [(7, 41_378_931), (1, 41_348_181)])
def test_parameters_of_the_box_detector(classes, expected):
    with torch.device("meta"):
        network = build("sam-bbox", classes)
    assert size(network.detector) == expected
    assert size(network.sam, trained_only=True) == 0


@pytest.mark.parametrize(("encoder", "pretrained"), [("vit-b", False), ("tiny", True)])
def test_a_sam_that_no_file_fills_is_stored(encoder, pretrained):
    with torch.device("meta"):
        assert build("usis-sam", encoder=encoder, pretrained=pretrained).frozen == ()


def test_bad_settings_are_refused():
    with pytest.raises(ValidationError, match="aggregator=sffm"):
        UsisSamOptions(aggregator="none", multi_conv=False)
    with pytest.raises(ValueError, match="multiples of 16, not 500x500"):
        SamOptions().check(RECIPE.but(train_size="500x500"))
    with pytest.raises(ValueError, match="pad=size"):
        SamOptions().check(RECIPE.but(pad=32))


def plain_gate(gate, maps, activation):
    def bottleneck(pooled):
        return F.conv2d(
            activation(F.conv2d(pooled, gate.fc1.weight[..., None, None])), gate.fc2.weight[..., None, None]
        )

    return (bottleneck(F.adaptive_avg_pool2d(maps, 1)) + bottleneck(F.adaptive_max_pool2d(maps, 1))).sigmoid()


def plain_block(block, adapter, x):
    """The adapted block step by step, on segment-anything's own attention."""
    space, mlp = adapter.space_adapter, adapter.mlp_adapter
    with torch.no_grad():
        windows, padded = window_partition(block.norm1(x), 14)
        windows = block.attn(windows)
    a = window_unpartition(windows + space.fc2(F.gelu(space.fc1(windows))), 14, padded, x.shape[1:3])
    a = a * plain_gate(adapter.color_adapter, a.permute(0, 3, 1, 2), F.gelu).permute(0, 2, 3, 1)
    y = x + a
    with torch.no_grad():
        normed = block.norm2(y)
    return y + block.mlp(normed) + 0.5 * mlp.fc2(F.gelu(mlp.fc1(y)))


def assert_same_with_gradients(found, expected, leaves):
    torch.testing.assert_close(found, expected)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, leaves, weights) for each in (found, expected)))


def test_adapted_block_with_its_truncated_gradients():
    block = scramble(EncoderBlock(32, 2, use_rel_pos=True, window_size=14)).double().requires_grad_(False)
    adapter, x = AdapterSet(32).double(), torch.randn(2, 17, 20, 32, dtype=torch.double, requires_grad=True)
    assert_same_with_gradients(block(x, adapter), plain_block(block, adapter, x), [x, *adapter.parameters()])

    (truncated,), (full,) = (torch.autograd.grad(out.sum(), x) for out in (block(x), Block.forward(block, x)))
    assert torch.equal(truncated, torch.ones_like(x))
    assert not torch.allclose(full, truncated)


@torch.no_grad()
def test_an_identity_start_leaves_the_real_sam_as_it_is():
    pixels, errors = F.interpolate(torch.randn(1, 3, 6, 6), (96, 96), mode="bicubic"), {}
    for start in (True, False):
        network = build("usis-sam", encoder="vit-b", identity_start=start)
        network.load_pretrained("sam", hub_state("vit-b"))
        plain, adapted = (network.sam.image_encoder(pixels, (), each)[0] for each in ({}, network.block_adapters()))
        errors[start] = (adapted - plain).norm() / plain.norm()
    assert errors[True] < 0.01
    assert errors[False] > 0.1


@torch.no_grad()
def test_a_guided_head_starts_by_reading_corners_as_sams_prompt_encoder_does():
    network = build("rsprompter", encoder="vit-b", guided_prompts=True)
    network.load_pretrained("sam", hub_state("vit-b"))
    boxes, hidden = torch.tensor([[200.0, 300, 620, 700], [10, 20, 300, 180]]), torch.randn(2, 256)
    hidden[:, :4] = (boxes + 0.5) / 1024
    expected, _ = official_vit_b().prompt_encoder(None, boxes, None)
    torch.testing.assert_close(network.mask_head.prompts(hidden), F.pad(expected, (0, 0, 0, 3)), atol=1e-4, rtol=0)


@pytest.mark.parametrize("counts", [(2, 0), (0, 0)])
def test_the_options_for_short_schedules_change_training_and_not_the_network(counts):
    guided, published = tiny("usis-sam", guided_prompts=True, identity_start=True), tiny("usis-sam")
    images, targets = batch(counts)
    losses = guided.loss(images, targets)
    assert losses.keys() - published.loss(images, targets).keys() == {"corners"}
    assert all(loss.isfinite() for loss in losses.values())
    published.load_state_dict(scramble(guided).state_dict())
    with torch.no_grad():
        ours, theirs = (each.eval().predict(images)[0] for each in (guided, published))
    assert ours.masks.any()
    assert torch.equal(ours.masks, theirs.masks)
    assert torch.equal(ours.scores, theirs.scores)


def plain_sffm(sffm, states):
    running = 0
    for state, own, (conv, norm, _) in zip(states, sffm.downconvs, sffm.hidden_convs, strict=True):
        f = F.gelu(own.bn1(own.conv1(state * plain_gate(sffm.ca_adapter, state, F.relu))))
        f = F.gelu(own.bn2(own.conv3(f) + own.conv5(f) + own.conv7(f)))
        h = 0.8 * f + 0.2 * f.mean(1, keepdim=True) + running
        running = h + F.relu(norm(conv(h)))
    first, first_norm, _, second, second_norm, _, last = sffm.fusion_conv
    return last(F.relu(second_norm(second(F.relu(first_norm(first(running)))))))


def test_sffm_with_its_gradients_and_cost():
    sffm = scramble(Sffm(64, 3, 16)).double()
    states = [torch.randn(2, 64, 9, 8, dtype=torch.double, requires_grad=True) for _ in range(3)]
    assert_same_with_gradients(sffm(states), plain_sffm(sffm, states), [*states, *sffm.parameters()])
    with count_macs() as published:
        plain_sffm(sffm.eval(), states)
    with count_macs() as declared:
        sffm(states)
    assert declared.layers == published.layers


def test_a_prompt_is_the_sine_of_even_entries_plus_the_odd_ones():
    head, regions = scramble(PromptHead(8)), torch.randn(3, 8, 14, 14)
    entries = head.point_emb(regions).view(3, 5, 16)
    torch.testing.assert_close(head(regions), entries[..., ::2].sin() + entries[..., 1::2])


def test_nothing_is_kept_for_gradients_below_the_first_adapter():
    network = tiny("usis-sam")
    _, states = network.sam.image_encoder(batch([0])[0].pixels, (1, 2), network.block_adapters())
    assert [state.requires_grad for state in states] == [False, True]


def test_mask_loss_is_the_mean_over_the_pixels_of_all_positive_regions(monkeypatch):
    network, (images, targets) = scramble(tiny("usis-sam")), batch([3, 0, 1])
    draw, drawn = network.boxes.loss, []
    monkeypatch.setattr(network.boxes, "loss", lambda *args: drawn.append(draw(*args)) or drawn[0])
    loss, positives = network.loss(images, targets)["mask"], drawn[0][1]

    embedding, pyramid = network.features(images)
    prompts = network.mask_head(with_positions(pyramid).align(positives.rois, 14))
    owners = positives.rois[:, 0].long()
    logits = torch.cat([network.sam.decode(embedding[i], own[None]) for i, own in zip(owners, prompts, strict=True)])
    truth = torch.cat([own.masks for own in targets])[positives.objects].float()
    resized = F.interpolate(logits[None], (96, 96), mode="bilinear")[0]
    assert owners.unique().tolist() == [0, 2]
    torch.testing.assert_close(loss, F.binary_cross_entropy_with_logits(resized, truth))


@torch.no_grad()
def test_predicted_masks_are_probabilities_resized_cropped_and_resized():
    network, (images, _) = tiny("usis-sam").eval(), batch([0])
    scramble(network.sam).mask_decoder.output_hypernetworks_mlps[0].layers[2].weight.mul_(30)
    embedding, pyramid = network.features(images)
    regions = with_positions(pyramid)
    (found,) = network.boxes.detect(pyramid, images, regions)
    logits = network.sam.decode(embedding[0], network.mask_head(regions.align(as_rois([found.boxes]), 14)))

    def resized(values):
        return F.interpolate(F.interpolate(values[None], 96, mode="bilinear")[..., :72, :], (150, 200), mode="bilinear")

    masks = network.predict(images)[0].masks
    assert len(masks) == 10
    assert (masks != (resized(logits.sigmoid()) >= 0.5)).sum() <= 2
    assert (masks != (resized(logits) > 0)).sum() > 100


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("counts", [(2, 0), (0, 0)])
@pytest.mark.parametrize("name", BUILDERS)
def test_every_trained_tensor_gets_a_finite_gradient(name, counts, autocast):
    network, (images, targets) = tiny(name), batch(counts)
    with torch.autocast("cpu", enabled=autocast):
        losses = network.loss(images, targets)
    sum(losses.values()).backward()
    assert all(loss.dtype == torch.float32 for loss in losses.values())
    assert all(each.grad.isfinite().all() for each in network.parameters() if each.requires_grad)
    assert all(each.isfinite().all() for each in network.buffers())
    with torch.autocast("cpu", enabled=autocast), torch.inference_mode():
        assert [each.masks.shape for each in network.eval().predict(images)] == [(10, 150, 200)] * 2


@pytest.mark.parametrize("name", BUILDERS)
@torch.no_grad()
def test_an_image_with_no_detections(name):
    network = tiny(name).eval()
    getattr(network, "detector", network).boxes.bbox_head.fc_cls.bias[-1] = 100
    assert network.predict(batch([0])[0])[0].masks.shape == (0, 150, 200)


def authors_checkpoint(network):
    """The weights of a USIS-SAM, RSPrompter or SAM+Mask under the names that their authors' code gives them."""
    state = {
        ("backbone." if key.startswith("vision_encoder") else "roi_head.mask_head.mask_decoder.") + key: tensor
        for key, tensor in with_hub_names(network.sam).items()
    }
    if not isinstance(network, SamMask):
        state["roi_head.mask_head.no_mask_embed.weight"] = network.sam.no_mask
        state["shared_image_embedding.shared_image_embedding.positional_embedding"] = network.sam.frequencies
    parts = {
        "neck.feature_aggregator.": network.aggregator,
        "neck.feature_spliter.": network.pyramid,
        "rpn_head.": network.boxes.rpn_head,
        "roi_head.bbox_head.": network.boxes.bbox_head,
        "roi_head.mask_head.": network.mask_head,
        **{f"adapter.adapter_{block}.": each for block, each in network.block_adapters().items()},
    }
    for prefix, part in parts.items():
        for key, tensor in part.state_dict(prefix=prefix).items():
            is_gate = "color_adapter" in key or "ca_adapter" in key
            state[re.sub(r"(\.convs\.\d)", r"\1.conv", key)] = tensor[..., None, None] if is_gate else tensor
    return state


@pytest.mark.parametrize("name", ["usis-sam", "rsprompter", "sam-mask"])
def test_import_of_the_authors_layout(name):
    trained, fresh = scramble(tiny(name)), tiny(name)
    state = authors_checkpoint(trained)
    fresh.import_checkpoint(state)
    torch.testing.assert_close(fresh.state_dict(), trained.state_dict(), atol=0, rtol=0)
    with pytest.raises(InputError, match=r"1 left over: extra\.weight"):
        fresh.import_checkpoint(state | {"extra.weight": torch.zeros(1)})


@pytest.mark.filterwarnings("ignore:.*meta parameter")
def test_import_at_full_size_drops_only_the_adapter_set_without_a_block():
    with torch.device("meta"):
        network = build("usis-sam")
    state = authors_checkpoint(network)
    last = {key: tensor for key, tensor in state.items() if key.startswith("adapter.adapter_30.")}
    state |= {key.replace("_30.", "_32."): tensor for key, tensor in last.items()}
    assert sum(state[key].numel() for key in state if key.startswith("adapter.")) == 31_990_400
    shapes = {
        "adapter.adapter_8.space_adapter.fc1.weight": (320, 1280),
        "adapter.adapter_32.color_adapter.fc2.weight": (1280, 320, 1, 1),
        "backbone.vision_encoder.layers.31.attn.rel_pos_h": (127, 80),
        "neck.feature_aggregator.ca_adapter.fc1.weight": (80, 1280, 1, 1),
        "neck.feature_aggregator.downconvs.12.conv7.weight": (32, 32, 7, 7),
        "neck.feature_aggregator.hidden_convs.12.1.running_mean": (32,),
        "neck.feature_aggregator.fusion_conv.6.bias": (256,),
        "neck.feature_spliter.fpn1.3.weight": (128, 64, 2, 2),
        "neck.feature_spliter.fpn2.0.bias": (128,),
        "neck.feature_spliter.lateral_convs.0.norm_layer.bias": (256,),
        "roi_head.bbox_head.fc_cls.weight": (8, 1024),
        "roi_head.mask_head.point_emb.8.weight": (2560, 256),
        "roi_head.mask_head.mask_decoder.mask_decoder.iou_prediction_head.proj_out.weight": (4, 256),
    }
    assert {key: state[key].shape for key in shapes} == shapes
    network.import_checkpoint(state)
    with pytest.raises(InputError, match=r"10 left over: adapter\.6\."):
        network.import_checkpoint(state | {key.replace("_30.", "_6."): tensor for key, tensor in last.items()})


def test_import_of_sam_bbox():
    trained, fresh = scramble(tiny("sam-bbox")), tiny("sam-bbox")
    sam = with_hub_names(trained.sam) | {
        "shared_image_embedding.positional_embedding": trained.sam.frequencies,
        "prompt_encoder.shared_embedding.positional_embedding": trained.sam.frequencies,
        "prompt_encoder.no_mask_embed.weight": trained.sam.no_mask,
        "prompt_encoder.point_embed.2.weight": trained.sam.top_left,
        "prompt_encoder.point_embed.3.weight": trained.sam.bottom_right,
    }
    state = {f"segmentor.sam_model.{key}": tensor for key, tensor in sam.items()}
    for key, tensor in trained.detector.state_dict().items():
        key = key.replace("boxes.rpn_head", "rpn_head").replace("boxes.", "roi_head.")
        state["detector." + re.sub(r"(_convs\.\d)", r"\1.conv", key)] = tensor
    fresh.import_checkpoint(state)
    torch.testing.assert_close(fresh.state_dict(), trained.state_dict(), atol=0, rtol=0)


@pytest.mark.long
@torch.no_grad()
def test_true_boxes_give_the_masks_of_sams_own_predictor(real_data):
    from pycocotools.coco import COCO

    network, predictor = build("sam-bbox", encoder="vit-b").eval(), SamPredictor(official_vit_b())
    network.load_pretrained("sam", hub_state("vit-b"))
    folder, overlaps = real_data / "uiis-sample", []
    truth = COCO(folder / "annotations/test.json")
    for number, index in enumerate(sorted(truth.imgToAnns)[::5]):
        rows = 480 if number % 4 == 1 else 640  # The shorter ones are padded.
        image = Image.open(folder / "test/images" / truth.imgs[index]["file_name"]).convert("RGB").resize((640, rows))
        boxes = torch.tensor([each["bbox"] for each in truth.imgToAnns[index]]).float()
        boxes[:, 2:] += boxes[:, :2]
        boxes[:, 1::2] *= rows / 640
        predictor.set_image(np.array(image))
        prompts = predictor.transform.apply_boxes_torch(boxes, (rows, 640))
        expected = predictor.predict_torch(None, None, prompts, multimask_output=False)[0][:, 0]

        resized = torch.tensor(np.array(image.resize((1024, rows * 8 // 5), Image.Resampling.BILINEAR)))
        pixels = ((resized - torch.tensor(RECIPE.mean)) / torch.tensor(RECIPE.std)).permute(2, 0, 1)[None]
        images = Images(F.pad(pixels, (0, 0, 0, 1024 - len(resized))), [resized.shape[:2]], [(rows, 640)])
        (masks,) = network.segment(images, [boxes * 1.6])
        overlaps += ((masks & expected).sum((1, 2)) / (masks | expected).sum((1, 2))).tolist()
    print(f"mean IoU {np.mean(overlaps):.5f} over {len(overlaps)} boxes")
    assert np.mean(overlaps) >= 0.99


def step_and_predict_at_full_size(encoder):
    """The recipe's two images a pass, each with the most positive regions that the sampler allows."""
    import resource

    network = build("usis-sam", encoder=encoder).to(memory_format=torch.channels_last)
    network.load_pretrained("sam", hub_state.__wrapped__(encoder))
    optimizer = torch.optim.AdamW([each for each in network.parameters() if each.requires_grad], RECIPE.lr)
    images, targets = batch([64, 64], side=1024)
    before = deepcopy(network.adapter.state_dict())
    loss = sum(network.loss(images, targets).values())
    loss.backward()
    optimizer.step()
    assert loss.isfinite()
    assert not any(torch.equal(before[key], tensor) for key, tensor in network.adapter.state_dict().items())
    with torch.inference_mode():
        (found,) = network.eval().predict(Images(images.pixels[:1], [(1024, 1024)], [(1024, 1024)]))
    assert found.masks.shape == (100, 1024, 1024)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_vit_h_trains_and_predicts_within_24_gib():
    program = "from tests.methods.test_sam_methods import *; step_and_predict_at_full_size('vit-h')"
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    print(f"peak memory {float(done.stdout):.1f} GiB")
    assert float(done.stdout) < 24
