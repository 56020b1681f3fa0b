import math

import pytest
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.testing import assert_close
from torchvision.ops import box_convert, masks_to_boxes

from harness import InputError, Setup, Size
from harness.nn import Images, Objects, load_strictly, rename
from harness.nn.cost import count_macs
from methods.oqtr import METHODS, OQTROptions
from methods.oqtr.detr import Decoder, position_and_padding
from methods.oqtr.masks import CrossFusion
from methods.oqtr.network import OQTR
from methods.oqtr.queries import orientative_queries
from methods.oqtr.weights import from_hub
from tests.methods.oqtr_reference import AuthorsOQTR

HEIGHT, WIDTH = 128, 170
PADDED_SIZES = [(HEIGHT, 120), (90, WIDTH)]


def build(classes, pretrained=True, **options):
    return OQTR(OQTROptions(**options), Setup(classes, Size(1333, 800), pretrained)).eval()


def batch(sizes):
    """Images of smooth blobs, and the mask of their pixels."""
    torch.manual_seed(0)
    valid = torch.zeros(len(sizes), HEIGHT, WIDTH)
    for mask, (height, width) in zip(valid, sizes, strict=True):
        mask[:height, :width] = 1
    pixels = F.interpolate(torch.randn(len(sizes), 3, 6, 8), (HEIGHT, WIDTH), mode="bicubic") * valid[:, None]
    return Images(pixels, sizes, [(2 * height - 7, 2 * width + 5) for height, width in sizes]), valid


def count(parameters):
    return sum(parameter.numel() for parameter in parameters)


def test_parameters_are_the_authors_but_for_a_block_that_never_runs():
    with torch.device("meta"):
        network, authors = build(1), AuthorsOQTR(1)
    assert count(authors.parameters()) == 43_107_720
    assert count(authors.mask_head.adapt2.parameters()) == 66_048
    assert count(network.parameters()) == 43_107_720 - 66_048
    assert count(network.fusion.parameters()) == 1_264_384
    assert count(network.mask_head.parameters()) == 361_921 - 66_048


@pytest.mark.parametrize(
    ("pretrained", "freeze", "frozen"),
    [(True, True, {"backbone", "encoder"}), (True, False, set()), (False, True, set())],
)
def test_only_a_pretrained_start_is_frozen(pretrained, freeze, frozen):
    with torch.device("meta"):
        network = build(1, pretrained, freeze=freeze)
    assert {
        name for name, part in network.named_children() if not any(p.requires_grad for p in part.parameters())
    } == frozen


def test_orientative_queries_by_hand():
    spots = orientative_queries(20).view(20, 16, 16)
    assert not spots[0].any()
    assert spots[1, 8, 8] == 1
    assert spots[1, 8, 12].item() == pytest.approx(math.exp(-0.5))
    assert spots[3, 11, 5].item() == pytest.approx(math.exp(-(2 / 9) / (2 * 3.2**2)))
    assert spots[7, 12, 4] == 1
    assert spots[12, 3, 8].item() == pytest.approx(math.exp(-(1 / 9) / (2 * 1.6**2)))
    assert torch.equal(orientative_queries(10), spots[1:11].flatten(1))


def test_cross_fusion_declares_the_cost_of_convolving_each_query_s_own_map():
    queries, cells = 5, 12
    with count_macs() as macs:
        CrossFusion()(torch.rand(queries, cells), torch.rand(1, cells, 512), (3, 4), torch.zeros(queries, dtype=int))
    assert macs.layers == queries * cells * 128 * (3 * 512 + 2 * 3 * 128 + 9 * 128 + 9 * 256)


@pytest.fixture(scope="module")
def hub_state():
    file = OQTROptions().pretrained_files()["detr"]
    return load_file(hf_hub_download(file.repo, file.filename))


@pytest.fixture(scope="module")
def transformers_detr():
    from transformers import DetrForObjectDetection

    return DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()


@pytest.mark.parametrize("sizes", [[(HEIGHT, WIDTH)], PADDED_SIZES], ids=["whole", "padded"])
@torch.no_grad()
def test_detr_matches_transformers_with_real_weights(hub_state, transformers_detr, sizes):
    images, valid = batch(sizes)
    expected = transformers_detr(images.pixels, valid.long())
    network, decoder = build(1), Decoder(92, 100, 2048, 6).eval()
    network.load_pretrained("detr", hub_state)
    load_strictly(decoder, rename(from_hub(hub_state), [(r"^(?!decoder)", None), (r"^decoder\.", "")]))

    stage = network.backbone(images.pixels)[-1]
    position, visible = position_and_padding(images, stage.shape[2:])
    memory = network.encoder(stage, position, visible)[-1]
    states = decoder(torch.zeros(100, 256), memory, position, visible)[-1]
    assert expected.logits.std() > 1
    assert_close(memory, expected.encoder_last_hidden_state, atol=1e-4, rtol=0)
    assert_close(decoder.logits(states), expected.logits, atol=1e-3, rtol=0)
    assert_close(decoder.boxes(states), expected.pred_boxes, atol=1e-4, rtol=0)


