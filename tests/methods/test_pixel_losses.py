"""Hard-pixel mining, class weights, PIDNet's boundary loss and the Dice loss."""

import math

import pytest
import torch

from harness.nn import IGNORE
from methods.composed.network import rare_class_weights
from methods.parts.dice import dice_loss
from methods.parts.hard_pixels import mean_of_hardest
from methods.pidnet.boundary import boundary_loss, edges

PROBABILITIES = torch.tensor([0.99, 0.2, 0.95, 0.01, 0.5, 0.92, 0.97])
ELIGIBLE = PROBABILITIES != 0.01


@pytest.mark.parametrize(
    ("at_least", "kept"),
    [
        (1, [0.2, 0.5]),
        (2, [0.2, 0.5]),
        (4, [0.2, 0.5, 0.92, 0.95]),
        (6, [0.2, 0.5, 0.92, 0.95, 0.97]),
        (100, [0.2, 0.5, 0.92, 0.95, 0.97]),
    ],
)
def test_mining_keeps_pixels_under_the_threshold_or_the_hardest_few(at_least, kept):
    losses = -PROBABILITIES.log().requires_grad_()
    mean = mean_of_hardest(losses, ELIGIBLE, at_least=at_least)
    assert mean.item() == pytest.approx(sum(-math.log(p) for p in kept) / len(kept))
    (gradient,) = torch.autograd.grad(mean, losses)
    assert sorted(PROBABILITIES[gradient > 0].tolist()) == pytest.approx(kept)


def test_mining_keeps_every_pixel_when_all_are_hard():
    assert mean_of_hardest(torch.tensor([1.0, 2.0, 6.0]), torch.ones(3, dtype=torch.bool)) == 3


def test_mining_does_not_hide_divergence():
    losses = torch.tensor([1.0, math.nan, 6.0])
    assert mean_of_hardest(losses, torch.ones(3, dtype=torch.bool), at_least=1).isnan()


def test_an_edge_is_four_pixels_wide_and_ignored_pixels_make_none():
    labels = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, IGNORE, 2, 2]).expand(1, 1, -1)
    assert edges(labels)[0, 0].nonzero().flatten().tolist() == [3, 4, 5, 6]
    assert edges(labels.mT)[0, :, 0].nonzero().flatten().tolist() == [4, 5, 6, 7]


def test_boundary_loss_balances_edges_against_the_rest_and_leaves_out_padding():
    labels = torch.tensor([[[0, 0, 0, 0, 0, 1, 1, 1, 1, 1, IGNORE, IGNORE]]])
    on_edge, off_edge = math.log1p(math.exp(-1)), math.log1p(math.exp(1))
    expected = (4 * 0.6 * on_edge + 6 * 0.4 * off_edge) / 12
    assert boundary_loss(torch.ones(1, 1, 12), labels).item() == pytest.approx(expected)


def test_dice_is_taken_for_each_class_over_the_whole_batch():
    first = torch.tensor([[0.8, 0.4], [0.3, 0.9]]).view(2, 1, 1, 2)
    labels = torch.tensor([[0, 1], [1, IGNORE]]).view(2, 1, 2)
    scores = [2 * 0.8 / (1.5 + 1), 2 * 1.3 / (1.5 + 2)]
    assert dice_loss(torch.cat([first, 1 - first], 1), labels).item() == pytest.approx(1 - sum(scores) / 2, abs=1e-5)


def test_class_weights_go_by_the_root_of_the_share_and_average_one(monkeypatch):
    assert rare_class_weights(torch.full((1, 2, 2), IGNORE), 3).isfinite().all()
    monkeypatch.setattr("methods.composed.network.LEAST_SHARE", 1e-9)
    labels = torch.tensor([[[0, 0, 0, 0, 1, IGNORE]]])
    assert rare_class_weights(labels, 2).tolist() == pytest.approx([5 / 6, 5 / 3])
