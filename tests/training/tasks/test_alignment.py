from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from facealign_sdk.geometry import Similarity, Template
from facealign_sdk.markup import IBUG68
from training.config import AugmentationConfig, JitterConfig, LossConfig, RunOptions
from training.datasets import model_labels
from training.datasets.labels import FaceAnnotation
from training.tasks import face_table
from training.tasks.alignment import AlignmentTask, compute_loss_terms

NO_AUGMENTATION = AugmentationConfig(strength=0, flip=0)
GEOMETRIC_AUGMENTATION = AugmentationConfig(
    **dict.fromkeys(("truncation", "blur", "grayscale", "saturation_range", "tint_std"), 0),
    **dict.fromkeys(("gain_range", "gamma_std", "dark", "overexposure", "gradient"), 0),
    haze=0,
    noise=0,
    stretch=1,
    low_resolution=0.5,
)


def sample_batch(config, options):
    task = AlignmentTask(config, options)
    task.backend.rng.set_seed(0)
    return task, task.sample_batch()


def measure_rolls(task, batch):
    """Return each target shape's roll in its crop, in degrees."""
    template = Template(task.template[:68])
    factors = [template.fit_to_landmarks(points[:68]).factor for points in batch["points"].numpy()]
    return np.abs(np.angle(factors, deg=True))


@pytest.mark.parametrize("renderer", ["opencv", "torch"])
@pytest.mark.parametrize("shear", [0, 0.03])
def test_augmented_points_stay_on_their_pixels(
    tmp_path, write_300w, make_short_config, reference_landmarks, renderer, shear
):
    landmarks = reference_landmarks - reference_landmarks.mean(0) + 128
    x, y = np.meshgrid(range(256), range(256))
    write_300w(tmp_path, np.dstack((x, y, x)).astype(np.uint8), landmarks)
    config = make_short_config(
        "paper",
        "lam",
        batch=24,
        face_size=64,
        textures=None,
        occlusion=0,
        bending=0.5,
        shear=shear,
        augmentation=GEOMETRIC_AUGMENTATION,
    )
    _, batch = sample_batch(config, RunOptions(tmp_path, renderer=renderer))
    flip_count = 0
    for crop, points in zip(batch["image"].float().numpy(), batch["points"].numpy(), strict=True):
        actual = cv2.remap(crop, points[None], None, cv2.INTER_LINEAR)[0, :, :2]
        is_flipped = actual[0, 0] > actual[16, 0]
        flip_count += is_flipped
        expected = landmarks[list(IBUG68.mirror)] if is_flipped else landmarks
        np.testing.assert_allclose(actual, expected, atol=1.2)
    assert 4 < flip_count < 20


def test_upside_down_negative_is_not_shown_upright_by_box_jitter(
    tmp_path, write_300w, make_short_config, sample_image, reference_landmarks
):
    path, *_ = write_300w(tmp_path, sample_image, reference_landmarks)
    center = complex(*(reference_landmarks.min(0) + reference_landmarks.max(0))) / 2
    inverted = Similarity(-1, 2 * center).apply(reference_landmarks)
    negatives = [FaceAnnotation(path, "a", inverted, is_face=False)]
    model_labels.write_annotations(tmp_path, "not-faces", negatives)
    config = make_short_config(
        "default",
        "fnm",
        batch=32,
        sources={"300w": 1, "not-faces": 1},
        textures=None,
        jitter=[JitterConfig(0, 0, 0, on_box=True)],
        augmentation=NO_AUGMENTATION,
    )
    _, batch = sample_batch(config, RunOptions(tmp_path))
    positive, negative = (batch["image"][batch["is_face"] == flag][0].float() for flag in (1, 0))
    assert (negative - positive).abs().mean() > 30
    assert (negative.flip(0, 1) - positive).abs().mean() < 15
    assert not batch["weights"][batch["is_face"] == 0].any()


def test_misplaced_crop_is_rolled_or_zoomed_negative(make_short_config, run_options):
    augmentation = replace(NO_AUGMENTATION, misplaced=0.5)
    jitter = [JitterConfig(0, 0, 0)]
    config = make_short_config("default", "fnm", batch=64, augmentation=augmentation, jitter=jitter)
    task, batch = sample_batch(config, run_options)
    is_zoomed = np.ptp(batch["points"].numpy(), axis=1).min(1) > 2 * config.face_size
    is_misplaced = (measure_rolls(task, batch) > 114) | is_zoomed
    assert 10 < is_misplaced.sum() < 54
    np.testing.assert_array_equal(batch["is_face"] == 0, is_misplaced)


