import pytest
import torch
import torch.nn.functional as F

from harness.errors import InputError
from harness.nn.cost import count_macs
from methods.parts.sam import attention, encoder, masks, pieces
from methods.parts.sam.model import Sam
from methods.parts.sam.variants import VARIANTS
from tests.methods.sam_reference import hub_state, official_masks, official_tiny, official_vit_b

BOXES = torch.tensor([[200.0, 300, 620, 700], [10, 20, 300, 180], [700, 100, 1000, 900]])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scene(side=1024):
    """Smooth colours with a bright box where the first prompt is."""
    pixels = F.interpolate(torch.randn(1, 3, 6, 6), (side, side), mode="bicubic")
    x1, y1, x2, y2 = (BOXES[0] * side / 1024).int()
    pixels[..., y1:y2, x1:x2] += 1.5
    return pixels


def tiny_pair():
    theirs, ours = official_tiny(), Sam(VARIANTS["tiny"], boxes=True)
    ours.load(theirs.state_dict())
    return theirs, ours


def real_vit_b():
    sam = Sam(VARIANTS["vit-b"], boxes=True)
    sam.load(hub_state("vit-b"))
    return sam


def test_real_vit_b_matches_segment_anything():
    theirs, ours, pixels = official_vit_b(), real_vit_b(), scene()
    expected, (embedding, _) = theirs.image_encoder(pixels), ours.image_encoder(pixels)
    assert expected.std() > 0.1
    torch.testing.assert_close(embedding, expected, atol=1e-3, rtol=0)

    expected_logits = official_masks(theirs, expected, theirs.prompt_encoder(None, BOXES, None)[0])
    assert expected_logits.min() < -3 < 3 < expected_logits.max()
    logits = ours.decode(embedding[0], ours.box_prompts(BOXES, embedding))
    torch.testing.assert_close(logits, expected_logits, atol=1e-3, rtol=0)


@pytest.mark.long
def test_hub_names_mean_what_they_mean_to_transformers():
    from transformers import SamModel

    pixels, ours = scene(), real_vit_b()
    theirs = SamModel.from_pretrained("facebook/sam-vit-base").requires_grad_(False)
    expected, (embedding, _) = theirs.get_image_embeddings(pixels), ours.image_encoder(pixels)
    torch.testing.assert_close(embedding, expected, atol=1e-3, rtol=0)

    for layer in theirs.mask_decoder.transformer.layers.modules():
        if isinstance(layer, torch.nn.LayerNorm):
            layer.eps = 1e-5  # As in segment-anything; transformers has 1e-6 here.
    output = theirs(image_embeddings=expected, input_boxes=BOXES[None], multimask_output=False)
    logits = ours.decode(embedding[0], ours.box_prompts(BOXES, embedding))
    assert logits.std() > 1
    torch.testing.assert_close(logits, output.pred_masks[0, :, 0], atol=1e-3, rtol=0)


