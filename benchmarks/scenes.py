"""Synthetic images that show a labeled face at a known size, position and roll."""

import cmath
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from skimage import data

from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    Similarity,
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
)

VGA = (640, 480)
PHOTO_12MP = (4000, 3000)
BACKGROUND_LEVEL = 118
_SAMPLE_LANDMARKS_PATH = Path(__file__).parents[1] / "tests/data/astronaut-landmarks.json"


class Scene(NamedTuple):
    image: ImageArray
    """(H, W, 3) RGB."""
    points: FloatArray
    """(N, 2) landmarks in pixels of `image`."""

    @property
    def box(self) -> list[float]:
        return [float(value) for value in compute_bounding_box(self.points)]


def render_scene(
    source: Scene,
    face_size: float,
    frame_size: tuple[int, int] = VGA,
    *,
    center: complex | None = None,
    roll: float = 0,
    background: ImageArray | None = None,
) -> Scene:
    """Warp `source` into a new frame.

    Args:
        source: The image and landmarks of one face.
        face_size: The size of the face before `roll`, in pixels.
        frame_size: (width, height) in pixels.
        center: The center of the face as x + iy; None is the center of the frame.
        roll: Degrees clockwise.
        background: Resized to `frame_size`; None is uniform gray.
    """
    factor = cmath.rect(face_size / compute_box_size(source.box), math.radians(roll))
    center = complex(*frame_size) / 2 if center is None else center
    frame_from_source = Similarity(factor, center - factor * compute_box_center(source.box))
    image = source.image
    if abs(factor) < 0.7:  # anti-aliasing
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), 0.4 / abs(factor)))
    canvas = (
        np.full((*frame_size[::-1], 3), BACKGROUND_LEVEL, np.uint8)
        if background is None
        else np.asarray(cv2.resize(background, frame_size))
    )
    matrix = frame_from_source.to_matrix()
    cv2.warpAffine(image, matrix, frame_size, canvas, borderMode=cv2.BORDER_TRANSPARENT)
    return Scene(np.asarray(canvas), frame_from_source.apply(source.points))


def paste_head(image: ImageArray, source: Scene, face_size: float, center: complex) -> Scene:
    """Return a copy of `image` with an elliptical cutout of the head in `source` at `center`."""
    scene = render_scene(source, face_size, image.shape[1::-1], center=center, background=image)
    mask = np.zeros(image.shape[:2], np.uint8)
    ellipse_center = (center.real, center.imag - 0.15 * face_size)  # includes the forehead
    cv2.ellipse(mask, (ellipse_center, (1.2 * face_size, 1.5 * face_size), 0), 1, cv2.FILLED)
    return Scene(np.asarray(cv2.copyTo(scene.image, mask, image.copy())), scene.points)


def add_sensor_noise(image: ImageArray, sigma: float, rng: np.random.Generator) -> ImageArray:
    """Add Gaussian noise with a standard deviation of `sigma` levels."""
    noise = sigma * rng.standard_normal(image.shape, np.float32)
    return np.asarray((image + noise).round().clip(0, 255), np.uint8)


def render_face_grid(
    sources: Sequence[Scene], face_count: int, face_size: int = 48
) -> tuple[ImageArray, list[FloatArray]]:
    """Return an image with `face_count` faces on a grid, and the landmarks of each."""
    tile_size = round(1.6 * face_size)
    column_count = math.ceil(math.sqrt(face_count))
    row_count = math.ceil(face_count / column_count)
    image = np.full(
        (row_count * tile_size, column_count * tile_size, 3), BACKGROUND_LEVEL, np.uint8
    )
    landmarks = []
    for index in range(face_count):
        y, x = (tile_size * cell for cell in divmod(index, column_count))
        tile = render_scene(sources[index % len(sources)], face_size, (tile_size, tile_size))
        image[y : y + tile_size, x : x + tile_size] = tile.image
        landmarks.append(tile.points + np.array((x, y), np.float32))
    return image, landmarks


def load_sample_scene() -> Scene:
    """Load a public-domain portrait that needs no data set, with landmarks from dlib."""
    image = data.astronaut()  # type: ignore[no-untyped-call]
    return Scene(image, np.array(json.loads(_SAMPLE_LANDMARKS_PATH.read_bytes()), np.float32))