def test_occluded_points_are_not_visible(make_short_config, run_options):
    config = make_short_config("default", "lam", augmentation=AugmentationConfig(masks=1))
    _, batch = sample_batch(config, run_options)
    assert (batch["visible"][:, 66] == 0).all()  # the lower lip
    assert batch["visible"][:, 19].isnan().all()  # a brow


@pytest.mark.parametrize("flip", [0, 1])
def test_irises_follow_landmarks_and_swap_when_flipped(make_short_config, run_options, flip):
    config = make_short_config("default", "lam", augmentation=replace(NO_AUGMENTATION, flip=flip))
    _, batch = sample_batch(config, run_options)
    points = batch["points"]
    offsets = points[:, 68:] - points[:, 36:48].unflatten(1, (2, 6)).mean(2)
    np.testing.assert_allclose(offsets[..., 0], 2 - 4 * flip, atol=0.6)
    assert batch["weights"][:, 68:].all()


def test_irises_are_omitted_without_labels(make_short_config, run_options):
    config = make_short_config("default", "lam", sources={"closed-eyes": 1})
    assert len(AlignmentTask(config, run_options).template) == 68


def test_on_fnm_jitter_places_crop_by_prediction(make_short_config, run_options):
    config = make_short_config(
        "paper",
        "lam",
        placed_by="paper/fnm",
        jitter=[JitterConfig(0, 0, 0, on_fnm=True)],
        augmentation=NO_AUGMENTATION,
    )
    task, batch = sample_batch(config, run_options)
    centroid_errors = np.linalg.norm(
        batch["points"].mean(1).numpy() - task.template.mean(0), axis=1
    )
    assert 0.05 < centroid_errors.mean() < 4
    assert measure_rolls(task, batch).mean() < 4


def test_unlabeled_points_get_no_gradient(
    tmp_path, monkeypatch, make_short_config, sample_image, reference_landmarks
):
    Image.fromarray(sample_image).save(path := tmp_path / "a.png")
    faces = []
    for unlabeled in (slice(0, 17), slice(48, 68)):
        points = reference_landmarks.copy()
        points[unlabeled] = np.nan
        faces.append(FaceAnnotation(path, "a", points))
    monkeypatch.setattr(face_table, "load_face_annotations", lambda *_: faces)
    loss = LossConfig(contour=0.8, gaps=1)
    config = make_short_config("paper", "lam", textures=None, loss=loss)
    task, batch = sample_batch(config, RunOptions(tmp_path))
    points = (batch["points"] + torch.rand(8, 68, 2) + 1).requires_grad_()
    task.compute_loss({"points": points}, batch, torch.ones(())).backward()
    assert set((batch["weights"] == 0).sum(1).tolist()) == {17, 20}
    np.testing.assert_array_equal(points.grad.norm(dim=2) > 0, batch["weights"] > 0)
    assert points.grad.isfinite().all()


def test_loss_terms_use_recipe_weights_and_tenths_of_face_size(make_short_config, run_options):
    config = make_short_config("default", "lam", loss=LossConfig(irises=0.5, score=2))
    _, batch = sample_batch(config, run_options)
    shift = torch.tensor([0, config.face_size / 10])
    outputs = {"points": batch["points"] + shift, "score": torch.zeros(8, 1)}
    terms = compute_loss_terms(config, outputs, batch, torch.zeros(()))
    expected = {"points": 1, "irises": 0.5, "score": 2 * np.log(2)}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, abs=1e-4)


def test_held_out_faces_are_only_validated(
    tmp_path, monkeypatch, make_short_config, sample_image, reference_landmarks
):
    Image.fromarray(sample_image).save(path := tmp_path / "a.png")
    image_ids = [str(index) for index in range(60)]
    faces = [FaceAnnotation(path, image_id, reference_landmarks) for image_id in image_ids]
    monkeypatch.setattr(face_table, "load_face_annotations", lambda *_: faces)
    table = face_table.load_face_table(make_short_config("paper", "lam", textures=None), tmp_path)
    probabilities = table.distribution.diff(prepend=torch.zeros(1))
    assert len(table.validation_rows["300w"]) > 0
    assert (probabilities == 0).nonzero()[:, 0].tolist() == table.validation_rows["300w"].tolist()
