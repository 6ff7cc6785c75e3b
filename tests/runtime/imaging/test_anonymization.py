import pickle

import cv2
import numpy as np
import pytest

from facealign_sdk import Aligner, Face, FaceAlignError, anonymize
from facealign_sdk.imaging.head_detection import HeadDetector
from facealign_sdk.inference.pipeline import Pipeline

HEAD = np.s_[45:170, 175:275]  # hair to chin, read from the sample image

BACKGROUND = np.s_[60:, :100]


def measure_detail(image):
    """Return the median gradient, which the edges of a few blocks do not raise."""
    return np.median(np.abs(np.diff(image.astype(int), axis=1)))


@pytest.mark.parametrize("method", ["blur", "pixelate", "fill"])
def test_anonymize_removes_detail_of_whole_head(aligner, sample_image, method):
    result = anonymize(sample_image, method)
    assert measure_detail(result[HEAD]) <= 1 < measure_detail(sample_image[HEAD])
    assert (result[HEAD] != sample_image[HEAD]).any(2).mean() > 0.99
    assert aligner.detect(result) == []
    np.testing.assert_array_equal(result[BACKGROUND], sample_image[BACKGROUND])


@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
@pytest.mark.parametrize("scale", [1, 0.16])
def test_anonymize_covers_rotated_and_small_faces(
    sample_image, reference_landmarks, quarter_turns, scale
):
    small_image = cv2.resize(sample_image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = np.full((300, 400, 3), 128, np.uint8)
    image[: small_image.shape[0], : small_image.shape[1]] = small_image
    result = np.rot90(anonymize(np.rot90(image, quarter_turns), "fill"), -quarter_turns)
    x, y = np.rint(reference_landmarks * scale).astype(int).T
    assert not result[y, x].any()


def test_anonymize_covers_face_that_only_detector_finds(
    sample_image, reference_landmarks, monkeypatch
):
    monkeypatch.setattr(Pipeline, "align_candidate", lambda *_: None)
    result = anonymize(sample_image, "fill")
    x, y = np.rint(reference_landmarks).astype(int).T
    assert not result[y, x].any()
    np.testing.assert_array_equal(result[BACKGROUND], sample_image[BACKGROUND])


def test_head_detector_counts_verified_face_once(sample_image):
    assert len(HeadDetector().detect_in_image(sample_image[:220, 130:320])) == 1


def test_anonymize_covers_only_given_faces(sample_image, reference_face):
    image = np.hstack((sample_image, sample_image))
    result = anonymize(image, "fill", faces=[reference_face])
    assert not result[HEAD].any()
    np.testing.assert_array_equal(result[:, 400:], sample_image)
    outside = Face(reference_face.landmarks + 5000, reference_face.box + 5000)
    np.testing.assert_array_equal(anonymize(image, faces=outside), image)
    np.testing.assert_array_equal(anonymize(image, faces=[]), image)


def test_anonymize_applies_limits_of_given_aligner(sample_image, aligner):
    assert not anonymize(sample_image, "fill", aligner=aligner)[HEAD].any()
    result = anonymize(sample_image, aligner=Aligner(min_face_size=200))
    np.testing.assert_array_equal(result, sample_image)


@pytest.mark.parametrize("options", [{"method": "swirl"}, {"faces": [1]}, {"aligner": "fast"}])
def test_anonymize_rejects_invalid_argument(sample_image, options):
    with pytest.raises(FaceAlignError, match=next(iter(options))):
        anonymize(sample_image, **options)


def test_head_detector_keeps_its_limits_when_pickled(sample_image):
    detector = pickle.loads(pickle.dumps(HeadDetector(min_face_size=200)))
    assert detector.detect_in_image(sample_image) == []