def test_decoder_has_the_gradients_and_the_cost_of_segment_anything():
    theirs, ours = tiny_pair()
    embedding, prompts = torch.randn(1, 32, 64, 64, requires_grad=True), torch.randn(3, 5, 32, requires_grad=True)
    weights = torch.randn(3, 256, 256)
    expected, logits = official_masks(theirs, embedding, prompts), ours.decode(embedding[0], prompts)
    assert expected.std() > 0.05
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    gradients = [torch.autograd.grad(each, (embedding, prompts), weights) for each in (logits, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)

    with count_macs() as published:
        official_masks(theirs, embedding, prompts)
    with count_macs() as declared:
        ours.decode(embedding[0], prompts)
    assert declared.layers == published.layers


def test_encoder_has_the_cost_of_segment_anything():
    (theirs, ours), pixels = tiny_pair(), scene()
    with count_macs() as published:
        expected = theirs.image_encoder(pixels)
    with count_macs() as declared:
        embedding, _ = ours.image_encoder(pixels)
    torch.testing.assert_close(embedding, expected, atol=1e-4, rtol=0)
    assert declared.layers == published.layers


@pytest.mark.parametrize("budget", [700, 5000, 2**22])
@pytest.mark.parametrize("attend", [attention.attend_in_pieces, attention.attend_folded])
def test_each_order_of_attention_is_the_biased_softmax(monkeypatch, attend, budget):
    monkeypatch.setitem(pieces.MOST_VALUES, "cpu", budget)
    query, key, value = torch.randn(3, 2, 3, 35, 10)
    by_row, by_column = torch.randn(2, 3, 35, 5), torch.randn(2, 3, 35, 7)
    keys = torch.arange(35)
    scores = query @ key.mT / 10**0.5 + by_row[..., keys // 7] + by_column[..., keys % 7]
    expected = (scores.softmax(-1) @ value).transpose(1, 2)
    torch.testing.assert_close(attend(query, key, value, by_row, by_column), expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_folded_encoder_in_bf16_is_near_segment_anything(monkeypatch, device):
    if device == "cpu":
        monkeypatch.setattr(encoder, "attend", attention.attend_folded)
    (theirs, ours), pixels = tiny_pair(), scene(320)
    table = F.interpolate(theirs.image_encoder.pos_embed.permute(0, 3, 1, 2), (20, 20), mode="bicubic")
    theirs.image_encoder.pos_embed.data = table.permute(0, 2, 3, 1)
    expected = theirs.image_encoder(pixels)
    with torch.autocast(device, torch.bfloat16):
        embedding, _ = ours.to(device).image_encoder(pixels.to(device))
    assert (embedding.cpu() - expected).norm() < 0.02 * expected.norm()


def test_a_smaller_square_uses_resampled_position_tables():
    (theirs, ours), pixels = tiny_pair(), torch.cat([scene(256), scene(256)])
    table = F.interpolate(theirs.image_encoder.pos_embed.permute(0, 3, 1, 2), (16, 16), mode="bicubic")
    theirs.image_encoder.pos_embed.data = table.permute(0, 2, 3, 1)  # It resamples the relative tables itself.
    torch.testing.assert_close(ours.image_encoder(pixels)[0], theirs.image_encoder(pixels), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("height", "width"), [(192, 256), (256, 192)])
def test_an_oblong_input_finds_the_object_as_its_square_does(height, width):
    sam, pixels = real_vit_b(), scene(256)[..., :height, :width]
    embedding, _ = sam.image_encoder(pixels)
    found = sam.decode(embedding[0], sam.box_prompts(BOXES[:1] / 4, embedding))[0] > 0
    truth = torch.zeros_like(found)
    truth[19:44, 12:39] = True
    assert (found & truth).sum() / (found | truth).sum() > 0.85


def test_weights_of_another_size_are_refused():
    with pytest.raises(InputError, match="of another shape"):
        Sam(VARIANTS["tiny"]).load(hub_state("vit-b"))


@pytest.mark.parametrize("budget", [1, 2**22])
def test_mask_loss_and_its_gradient_are_those_of_full_size_logits(monkeypatch, budget):
    monkeypatch.setitem(pieces.MOST_VALUES, "cpu", budget)
    logits = (3 * torch.randn(5, 8, 12)).requires_grad_()
    truth, matches = torch.rand(3, 32, 48) > 0.6, torch.tensor([2, 0, 0, 1, 2])
    resized = F.interpolate(logits[:, None], (32, 48), mode="bilinear")[:, 0]
    expected = F.binary_cross_entropy_with_logits(resized, truth[matches].float())
    loss = masks.summed_mask_loss(logits, truth, matches) / 5
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, logits), torch.autograd.grad(expected, logits))


@pytest.mark.parametrize("budget", [1, 2**22])
@pytest.mark.parametrize("original", [(333, 517), (41, 64)])
def test_masks_are_those_of_resizing_twice(monkeypatch, budget, original):
    monkeypatch.setitem(pieces.MOST_VALUES, "cpu", budget)
    values = torch.randn(5, 24, 32)
    enlarged = F.interpolate(values[None], (96, 128), mode="bilinear")[..., :82, :]
    expected = F.interpolate(enlarged, original, mode="bilinear")[0]
    found = masks.original_masks(lambda some: some, values, (6, 8), (82, 128), original)
    decided = expected.abs() > 1e-5
    assert torch.equal(found[decided], expected[decided] > 0)
