import numpy as np
import pytest

from training.checkpoint import Checkpoint
from training.datasets.labels import DataError


def test_load_names_damaged_file(tmp_path):
    (path := tmp_path / "lam.safetensors").write_bytes(np.arange(100).tobytes())
    with pytest.raises(DataError, match=r"lam\.safetensors"):
        Checkpoint.load(path)
