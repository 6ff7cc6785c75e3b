import pytest

from facealign_sdk import Face
from facealign_sdk.geometry import compute_bounding_box


@pytest.fixture(scope="session")
def reference_face(reference_landmarks):
    """The face of `sample_image`, from landmarks that no model under test produced."""
    return Face(reference_landmarks, compute_bounding_box(reference_landmarks))
