from dataclasses import replace

import cv2
import numpy as np
import pytest

from facealign_sdk import Aligner
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.inference.scoring import compute_sigmoid, compute_threshold_offset
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.manifest import Manifest


def make_aligner(**fnm_settings):
    model = load_model("default")
    fnm = replace(model.fnm, config=replace(model.fnm.config, **fnm_settings))
    return Aligner(replace(model, fnm=fnm, verifier=fnm))


@pytest.mark.parametrize(
    ("settings", "shift", "fnm_pass_count"),
    [
        ({"passes": 2, "converged": 0.1, "settled": 9}, 0, 1),
        ({"passes": 2, "converged": 0.1, "settled": 9}, 15, 2),
        ({"passes": 3, "converged": 0, "settled": 9}, 0, 3),
        ({"passes": 2, "converged": 0, "settled": 0}, 0, 3),
    ],
)
def test_fnm_pass_count_follows_manifest(
    sample_image, reference_landmarks, crop_sizes, settings, shift, fnm_pass_count
):
    box = compute_bounding_box(reference_landmarks) + shift
    make_aligner(**settings).detect(sample_image, [box])
    assert crop_sizes == [30] * fnm_pass_count + [128]


def test_shared_verifier_adds_no_inference_call(tmp_path):
    (tmp_path / "manifest.json").write_bytes(Manifest(base="default", judge="default").to_json())
    shared, separate = load_model(tmp_path), load_model("paper")
    assert shared.verifier is shared.fnm
    assert separate.verifier.path == shared.fnm.path != separate.fnm.path


def test_flip_averaging_keeps_irises_in_order(sample_image, face):
    (averaged,) = Aligner(replace(load_model("default"), use_flip_averaging=True)).detect(
        sample_image
    )
    assert 0.02 < np.abs(averaged.landmarks - face.landmarks).mean() < 1
    np.testing.assert_allclose(averaged.irises, face.irises, atol=1)


def test_dark_noisy_image_keeps_its_face_and_bounds_verification(
    aligner, sample_image, reference_landmarks, crop_sizes
):
    noise = cv2.resize(np.random.default_rng(0).normal(0, 6, (256, 512, 3)), (1536, 768))
    dark = np.pad(sample_image, ((0, 468), (0, 1136), (0, 0))) * 0.3 + 8
    (face,) = aligner.detect((dark + noise).clip(0, 255).astype(np.uint8))
    assert np.abs(face.landmarks - reference_landmarks).mean() < 3
    assert len(crop_sizes) < 20


def test_scoring_known_answers():
    assert compute_sigmoid(np.log(3)) == pytest.approx(0.75)
    assert compute_sigmoid(-1e4) == 0
    offsets = [compute_threshold_offset(min_score) for min_score in (0.9, 0.5, 0.2, 0)]
    assert offsets == pytest.approx([0, 0, np.log(4), 3])
