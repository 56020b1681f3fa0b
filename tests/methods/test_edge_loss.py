import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage

from harness.nn import IGNORE
from methods.composed.edge_loss import FLOOR, OPERATORS, EdgeLoss, boundaries

ROOT_2 = math.sqrt(2)

# The magnitudes of the 3x3 pixels around a single 1, worked out from the kernels and their divisors.
AROUND_A_POINT = {
    "scharr": np.array([[3 * ROOT_2, 10, 3 * ROOT_2], [10, 0, 10], [3 * ROOT_2, 10, 3 * ROOT_2]]) / 16,
    "sobel": np.array([[ROOT_2, 2, ROOT_2], [2, 0, 2], [ROOT_2, 2, ROOT_2]]) / 4,
    "prewitt": np.array([[ROOT_2, 1, ROOT_2], [1, 0, 1], [ROOT_2, 1, ROOT_2]]) / 3,
    "roberts": np.array([[1, 1, 0], [1, 1, 0], [0, 0, 0]]) / ROOT_2,
    "laplacian": np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]),
}
# Along the inner four pixels of 0 0 0 1 1 1, and on a ramp that rises by 0.1 a pixel.
ACROSS_A_STEP = {**dict.fromkeys(OPERATORS, (0, 1, 1, 0)), "roberts": (0, 1, 0, 0)}
ON_A_RAMP = {"scharr": 0.2, "sobel": 0.2, "prewitt": 0.2, "roberts": 0.1, "laplacian": 0}


@pytest.fixture(params=OPERATORS)
def operator(request):
    torch.manual_seed(0)
    return request.param


def assert_response(operator, image, expected):
    magnitude = EdgeLoss(operator).magnitude(image[None, None])[0, 0]
    np.testing.assert_allclose(magnitude, np.hypot(np.broadcast_to(expected, magnitude.shape), FLOOR), atol=1e-6)


def halves(height=6, width=8):
    return (torch.arange(width) >= width // 2).long().repeat(1, height, 1)


def certain(labels):
    return F.one_hot(labels, 2).permute(0, 3, 1, 2).float()


def test_response_to_a_point(operator):
    assert_response(operator, F.pad(torch.ones(1, 1), (2, 2, 2, 2)), AROUND_A_POINT[operator])


def test_response_to_a_step_in_both_directions(operator):
    step, expected = halves(6, 6)[0].float(), np.array([ACROSS_A_STEP[operator]])
    assert_response(operator, step, expected)
    assert_response(operator, step.T, expected.T)


def test_response_to_a_ramp(operator):
    ramp = 0.1 * torch.arange(6.0).repeat(6, 1)
    assert_response(operator, ramp, ON_A_RAMP[operator])
    assert_response(operator, ramp.T, ON_A_RAMP[operator])


def test_boundaries_are_dilation_without_erosion():
    labels = torch.randint(4, (2, 4, 5), generator=torch.Generator().manual_seed(0))
    labels = labels.repeat_interleave(3, 1).repeat_interleave(4, 2)
    one_hot, window = F.one_hot(labels, 4).permute(0, 3, 1, 2).numpy(), np.ones((1, 1, 3, 3))
    expected = ndimage.binary_dilation(one_hot, window) & ~ndimage.binary_erosion(one_hot, window)
    assert 0.1 < expected.mean() < 0.9
    np.testing.assert_array_equal(boundaries(labels, 4), expected[..., 1:-1, 1:-1])


def test_values_by_hand():
    """Of the 48 pixels, 24 have a whole window, and 8 of those are on the boundary."""
    loss, labels = EdgeLoss("scharr"), halves()
    right, wrong = -math.log(1 - FLOOR), -math.log(FLOOR)
    assert loss(certain(labels), labels).item() == pytest.approx(24 * right / 48, rel=1e-4)
    assert loss(torch.full((1, 2, 6, 8), 0.5), labels).item() == pytest.approx((16 * right + 8 * wrong) / 48, rel=1e-4)
    assert loss(certain(labels), 0 * labels).item() == pytest.approx((16 * right + 8 * wrong) / 48, rel=1e-4)


def test_descent_sharpens_a_blurred_edge(operator):
    labels = halves()
    slope = torch.tensor(0.5, requires_grad=True)
    foreground = (slope * (torch.arange(8) - 3.5)).sigmoid().repeat(1, 6, 1)
    EdgeLoss(operator)(torch.stack([1 - foreground, foreground], 1), labels).backward()
    assert slope.grad < -0.01


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("confidence", [0, 200], ids=["undecided", "saturated"])
def test_gradients_are_finite_on_flat_regions(operator, dtype, confidence):
    logits = (confidence * certain(halves().roll(1, 2))).to(dtype).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        loss = EdgeLoss(operator)(logits.softmax(1), halves())
    loss.backward()
    assert loss.dtype == torch.float32
    assert 0 < loss < -math.log(FLOOR)
    assert logits.grad.isfinite().all()


def test_ignored_pixels_add_nothing_even_through_their_neighbours(operator):
    loss, labels = EdgeLoss(operator), halves(12, 12)
    labels[0, 4:7, 5:9] = labels[0, 9, 2] = IGNORE
    ignored = (labels == IGNORE)[:, None].expand(1, 2, 12, 12)
    probabilities = torch.rand(1, 2, 12, 12, requires_grad=True)
    value = loss(probabilities, labels)
    value.backward()
    assert value == loss(torch.where(ignored, torch.rand(1, 2, 12, 12), probabilities), labels)
    assert (probabilities.grad[ignored] == 0).all()
    assert (probabilities.grad[~ignored] != 0).float().mean() > 0.5


def test_the_rim_of_an_ignored_region_is_no_boundary(operator):
    """Ignoring the right half leaves the 8 whole windows of the left, and ignoring all leaves none."""
    loss, flat = EdgeLoss(operator), torch.full((1, 2, 6, 8), 0.5)
    assert loss(flat, IGNORE * halves()).item() == pytest.approx(-8 * math.log(1 - FLOOR) / 48, rel=1e-4)
    assert loss(flat, torch.full((1, 6, 8), IGNORE)) == 0
