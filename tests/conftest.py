import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from skimage import data

from facealign_sdk import Aligner

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def aligner():
    return Aligner()


@pytest.fixture(scope="session")
def sample_image():
    """The top of the astronaut's portrait: 400 wide, 300 high, one face."""
    pixels = np.ascontiguousarray(data.astronaut()[:300, :400])
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def reference_landmarks():
    """(68, 2) landmarks of `sample_image` from dlib, independent of the models under test."""
    path = Path(__file__).parent / "data/astronaut-landmarks.json"
    return np.array(json.loads(path.read_bytes()), np.float32)


@pytest.fixture(scope="session")
def face(aligner, sample_image, reference_landmarks):
    """The default model's result, for tests that compare two code paths."""
    (found,) = aligner.detect(sample_image)
    assert np.linalg.norm(found.landmarks - reference_landmarks, axis=1).mean() < 3
    return found


@pytest.fixture
def sample_image_path(sample_image, tmp_path):
    path = tmp_path / "photo.png"
    Image.fromarray(sample_image).save(path)
    return path


@pytest.fixture(scope="session")
def mobile_export_directory(tmp_path_factory):
    """The directory that `python -m export --target mobile` writes."""
    from export.mobile.files import export_mobile

    export_mobile(Path("default"), directory := tmp_path_factory.mktemp("mobile"))
    return directory
