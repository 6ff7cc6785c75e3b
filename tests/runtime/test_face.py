import dataclasses
import json
import pickle

import pytest

from facealign_sdk import Aligner, Face, FaceAlignError
from facealign_sdk.model.loader import BUNDLED_DIRECTORY


@pytest.mark.parametrize("model", ["default", "paper", "projected-3d"])
def test_face_round_trips_through_json_and_pickle(sample_image, model):
    (face,) = Aligner(model).detect(sample_image)
    for copy in (
        Face.from_dict(json.loads(json.dumps(face.to_dict()))),
        pickle.loads(pickle.dumps(face)),
    ):
        assert copy == face
        assert hash(copy) == hash(face)
        assert not copy.landmarks.flags.writeable


def test_depth_is_lowest_at_nose_and_scales_with_face(sample_image, face):
    aligner = Aligner("projected-3d")
    small, large = (
        aligner.detect(sample_image.repeat(zoom, 0).repeat(zoom, 1))[0] for zoom in (1, 2)
    )
    assert face.depth is None
    assert small.depth.argmin() in small.markup.regions["nose"]
    assert small.depth.argmax() in small.markup.regions["jaw"]
    assert small.depth.mean() == pytest.approx(0, abs=0.1)
    assert large.depth == pytest.approx(2 * small.depth, abs=0.04 * large.size)


def test_remap_without_depth_gives_same_landmarks(sample_image, tmp_path):
    manifest = json.loads((BUNDLED_DIRECTORY / "projected-3d/manifest.json").read_bytes())
    manifest["remap"] = [row[: 2 * 68] for row in manifest["remap"]]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    without_depth, with_depth = (
        Aligner(model).detect(sample_image)[0] for model in (tmp_path, "projected-3d")
    )
    assert without_depth.depth is None
    assert without_depth.landmarks == pytest.approx(with_depth.landmarks, abs=1e-3)


def test_face_is_immutable(face):
    with pytest.raises(dataclasses.FrozenInstanceError):
        face.score = 1
    for array in (face.landmarks, face.box, face.confidence, face.visible, face.pose.matrix):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version"),
        ({"box": [1, 2]}, "box"),
        ({"visible": []}, "visible"),
        ({"pose": {}}, "yaw"),
    ],
)
def test_from_dict_rejects_invalid_values(face, change, cause):
    with pytest.raises(FaceAlignError, match=cause):
        Face.from_dict(face.to_dict() | change)


def test_region_uses_subject_left_and_right(face):
    assert face.region("left_eye")[:, 0].min() > face.region("right_eye")[:, 0].max()
    with pytest.raises(FaceAlignError, match="left_eye"):
        face.region("ear")
