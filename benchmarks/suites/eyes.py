"""Suites that score `Face.eye_openness` and `Face.gaze` on model-labelled test faces."""

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.datasets import read_300w_test_set
from benchmarks.metrics import compute_eye_aspect_ratios, compute_labeled_box
from benchmarks.suites.expressions import CLOSED_EYE_GLASSES_INDICES, MIN_OPEN_EYE_RATIO
from benchmarks.suites.results import Metric, Metrics, make_error, make_success_rate
from facealign_sdk import Aligner, EventDetector, Face, Tracker
from facealign_sdk.geometry import flip_landmarks
from facealign_sdk.io.images import load_image
from facealign_sdk.io.video import VideoReader
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.loader import Model
from facealign_sdk.tracking.events import EYE_OPEN_THRESHOLD, EYE_SHUT_THRESHOLD
from training.datasets import readers
from training.datasets.labels import FaceAnnotation

# The real winks among the 48 test faces of 300-W and MERL-RAV whose labelled eyes differ most,
# each with the index of its shut eye.
WINKS = {"3084329562_1": 0, "3211768569_1": 1, "3252000476_1": 0, "image23157": 0, "image05952": 0}
# Indices into 300-W's test set, of which about 200 faces were inspected, by angle and sign.
AVERTED_GAZE_INDICES = {
    ("yaw", 1): (52, 224, 312, 570, 620, 628, 650),
    ("yaw", -1): (2, 116, 292, 308, 598, 616, 622, 630, 638, 682),
    ("pitch", 1): (2, 108, 236, 292, 620, 622, 634, 638),
    ("pitch", -1): (232, 448, 560, 570, 576, 606, 640, 666),
}
EYE_CONTACT_INDICES = (
    *(0, 24, 32, 72, 76, 124, 144, 188, 208, 276, 280),
    *(288, 356, 360, 400, 452, 496, 548, 552, 572, 584, 612),
)


def _align_with_mirror(aligner: Aligner, annotation: FaceAnnotation) -> tuple[Face, Face]:
    """Return the results for the image and for its horizontal flip."""
    image = load_image(annotation.path)
    flipped_points = flip_landmarks(annotation.points, IBUG68.mirror, image.shape[1])
    (face,) = aligner.detect(image, compute_labeled_box(annotation.points)[None])
    (flipped_face,) = aligner.detect(image[:, ::-1], compute_labeled_box(flipped_points)[None])
    return face, flipped_face


def evaluate_eye_openness(model: Model, data_root: Path) -> Metrics:
    """Score `eye_openness` at the event detector's thresholds."""
    aligner = Aligner(model)
    annotations = read_300w_test_set(data_root)
    winks = []
    for annotation in (*annotations, *readers.read_merl_rav(data_root, "test", ("frontal",))):
        if (shut_index := WINKS.get(annotation.path.stem)) is not None:
            face, flipped_face = _align_with_mirror(aligner, annotation)
            pairs = np.array([face.eye_openness, np.flip(np.array(flipped_face.eye_openness))])
            is_shut = pairs[:, shut_index] < EYE_SHUT_THRESHOLD
            winks += list(is_shut & (pairs[:, 1 - shut_index] > EYE_OPEN_THRESHOLD))
    images = map(load_image, readers.read_closed_eyes(data_root, "test"))
    closed_faces = [aligner.detect(image, [(0, 0, *image.shape[1::-1])])[0] for image in images]
    is_shut = np.array([face.eye_openness for face in closed_faces]) < EYE_SHUT_THRESHOLD
    faces = [aligner.detect(item.path, np.array([item.box]))[0] for item in annotations]
    is_open = np.array([face.eye_openness for face in faces]) >= EYE_SHUT_THRESHOLD
    label_ratios = np.array([compute_eye_aspect_ratios(item.points) for item in annotations])
    return {
        "winks": make_success_rate(winks),
        "shut": make_success_rate(is_shut.flat),
        "shut_behind_glasses": make_success_rate(is_shut[CLOSED_EYE_GLASSES_INDICES].flat),
        "open": make_success_rate(is_open[label_ratios > MIN_OPEN_EYE_RATIO]),
    }


def evaluate_gaze(model: Model, data_root: Path) -> Metrics:
    """Score the signs of averted gazes and, in degrees, eye contact and mirror symmetry."""
    aligner = Aligner(model)
    pairs = [_align_with_mirror(aligner, item) for item in read_300w_test_set(data_root)]
    records = [face.to_dict()["gaze"] for pair in pairs for face in pair]
    angles = np.array([(record["yaw"], record["pitch"]) for record in records])
    direct = angles[::2]
    mirrored = angles[1::2] * (-1, 1)
    contact_faces = [pairs[index][0] for index in EYE_CONTACT_INDICES]
    head_angles = [(face.pose.yaw, face.pose.pitch) for face in contact_faces if face.pose]
    return {
        "correct_signs": make_success_rate(
            records[2 * index][name] * sign > 0
            for (name, sign), indices in AVERTED_GAZE_INDICES.items()
            for index in indices
        ),
        "eye_contact": make_error(np.hypot(*direct[list(EYE_CONTACT_INDICES)].T).mean()),
        "eye_contact_head_pose": Metric(float(np.hypot(*np.transpose(head_angles)).mean())),
        "mirror_difference": make_error(np.median(np.hypot(*(direct - mirrored).T))),
    }


def count_clip_events(model: Model, data_root: Path) -> Metrics:
    """Count the events of `talking-face.mp4`, which has blinks but no wink and no yawn."""
    tracker = Tracker(Aligner(model))
    detector = EventDetector()
    events = []
    with VideoReader(data_root / "videos/talking-face.mp4") as reader:
        for image, timestamp in reader:
            events += detector.update(tracker.update(image, timestamp), timestamp)
    counts = Counter(event.kind for event in (*events, *detector.flush()))
    return {kind: Metric(counts[kind]) for kind in ("blink", "eyes_closed", "wink", "yawn")}
