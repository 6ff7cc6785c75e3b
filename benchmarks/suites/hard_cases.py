"""Suites that score recall of 300-W's test faces at difficult sizes, positions and lighting."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from benchmarks import metrics
from benchmarks.datasets import load_300w_scenes, load_portraits, load_scene
from benchmarks.scenes import PHOTO_12MP, VGA, Scene, render_face_grid, render_scene
from benchmarks.suites.results import Metric, Metrics, make_success_rate
from facealign_sdk import Aligner
from facealign_sdk.geometry import ImageArray, compute_box_center, compute_box_size
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.loader import Model
from training.datasets import readers

_EDGE_CENTERS = (40 + 240j, 600 + 240j, 320 + 40j, 320 + 440j)
_LOW_KEY_BACKGROUND = np.full((1, 1, 3), 8, np.uint8)
_LOW_KEY_GAMMA = 1.5
_SHADOW_GAIN = 0.15
_SHADOW_EDGE_WIDTH = 0.06  # face sizes
_PANORAMAS = {"70_px_in_8000x1000": (70, 8000, 1000), "110_px_in_12000x1500": (110, 12000, 1500)}
_FACES_PER_PANORAMA = 10
_AVATAR_FACE_SIZE = 20


def is_detected(aligner: Aligner, scene: Scene) -> bool:
    return metrics.match_face(aligner.detect(scene.image), scene.points) is not None


def _score_cases(
    aligner: Aligner,
    sources: list[Scene],
    background: ImageArray | None,
    *,
    step_12mp: int,
    tolerated_count: int,
) -> dict[str, Metric]:
    render = partial(render_scene, background=background)
    cases: dict[str, Callable[[Scene, int], Scene]] = {
        "28_px": lambda source, index: render(
            source, 28, center=200 + 150j + index * (0.7 + 0.45j)
        ),
        "fills_frame": lambda source, _: render(source, 430),
        "quarter_outside": lambda source, index: render(
            source, 160, center=_EDGE_CENTERS[index % 4]
        ),
        "roll_45": lambda source, index: render(source, 160, roll=45 * (-1) ** index),
        "60_px_in_12_mp": lambda source, _: render(source, 60, PHOTO_12MP),
        "2200_px_in_12_mp": lambda source, _: render(source, 2200, PHOTO_12MP),
    }
    results = {}
    for name, render_case in cases.items():
        subset = sources[::step_12mp] if name.endswith("12_mp") else sources
        scenes = (render_case(source, index) for index, source in enumerate(subset))
        outcomes = (is_detected(aligner, scene) for scene in scenes)
        results[name] = make_success_rate(outcomes, tolerated_count)
    image, landmarks = render_face_grid(sources, 200)
    faces = aligner.detect(image)
    results["once_in_a_crowd"] = make_success_rate(
        sum(metrics.match_face([face], points) is not None for face in faces) == 1
        for points in landmarks
    )
    return results


def evaluate_hard_cases(model: Model, data_root: Path) -> Metrics:
    """Score every third face of 300-W's test set in each case (every ninth in 12 MP)."""
    return _score_cases(
        Aligner(model), load_300w_scenes(data_root, 3), None, step_12mp=3, tolerated_count=0
    )


def apply_side_light(scene: Scene, direction: int) -> Scene:
    """Darken `scene`, with a hard shadow on its left half (`direction` 1) or right half (-1)."""
    offsets = np.arange(scene.image.shape[1]) - compute_box_center(scene.box).real
    illumination = expit(direction * offsets / (_SHADOW_EDGE_WIDTH * compute_box_size(scene.box)))
    gain = _SHADOW_GAIN + (1 - _SHADOW_GAIN) * illumination
    image = 255 * (scene.image / 255) ** _LOW_KEY_GAMMA * gain[:, None]
    return Scene(image.round().astype(np.uint8), scene.points)


