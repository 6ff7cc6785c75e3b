"""The in-process peers, each through its public call. docs/benchmarks.md lists their sources."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.performance.timing import Workload
from benchmarks.performance.workloads import load_box_inputs, load_input
from facealign_sdk.geometry import FloatArray, ImageArray, Similarity, compute_box_center, warp_crop
from facealign_sdk.model.session import SessionFactory

DLIB_MODEL = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")  # Debian's libdlib-data
_PFLD_CROP_SIZE = 112
_PFLD_BOX_SCALE = 1.2


def build_dlib_workloads(model_path: Path, input_directory: Path) -> dict[str, Workload]:
    """`repeated_face` is dlib's best case, since the same tree nodes stay in the cache."""
    import dlib

    predictor = dlib.shape_predictor(str(model_path))
    detector = dlib.get_frontal_face_detector()
    pairs = [
        (image, dlib.rectangle(*map(round, box))) for image, box in load_box_inputs(input_directory)
    ]
    return {
        "given_box": Workload(lambda pair: predictor(*pair), pairs),
        "repeated_face": Workload(lambda pair: predictor(*pair), pairs[:1] * len(pairs)),
        "frame": Workload(
            lambda image: [predictor(image, box) for box in detector(image)],
            [image for image, _ in pairs],
        ),
    }


def build_pfld_workloads(model_path: Path, input_directory: Path) -> dict[str, Workload]:
    session = SessionFactory().create_session(str(model_path))
    input_name = session.get_inputs()[0].name

    def predict_landmarks(image: ImageArray, box: list[float]) -> FloatArray:
        side_length = _PFLD_BOX_SCALE * max(box[2] - box[0], box[3] - box[1])
        corner = compute_box_center(box) - side_length * (0.5 + 0.5j)
        image_from_crop = Similarity(side_length / _PFLD_CROP_SIZE, corner)
        crop = warp_crop(image, image_from_crop, _PFLD_CROP_SIZE, 0)
        outputs = session.run(None, {input_name: cv2.dnn.blobFromImage(crop, 1 / 255)})
        return image_from_crop.apply(outputs[-1].reshape(-1, 2) * _PFLD_CROP_SIZE)

    pairs = load_box_inputs(input_directory)
    return {"given_box": Workload(lambda pair: predict_landmarks(*pair), pairs)}


def build_yunet_workloads(model_path: Path, input_directory: Path) -> dict[str, Workload]:
    images = list(np.ascontiguousarray(load_input(input_directory, "frames")[..., ::-1]))
    detector = cv2.FaceDetectorYN.create(str(model_path), "", images[0].shape[1::-1])
    return {"frame": Workload(detector.detect, images)}


PEERS = {"dlib": build_dlib_workloads, "pfld": build_pfld_workloads, "yunet": build_yunet_workloads}
