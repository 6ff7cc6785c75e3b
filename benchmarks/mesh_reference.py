"""`python -m benchmarks.mesh_reference --data ROOT --mediapipe PYTHON`

Stores MediaPipe's points for 300-W's test images, which the `mesh` suite compares with.
"""

import argparse
import io
import sys
from pathlib import Path

import numpy as np

from benchmarks.datasets import read_300w_test_set
from benchmarks.suites.mesh import REFERENCE_PATH
from facealign_sdk import FaceAlignError, read_image
from facealign_sdk.io.files import write_atomically
from training.datasets.labels import DataError
from training.pseudo_labeling.mediapipe_client import open_mediapipe


def write_reference(python: Path, data_root: Path) -> None:
    """Store the (478, 3) mesh of each image in which MediaPipe finds a face."""
    paths = []
    meshes = []
    with open_mediapipe(python) as predict_mesh:
        for annotation in read_300w_test_set(data_root):
            if (mesh := predict_mesh(read_image(annotation.path))) is not None:
                paths.append(annotation.path.relative_to(data_root).as_posix())
                meshes.append(mesh)
    buffer = io.BytesIO()
    np.savez(buffer, paths=paths, meshes=meshes)
    write_atomically(data_root / REFERENCE_PATH, buffer.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.mesh_reference", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--mediapipe", type=Path, required=True, help="a Python with MediaPipe")
    options = parser.parse_args()
    try:
        write_reference(options.mediapipe, options.data)
    except (DataError, FaceAlignError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
