"""`python -m benchmarks.performance.mediapipe_worker INPUT_DIRECTORY`: time MediaPipe Face Mesh.

It runs on MediaPipe's Python 3.11, which cannot import the SDK.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh

from benchmarks.performance.timing import Workload, serve_rounds


def build_workload(name: str) -> Workload:
    is_static = name == "frame"
    mesh = FaceMesh(static_image_mode=is_static, max_num_faces=1)
    images = np.load(Path(sys.argv[1], "frames.npy" if is_static else "clip.npy"))
    statistic = statistics.mean if name == "tracked_frame_mean" else statistics.median
    return Workload(lambda image: mesh.process(image).multi_face_landmarks, list(images), statistic)


if __name__ == "__main__":
    serve_rounds(build_workload)