def _paint_hair(scene: Scene, eye: str) -> Scene:
    """Cover `eye` with a dark ellipse that slants from the forehead to the cheek."""
    face_size = compute_box_size(scene.box)
    x, y = scene.points[list(IBUG68.regions[eye])].mean(0).tolist()
    angle = 25 if eye == "right_eye" else -25
    ellipse = ((x, y - 0.1 * face_size), (0.45 * face_size, 1.1 * face_size), angle)
    image = cv2.ellipse(scene.image.copy(), ellipse, (45, 32, 25), cv2.FILLED)
    return Scene(np.asarray(image), scene.points)


def evaluate_low_key(model: Model, data_root: Path) -> Metrics:
    """Score the hard cases under hard side light, on a black background (26 faces in 12 MP).

    `upright` is a centered 160 px face; in `hair_over_eye`, its shadowed eye is also covered.
    """
    aligner = Aligner(model)
    sources = []
    occluded_sources = []
    for index, scene in enumerate(load_300w_scenes(data_root, 3)):
        # The side changes every 8 faces, so that it is independent of each case's edge and roll.
        direction, eye = ((1, "right_eye"), (-1, "left_eye"))[index // 8 % 2]
        sources.append(apply_side_light(scene, direction))
        occluded_sources.append(apply_side_light(_paint_hair(scene, eye), direction))
    results = {
        name: make_success_rate(
            is_detected(aligner, render_scene(source, 160, background=_LOW_KEY_BACKGROUND))
            for source in scenes
        )
        for name, scenes in (("upright", sources), ("hair_over_eye", occluded_sources))
    }
    return results | _score_cases(
        aligner, sources, _LOW_KEY_BACKGROUND, step_12mp=9, tolerated_count=1
    )


def evaluate_image_sizes(model: Model, data_root: Path) -> Metrics:
    """Score 50 faces in panoramas, and 200 faces of 20 px in 32x32 avatars."""
    aligner = Aligner(model)
    sources = load_portraits(data_root, 200)
    results = {}
    for name, (face_size, width, height) in _PANORAMAS.items():
        tile_width = width // _FACES_PER_PANORAMA
        outcomes = []
        for start in range(0, len(sources), 4 * _FACES_PER_PANORAMA):
            tiles = [
                render_scene(source, face_size, (tile_width, height))
                for source in sources[start : start + _FACES_PER_PANORAMA]
            ]
            faces = aligner.detect(np.hstack([tile.image for tile in tiles]))
            for index, tile in enumerate(tiles):
                labels = tile.points + np.array((index * tile_width, 0), np.float32)
                outcomes.append(metrics.match_face(faces, labels) is not None)
        results[name] = make_success_rate(outcomes)
    avatars = (render_scene(source, _AVATAR_FACE_SIZE, (32, 32)) for source in sources)
    results["32_px_avatar"] = make_success_rate(is_detected(aligner, scene) for scene in avatars)
    return results


def _detect_at_positions(
    aligner: Aligner, source: Scene, position_count: int, rng: np.random.Generator
) -> Iterable[bool]:
    face_size = 160
    margin = 0.6 * face_size
    for x, y in rng.uniform(margin, np.subtract(VGA, margin), (position_count, 2)).tolist():
        yield is_detected(aligner, render_scene(source, face_size, center=complex(x, y)))


def evaluate_positions(model: Model, data_root: Path) -> Metrics:
    """Score 160 px faces at random positions in a 640x480 frame.

    `found` covers 20 positions of every seventh face that is detected at any of them.
    `image_106` covers 80 positions of an IBUG face with one eye behind hair.
    """
    aligner = Aligner(model)
    rng = np.random.default_rng(0)
    outcomes = np.array(
        [
            list(_detect_at_positions(aligner, source, 20, rng))
            for source in load_300w_scenes(data_root, 7)
        ]
    )
    annotations = readers.read_300w(data_root, "challenging")
    source = load_scene(next(face for face in annotations if face.path.stem == "image_106"))
    return {
        "found": make_success_rate(outcomes[outcomes.any(1)].flat),
        "image_106": make_success_rate(_detect_at_positions(aligner, source, 80, rng)),
    }
