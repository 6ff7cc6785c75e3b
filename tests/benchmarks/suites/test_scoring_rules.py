import numpy as np
import pytest

from benchmarks.scenes import Scene
from benchmarks.suites.clips import count_false_frames, count_ids_across_cuts
from benchmarks.suites.hard_cases import apply_side_light
from benchmarks.suites.rotation import classify_result
from facealign_sdk import Face
from facealign_sdk.geometry import compute_bounding_box


@pytest.fixture
def make_face(reference_landmarks):
    def make(track_id=None, offset=(0, 0), sign=1):
        center = reference_landmarks.mean(0)
        points = sign * (reference_landmarks - center) + center + np.float32(offset)
        return Face(points, compute_bounding_box(points), track_id=track_id)

    return make


def test_count_ids_across_cuts_treats_cut_index_as_first_frame_of_shot(make_face):
    tracked = [[make_face(track_id) for track_id in ids] for ids in ([0], [0, 1], [1, 2], [2])]
    assert count_ids_across_cuts(tracked, [2]) == 1
    assert count_ids_across_cuts([tracked[0], tracked[0], tracked[3]], [2]) == 0


def test_count_false_frames_counts_frames_outside_face_rows(make_face):
    tracked = [[make_face(0), make_face(1, offset=(0, y))] for y in (0, 300, 300)]
    assert count_false_frames(tracked, (100, 200)) == [2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "right"), ({"sign": -1}, "wrong"), ({"offset": (200, 0)}, "no_face")],
)
def test_classify_result_scores_only_faces_within_labels(
    make_face, sample_image, reference_landmarks, options, expected
):
    assert (
        classify_result([make_face(**options)], Scene(sample_image, reference_landmarks))
        == expected
    )


def test_apply_side_light_shadows_one_side(reference_landmarks):
    white = Scene(np.full((300, 400, 3), 255, np.uint8), reference_landmarks)
    assert apply_side_light(white, 1).image[0, [0, -1], 0].tolist() == [38, 255]
