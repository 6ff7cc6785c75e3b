"""Checks a model's graphs against the SDK, on a portrait that needs no data set."""

import numpy as np
from skimage import data

from export.parity import ParityError
from facealign_sdk import Aligner, Face
from facealign_sdk.geometry import FloatArray
from facealign_sdk.model.loader import Model
from facealign_sdk.model.session import SessionFactory

_PORTRAIT_BOX = 177.0, 85.0, 271.0, 175.0
_TOLERANCE = 0.01  # the mean distance between points, in face sizes
_MIN_REFERENCE_SCORE = 0.9  # the graph may rightly reject a face that is near a threshold


def check_mobile_parity(model: Model, app_graph: bytes, detection_graph: bytes) -> None:
    """Raise `ParityError` unless both graphs give the SDK's landmarks."""
    image = data.astronaut()  # type: ignore[no-untyped-call]
    aligner, factory = Aligner(model), SessionFactory()
    inputs = {
        "image": image,
        "input_boxes": np.array([_PORTRAIT_BOX], np.float32),
        "state": np.zeros(1, np.float32),
        **dict.fromkeys(("rotation", "max_faces", "any_rotation", "smooth"), np.array(0)),
        **dict.fromkeys(("min_score", "min_face_size", "elapsed_seconds"), np.zeros((), "f4")),
    }
    (actual,) = factory.create_session(app_graph).run(["landmarks"], inputs)
    _compare_landmarks(actual, aligner.detect(image, [_PORTRAIT_BOX])[0])
    (actual,) = factory.create_session(detection_graph).run(["landmarks"], {"image": image})
    for face in aligner.detect(image):
        if (face.score or 0) >= _MIN_REFERENCE_SCORE:
            _compare_landmarks(actual, face)


def _compare_landmarks(actual: FloatArray, expected: Face) -> None:
    """Require that one of (F, N, 2) shapes matches `expected`."""
    distances = np.linalg.norm(actual - expected.landmarks, axis=2).mean(1) / expected.size
    if not (distance := distances.min(initial=np.inf)) <= _TOLERANCE:
        raise ParityError(
            f"the graph differs from the SDK by {distance:.3g} face sizes, over {_TOLERANCE}"
        )
