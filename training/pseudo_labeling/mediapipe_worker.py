"""Runs under the Python that has MediaPipe 0.10.21, so it imports nothing of this project.

A request on standard input is a line `HEIGHT WIDTH`, then the bytes of an RGB image. The response
is one JSON line: MediaPipe's normalized x, y and z of each point, or no point without a face.
"""

import json
import sys

import mediapipe
import numpy as np


def main() -> None:
    model = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True, refine_landmarks=True)
    while header := sys.stdin.buffer.readline():
        height, width = map(int, header.split())
        data = sys.stdin.buffer.read(3 * height * width)
        result = model.process(np.frombuffer(data, np.uint8).reshape(height, width, 3))
        faces = result.multi_face_landmarks
        points = [(point.x, point.y, point.z) for point in faces[0].landmark] if faces else []
        print(json.dumps(points), flush=True)


if __name__ == "__main__":
    main()
