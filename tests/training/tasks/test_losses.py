import math

import pytest
import torch

from training.tasks import losses

LOG_2 = math.log(2)


def test_point_loss_weights_selected_distances():
    distances = losses.compute_distances(torch.tensor([[[3.0, 4], [6, 8], [0, 9]]]), torch.zeros(2))
    loss = losses.compute_point_loss(distances, torch.tensor([[1, 0.5, 1]]), (0, 1))
    assert loss.item() == pytest.approx(5)


def test_contour_distance_ignores_offset_along_curve():
    targets = torch.tensor([[[0.0, 0], [10, 0], [20, 0]]])
    points = (targets + torch.tensor([3.0, 4])).requires_grad_()
    distances = losses.compute_contour_distances(points, targets, [(0, 1, 2)])
    distances[0, 1].backward()
    assert distances[0].tolist() == pytest.approx([5, 4, 5])
    assert points.grad[0, 1].tolist() == pytest.approx([0, 1], abs=1e-5)


@pytest.mark.parametrize(("lower_weight", "expected"), [(1, 5), (0, 0)])
def test_pair_offset_loss_ignores_common_shift_and_unlabeled_pairs(lower_weight, expected):
    residuals = torch.tensor([[[10.0, 10], [13, 14]]])
    loss = losses.compute_pair_offset_loss(residuals, torch.tensor([[1, lower_weight]]), [(0, 1)])
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("second", "is_face", "expected"), [((0, -1), 1, 0), ((0, 1), 1, 4), ((0, 1), 0, 0)]
)
def test_consistency_loss_compares_views_in_first_frame(second, is_face, expected):
    residuals = torch.tensor([[(2.0, 0)], [second]])
    factors = torch.tensor([1, 2j])  # the second crop's (0, -1) is the first's (2, 0)
    loss = losses.compute_consistency_loss(residuals, factors, torch.full((2,), is_face))
    assert loss.item() == pytest.approx(expected, abs=2e-3)


def test_heatmap_loss_equals_cross_entropy_with_gaussian():
    log_heatmap = torch.arange(16.0).log_softmax(0)
    gaussian = torch.tensor(
        [math.exp(-((x - 3) ** 2 + y**2) / 2) for y in range(4) for x in range(4)]
    )
    expected = -(gaussian / gaussian.sum()) @ log_heatmap / 2
    targets = torch.tensor([[[3.5, 0.5]]]) / 4
    loss = losses.compute_heatmap_loss(log_heatmap[None, None], targets, torch.tensor([[0.5]]))
    assert loss.item() == pytest.approx(expected.item())


def test_score_loss_is_cross_entropy():
    loss = losses.compute_score_loss(torch.full((2, 1), math.log(3)), torch.tensor([1.0, 0]))
    assert loss.item() == pytest.approx(-math.log(3 / 4 * 1 / 4) / 2)


def test_visibility_loss_skips_unknown_labels_and_negatives():
    visible = torch.tensor([[1, math.nan], [1, 0]])
    loss = losses.compute_visibility_loss(torch.zeros(2, 2), visible, torch.tensor([1.0, 0]))
    assert loss.item() == pytest.approx(LOG_2 / 4)


def test_confidence_loss_thresholds_distances_of_ground_truth():
    logits = torch.full((1, 3), math.log(3))
    distances = torch.tensor([[1.0, 1, 3]])
    loss = losses.compute_confidence_loss(
        logits, distances, torch.tensor([2.0]), torch.tensor([[1.0, 0, 0]])
    )
    assert loss.item() == pytest.approx(-math.log(3 / 4) / 3)


def test_presence_loss_scales_by_error():
    logits = torch.full((1, 2), math.log(3))
    loss = losses.compute_presence_loss(logits, torch.tensor([[1.0, 0]]), torch.tensor([[1.0, 2]]))
    assert loss.item() == pytest.approx(-math.log(3 / 4) / 4 - 2 * math.log(1 / 4) * 3 / 4)


def test_box_loss_sums_weighted_cells_per_tile():
    boxes = torch.tensor([1.0, -2, 3]).expand(2, 2, 3)
    loss = losses.compute_box_loss(boxes, torch.zeros(3), torch.tensor([[1, 0.5], [0, 0]]))
    assert loss.item() == pytest.approx(4.5)
