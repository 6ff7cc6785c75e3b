"""Suites that score recall and false positives on real photos."""

from collections import defaultdict
from pathlib import Path

from benchmarks import metrics
from benchmarks.suites.results import Metrics, make_failure_rate, make_success_rate
from facealign_sdk import Aligner
from facealign_sdk.geometry import compute_box_center
from facealign_sdk.model.loader import Model
from training.datasets import readers

_FDDB_WIDTHS = {"32_to_48": (32, 48), "48_to_96": (48, 96), "over_96": (96, 1e9), "all": (32, 1e9)}
_FAIRFACE_SIDE_LENGTH = 224


def evaluate_fddb(model: Model, data_root: Path) -> Metrics:
    """Score recall by face width, and the percentage of photos without people that get a face."""
    aligner = Aligner(model)
    outcomes = []
    for path, ellipses in readers.read_fddb(data_root):
        faces = aligner.detect(path)
        outcomes += [
            (2 * ellipse[1], any(metrics.matches_ellipse(face, ellipse) for face in faces))
            for ellipse in ellipses
        ]
    recall = {
        name: make_success_rate(is_hit for width, is_hit in outcomes if minimum <= width < maximum)
        for name, (minimum, maximum) in _FDDB_WIDTHS.items()
    }
    negatives = readers.read_no_faces(data_root, "test")
    return {
        "recall": recall,
        "false_photos": make_failure_rate(bool(aligner.detect(image.path)) for image in negatives),
    }


def evaluate_monkeys(model: Model, data_root: Path) -> Metrics:
    """Score the percentage of photos of monkeys that get a face."""
    aligner = Aligner(model)
    paths = readers.list_images(data_root / "monkeys/test").values()
    return {"false_photos": make_failure_rate(bool(aligner.detect(path)) for path in paths)}


def evaluate_fairness(model: Model, data_root: Path) -> Metrics:
    """Score recall by FairFace's groups: a large result's center must be near the crop's.

    The jaw of a close profile extends past the crop and shifts that center, so `covering` also
    counts a large result whose box contains the crop's center.
    """
    aligner = Aligner(model)
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    half_side = _FAIRFACE_SIDE_LENGTH / 2
    center = complex(half_side, half_side)
    for path, groups in readers.read_fairface(data_root, "test"):
        boxes = [face.box for face in aligner.detect(path) if face.size > _FAIRFACE_SIDE_LENGTH / 3]
        is_hit = any(abs(compute_box_center(box) - center) < half_side / 2 for box in boxes)
        is_covered = is_hit or any(metrics.contains_point(box, center) for box in boxes)
        for attribute, group in groups.items():
            outcomes[attribute][group].append(is_hit)
            outcomes[f"covering.{attribute}"][group].append(is_covered)
    return {
        attribute: {group: make_success_rate(hits) for group, hits in sorted(group_hits.items())}
        for attribute, group_hits in outcomes.items()
    }
