"""The images that every side is timed on. None depends on a model under test."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.datasets import load_portraits
from benchmarks.scenes import (
    PHOTO_12MP,
    Scene,
    add_sensor_noise,
    load_sample_scene,
    render_face_grid,
    render_scene,
)
from facealign_sdk.geometry import ImageArray, flip_landmarks
from facealign_sdk.io.images import load_image
from facealign_sdk.markup import IBUG68
from training.datasets import readers

FRAME_COUNT = 40
FACE_SIZE = 160
_DARK_GAIN = 0.15
_DARK_NOISE_SIGMA = 8


def render_frames(data_root: Path | None = None) -> list[Scene]:
    """Render 40 different 640x480 frames, each with one 160 px face at a random position and roll.

    With `data_root`, they show 40 faces of 300-W on 40 photos without people. Otherwise they show
    the sample portrait and its mirror image.
    """
    rng = np.random.default_rng(0)
    if data_root:
        sources = load_portraits(data_root, FRAME_COUNT)
        negatives = list(readers.read_no_faces(data_root, "test"))[:FRAME_COUNT]
        backgrounds = [load_image(annotation.path) for annotation in negatives]
    else:
        image, points = load_sample_scene()
        flipped_points = flip_landmarks(points, IBUG68.mirror, image.shape[1])
        sources = [Scene(image, points), Scene(image[:, ::-1].copy(), flipped_points)]
        backgrounds = [image[200:]]
    return [
        render_scene(
            sources[index % len(sources)],
            FACE_SIZE,
            center=complex(rng.uniform(220, 420), rng.uniform(190, 290)),
            roll=rng.uniform(-10, 10),
            background=backgrounds[index % len(backgrounds)],
        )
        for index in range(FRAME_COUNT)
    ]


def render_clip() -> list[Scene]:
    """Render a loop of 40 frames in which one 160 px face moves on a circle, by 3 px a frame."""
    source = load_sample_scene()
    offsets = 20 * np.exp(2j * np.pi * np.arange(FRAME_COUNT) / FRAME_COUNT)
    return [
        render_scene(source, FACE_SIZE, center=320 + 230j + offset) for offset in offsets.tolist()
    ]


def _simulate_low_light(image: ImageArray, rng: np.random.Generator) -> ImageArray:
    """Underexpose `image`, with noise that is spatially correlated, as after demosaicing."""
    noisy_image = add_sensor_noise(
        (image * _DARK_GAIN).round().astype(np.uint8), 2 * _DARK_NOISE_SIGMA, rng
    )
    return np.asarray(cv2.GaussianBlur(noisy_image, (0, 0), 0.6))


def save_inputs(directory: Path, data_root: Path | None = None) -> None:
    """Write each input as `NAME.npy`, with images stacked as (B, H, W, 3) and boxes as (B, 4)."""
    rng = np.random.default_rng(0)
    source = load_sample_scene()
    frames = render_frames(data_root)
    photo = render_scene(source, 1200, PHOTO_12MP, background=source.image[200:])
    clean_photos = [
        np.asarray(cv2.resize(frame.image, (1600, 1200)), np.uint8) for frame in frames[:5]
    ]
    arrays = {
        "frames": [frame.image for frame in frames],
        "frame_boxes": [frame.box for frame in frames],
        "clip": [frame.image for frame in render_clip()],
        "12mp": [photo.image],
        "12mp_boxes": [photo.box],
        "clean_photo": clean_photos,
        "dark_photo": [_simulate_low_light(image, rng) for image in clean_photos],
    }
    for face_count in (1, 20, 200):
        arrays[f"crowd_{face_count}"] = [render_face_grid(frames, face_count)[0]]
    for name, array in arrays.items():
        np.save(directory / f"{name}.npy", np.array(array))
