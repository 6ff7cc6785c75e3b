"""Suites that score masked faces, and faces that overlap."""

import math
from pathlib import Path

import cv2
import numpy as np

from benchmarks import metrics
from benchmarks.datasets import load_300w_scenes, load_portraits
from benchmarks.scenes import BACKGROUND_LEVEL, Scene, paste_head, render_scene
from benchmarks.suites.hard_cases import is_detected
from benchmarks.suites.results import Metric, Metrics, make_failure_rate, make_success_rate
from facealign_sdk import Aligner
from facealign_sdk.geometry import ImageArray, compute_box_center
from facealign_sdk.io.images import load_image
from facealign_sdk.model.loader import Model
from training.datasets.labels import DataError, is_held_out

_MASK_OUTLINE = [*range(1, 16), 28]  # the jaw and the bridge of the nose
_MASK_COLORS = {"black": (0, 0, 0), "white": (240, 240, 240), "blue": (140, 190, 225)}
_SMALL_FACE_OFFSET = 55 + 65j  # pixels from the center of the large face


def _is_crop_detected(aligner: Aligner, crop: ImageArray, margin: float) -> bool:
    """Return whether a result covers the center of a tight `crop`, with 40% of its size or more."""
    height, width = crop.shape[:2]
    crop_size = math.sqrt(width * height)
    padding = round(margin * crop_size)
    image = np.pad(crop, ((padding,) * 2, (padding,) * 2, (0, 0)), constant_values=BACKGROUND_LEVEL)
    center = complex(width / 2 + padding, height / 2 + padding)
    return any(
        face.size > 0.4 * crop_size and metrics.contains_point(face.box, center)
        for face in aligner.detect(image)
    )


def evaluate_real_masks(model: Model, data_root: Path) -> Metrics:
    """Score recall on the held-out crops of masked faces: unchanged, and with a gray margin."""
    aligner = Aligner(model)
    directory = data_root / "masked"
    crops = [load_image(path) for path in sorted(directory.glob("0_0_*")) if is_held_out(path.stem)]
    if not crops:
        raise DataError(f"{directory} has no held-out image named 0_0_*")
    return {"faces": Metric(len(crops))} | {
        name: make_success_rate(_is_crop_detected(aligner, crop, margin) for crop in crops)
        for name, margin in (("found", 0), ("found_with_margin", 0.5))
    }


def paint_mask(scene: Scene, color: tuple[int, int, int]) -> Scene:
    outline = scene.points[_MASK_OUTLINE].round().astype(np.int32)
    return Scene(np.asarray(cv2.fillPoly(scene.image.copy(), [outline], color)), scene.points)


def evaluate_painted_masks(model: Model, data_root: Path) -> Metrics:
    """Score recall of every third 300-W test face at 160 px, with a uniform polygon as a mask."""
    aligner = Aligner(model)
    scenes = [render_scene(source, 160) for source in load_300w_scenes(data_root, 3)]
    return {
        name: make_success_rate(is_detected(aligner, paint_mask(scene, color)) for scene in scenes)
        for name, color in _MASK_COLORS.items()
    }


def _has_second_face(aligner: Aligner, scene: Scene) -> bool:
    """Return whether two results, or one that is wrong, are centered in the labeled face."""
    faces = aligner.detect(scene.image)
    match = metrics.match_face(faces, scene.points)
    return any(
        face is not match and metrics.contains_point(scene.box, compute_box_center(face.box))
        for face in faces
    )


def evaluate_overlap(model: Model, data_root: Path) -> Metrics:
    """Score a 70 px face in front of a 160 px one, and false faces within single large faces."""
    aligner = Aligner(model)
    portraits = load_portraits(data_root, 200)
    outcomes = []
    for large_source, small_source in zip(portraits[::2], portraits[1::2], strict=False):
        large = render_scene(large_source, 160)
        center = compute_box_center(large.box) + _SMALL_FACE_OFFSET
        small = paste_head(large.image, small_source, 70, center)
        faces = aligner.detect(small.image)
        outcomes.append([bool(metrics.match_face(faces, scene.points)) for scene in (small, large)])
    small_outcomes, large_outcomes = np.transpose(outcomes)
    sources = load_300w_scenes(data_root, 2)
    return {
        "small_found": make_success_rate(small_outcomes),
        "large_found": make_success_rate(large_outcomes),
        "second_face": {
            f"{face_size}_px": make_failure_rate(
                _has_second_face(aligner, render_scene(source, face_size)) for source in sources
            )
            for face_size in (160, 400)
        },
    }