def test_the_pretrained_start_leaves_the_decoder_fresh_and_must_be_whole(hub_state):
    network = build(1)
    before = network.decoder.layers[0].linear1.weight.clone()
    network.load_pretrained("detr", hub_state)
    assert torch.equal(network.decoder.layers[0].linear1.weight, before)
    with pytest.raises(InputError, match=r"missing.*encoder\.layers\.2\.self_attn\.in_proj_bias"):
        network.load_pretrained(
            "detr", {k: v for k, v in hub_state.items() if "encoder.layers.2.self_attn.k_proj.b" not in k}
        )


@pytest.fixture(scope="module")
def authors():
    """With norms away from identity, sharp attention, and a strong unused class 0."""
    torch.manual_seed(1)
    model = AuthorsOQTR(3).eval().requires_grad_(False)
    for name, tensor in model.state_dict().items():
        if tensor.dim() == 1:
            tensor.mul_(torch.rand_like(tensor) * 0.4 + (0.1 if "bn3" in name else 0.8)).add_(
                torch.rand_like(tensor) * 0.05
            )
    model.cfm.q_linear.weight.mul_(4)
    model.detr.class_embed.bias[0] = 3
    return model


@torch.no_grad()
def test_an_imported_checkpoint_matches_the_plain_transcription(authors):
    images, valid = batch(PADDED_SIZES)
    network = build(3)
    network.import_checkpoint(authors.state_dict())
    outputs, found = network(images), network.predict(images)
    shape = outputs.stages[-1].shape[2:]
    positions, paddings = position_and_padding(images, shape)[0], F.interpolate(valid[None], shape)[0].flatten(1) == 0
    for index, (height, width) in enumerate(images.sizes):
        logits, boxes, masks = authors(images.pixels[index], positions[index], paddings[index])
        assert masks.std() > 0.1
        assert masks.std(0).mean() > 0.01
        assert_close(outputs.logits[-1, index], logits, atol=1e-4, rtol=0)
        assert_close(outputs.boxes[-1, index], boxes, atol=1e-5, rtol=0)
        assert_close(network.masks(outputs, torch.full((20,), index), torch.arange(20)), masks, atol=1e-4, rtol=0)

        scores, labels = logits.softmax(1)[:, 1:4].max(1)
        masks = F.interpolate(masks, (HEIGHT, WIDTH), mode="bilinear")[..., :height, :width].sigmoid() > 0.5
        masks = F.interpolate(masks.float(), images.originals[index])[:, 0].bool()
        assert (logits.argmax(1) == 0).all()
        assert 0.05 < masks.float().mean() < 0.95
        assert_close(found[index].scores, scores)
        assert torch.equal(found[index].labels, labels)
        assert (found[index].masks != masks).float().mean() < 1e-4


def test_import_names_what_does_not_fit(authors):
    with pytest.raises(InputError, match=r"left over: cfm_extra.*decoder\.class_embed\.weight"):
        build(1).import_checkpoint({**authors.state_dict(), "cfm_extra": torch.zeros(1)})


@torch.no_grad()
def test_losses_match_transformers():
    from transformers.loss.loss_for_object_detection import HungarianMatcher, ImageLoss

    images, _ = batch(PADDED_SIZES)
    network = build(3, pretrained=False, **METHODS[0].smoke)
    targets, labels = [], []
    for (height, width), classes in zip(images.sizes, ([2, 0, 1], [1, 2]), strict=True):
        masks = torch.zeros(len(classes), HEIGHT, WIDTH, dtype=torch.bool)
        for index, mask in enumerate(masks):
            mask[10 + 25 * index : 50 + 20 * index, 60 - 20 * index : 110 - 30 * index] = True
        targets.append(Objects(masks_to_boxes(masks), torch.tensor(classes), masks))
        boxes = box_convert(targets[-1].boxes / torch.tensor([width, height] * 2), "xyxy", "cxcywh")
        labels.append({"class_labels": targets[-1].labels + 1, "boxes": boxes, "masks": masks})

    outputs = network(images)
    layers = [
        {"logits": logits, "pred_boxes": boxes} for logits, boxes in zip(outputs.logits, outputs.boxes, strict=True)
    ]
    masks = network.masks(outputs, torch.arange(40) // 20, torch.arange(40) % 20)[:, 0].unflatten(0, (2, 20))
    criterion = ImageLoss(HungarianMatcher(1, 5, 2), 4, 0.1, ["labels", "boxes", "masks"])
    terms = criterion({**layers[-1], "pred_masks": masks, "auxiliary_outputs": layers[:-1]}, labels)
    names = {"class": ("ce", 1), "box": ("bbox", 5), "giou": ("giou", 2), "mask": ("mask", 1), "dice": ("dice", 1)}
    expected = {
        ours: weight * sum(value for key, value in terms.items() if key.startswith(f"loss_{theirs}"))
        for ours, (theirs, weight) in names.items()
    }
    assert_close(network.loss(images, targets), expected)
