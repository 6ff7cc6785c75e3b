"""Runs `script.txt` on the app graph. It needs only NumPy and ONNX Runtime."""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

MODELS_DIRECTORY = Path(__file__).parents[3] / "packages/web/models"
OUTPUT_NAMES = {"box": "boxes", "score": "scores", "matrix": "pose_matrix", "track_id": "track_ids"}
FIELDS = (
    *OUTPUT_NAMES,
    *("landmarks", "confidence", "visible", "pose", "depth", "irises", "gaze"),
    *("eye_openness", "mouth_openness"),
)


@cache
def load_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    path = model if model.endswith(".onnx") else MODELS_DIRECTORY / f"{model}.onnx"
    return onnxruntime.InferenceSession(path, options)


def run_graph(session, inputs):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def read_frame(name, *numbers):
    width, height, channels, row_stride, rotation = map(int, numbers)
    strides = row_stride, channels, 1
    image = np.ndarray((height, width, channels), np.uint8, Path(name).read_bytes(), 0, strides)
    return {"image": image.copy(), "rotation": np.array(rotation)}


def parse_scalar(word, dtype):
    return np.array(0 if word == "-" else float(word), dtype)


def print_faces(outputs, *, is_tracked):
    faces = []
    for index, score in enumerate(outputs["scores"]):
        columns = {field: outputs.get(OUTPUT_NAMES.get(field, field)) for field in FIELDS}
        columns |= {} if is_tracked else {"track_id": None}
        columns |= {"score": None} if math.isnan(score) else {}
        faces.append(
            {
                field: None if column is None else column[index].tolist()
                for field, column in columns.items()
            }
        )
    print(json.dumps(faces))


def main():
    for command, *words in map(str.split, Path("script.txt").read_text().splitlines()):
        if command == "aligner":
            session = load_session(words[0])
            defaults = {
                "min_score": parse_scalar(words[1], np.float32),
                "min_face_size": parse_scalar(words[2], np.float32),
                "max_faces": parse_scalar(words[3], np.int64),
                "any_rotation": parse_scalar(words[4], np.int64),
                "input_boxes": np.zeros((0, 4), np.float32),
                "state": np.zeros(1, np.float32),
                "elapsed_seconds": np.zeros((), np.float32),
                "smooth": np.array(0),
            }
        elif command == "detect":
            boxes = {"input_boxes": np.array(words[6:], np.float32).reshape(-1, 4)}
            outputs = run_graph(session, defaults | read_frame(*words[:6]) | boxes)
            print_faces(outputs, is_tracked=False)
        elif command == "tracker":
            tracking = {"smooth": np.array(int(words[0])), "state": defaults["state"]}
            timestamp = math.nan
        elif command == "reset":
            tracking["state"] = tracking["state"][:1]
            timestamp = math.nan
        else:
            now = timestamp + 1 / 30 if words[6] == "-" else float(words[6])
            tracking["elapsed_seconds"] = np.array(now - timestamp, np.float32)
            outputs = run_graph(session, defaults | read_frame(*words[:6]) | tracking)
            tracking["state"] = outputs["next_state"]
            timestamp = now
            print_faces(outputs, is_tracked=True)


if __name__ == "__main__":
    main()
