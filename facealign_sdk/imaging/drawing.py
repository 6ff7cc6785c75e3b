"""Draws faces on a copy of their image."""

import math
from collections.abc import Iterable
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.face import Face, validate_faces
from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.imaging.raster import FRACTION_BITS, to_fixed_point
from facealign_sdk.io.images import ImageSource, read_image
from facealign_sdk.markup import EYE_REGIONS, Markup

type Color = tuple[int, int, int]

# Red and blue are equal in each color, so that RGB and BGR images look the same.
_WHITE = (255, 255, 255)
_GRAY = (200, 200, 200)
_GREEN = (0, 255, 0)
_MAGENTA = (255, 0, 255)
_AXIS_COLORS = (_MAGENTA, _GREEN, _WHITE)
_AXIS_TIPS = np.array(((0.4, 0, 0, 1), (0, 0.4, 0, 1), (0, 0, -0.8, 1)), np.float32)

_MIN_DETAILED_FACE_SIZE = 48  # pixels; lines would cover a smaller face
_MIN_WIREFRAME_FACE_SIZE = 200  # pixels; its edges would hide the features of a smaller face
_MIN_IRIS_OPENNESS = 0.25
# In face sizes.
_POINT_RADIUS = 1 / 90
_MESH_POINT_RADIUS = 1 / 250
_IRIS_RADIUS = 0.035
_GAZE_LENGTH = 0.6
_GAUGE_WIDTH = 0.25


def draw(
    image: ImageSource,
    faces: Iterable[Face] | Face,
    *,
    axes: bool = False,
    gaze: bool = False,
    openness: bool = False,
) -> ImageArray:
    """Return a new (H, W, 3) uint8 image with the landmarks and the irises of open eyes.

    Args:
        image: The image that the faces were found in.
        faces: Their visible landmarks are green, and hidden ones magenta. A large mesh also
            gets the edges of its triangles.
        axes: Add each pose: magenta to the subject's left, green down, white ahead.
        gaze: Add a green line from each open eye, in the direction of `Face.gaze`.
        openness: Add three gauges below each face: the right eye, the mouth and the left eye.
    """
    annotated_image = read_image(image)
    for face in validate_faces(faces):
        thickness = max(1, min(round(face.size / 250), 100))
        _draw_landmarks(annotated_image, face, thickness)
        if face.size >= _MIN_DETAILED_FACE_SIZE:
            for iris in _select_open_irises(face):
                _draw_circle(annotated_image, iris, _IRIS_RADIUS * face.size, _WHITE, thickness)
        if axes:
            _draw_axes(annotated_image, face, 2 * thickness)
        if gaze:
            _draw_gaze(annotated_image, face, 2 * thickness)
        if openness:
            _draw_openness(annotated_image, face, 3 * thickness)
        if face.track_id is not None:
            x, y = (round(value) for value in face.box[:2].tolist())
            font = cv2.FONT_HERSHEY_SIMPLEX, max(face.size / 200, 0.4)
            text = str(face.track_id)
            cv2.putText(annotated_image, text, (x, y - 4), *font, _GREEN, thickness, cv2.LINE_AA)
    return annotated_image


def _draw_landmarks(image: ImageArray, face: Face, thickness: int) -> None:
    points = to_fixed_point(face.landmarks)
    is_mesh = bool(face.markup.triangles)
    if is_mesh and face.size >= _MIN_WIREFRAME_FACE_SIZE:
        edges = list(points[_list_edges(face.markup)])
        cv2.polylines(image, edges, False, _GRAY, 1, cv2.LINE_AA, FRACTION_BITS)
    if face.size >= _MIN_DETAILED_FACE_SIZE:
        curves = [points[list(curve)] for curve in face.markup.curves]
        cv2.polylines(image, curves, False, _WHITE, thickness, cv2.LINE_AA, FRACTION_BITS)
    relative_radius = _MESH_POINT_RADIUS if is_mesh else _POINT_RADIUS
    radius = round(max(relative_radius * face.size, 0.5) * (1 << FRACTION_BITS))
    for index, point in enumerate(points.tolist()):
        color = _GREEN if face.visible is None or face.visible[index] else _MAGENTA
        cv2.circle(image, point, radius, color, cv2.FILLED, cv2.LINE_AA, FRACTION_BITS)


@lru_cache(4)
def _list_edges(markup: Markup) -> NDArray[np.intp]:
    """Return the (E, 2) landmark indices of the triangles' edges, each edge once."""
    corners = np.array(markup.triangles)
    edges = np.stack((corners, np.roll(corners, 1, 1)), 2).reshape(-1, 2)
    return np.unique(np.sort(edges), axis=0)


def _select_open_irises(face: Face) -> list[FloatArray]:
    """Return the (2,) iris centers of the eyes that are open and mostly visible."""
    if face.irises is None or (eye_openness := face.eye_openness) is None:
        return []
    return [
        iris
        for iris, openness, name in zip(face.irises, eye_openness, EYE_REGIONS, strict=True)
        if openness >= _MIN_IRIS_OPENNESS
        and (face.visible is None or face.visible[list(face.markup.regions[name])].mean() > 0.5)
    ]


def _draw_axes(image: ImageArray, face: Face, thickness: int) -> None:
    if face.pose is not None:
        projection = face.pose.matrix[:2]
        for tip, color in zip(_AXIS_TIPS @ projection.T, _AXIS_COLORS, strict=True):
            _draw_line(image, projection[:, 3], tip, color, thickness)


def _draw_gaze(image: ImageArray, face: Face, thickness: int) -> None:
    if (gaze := face.gaze) is not None:
        yaw = math.radians(gaze.yaw)
        pitch = math.radians(gaze.pitch)
        direction = -np.array((math.sin(yaw), math.cos(yaw) * math.sin(pitch)), np.float32)
        for iris in _select_open_irises(face):
            _draw_line(image, iris, iris + _GAZE_LENGTH * face.size * direction, _GREEN, thickness)


def _draw_openness(image: ImageArray, face: Face, thickness: int) -> None:
    eye_openness = face.eye_openness
    right, left = (None, None) if eye_openness is None else eye_openness.tolist()
    x1, _, x2, y2 = face.box.tolist()
    width = _GAUGE_WIDTH * face.size
    for position, value in ((-1.7, right), (-0.5, face.mouth_openness), (0.7, left)):
        if value is not None:
            start = np.array(((x1 + x2) / 2 + position * width, y2 + width / 2), np.float32)
            span = np.array((width, 0), np.float32)
            _draw_line(image, start, start + span, _WHITE, thickness)
            _draw_line(image, start, start + min(value, 1) * span, _GREEN, thickness)


def _draw_line(
    image: ImageArray, start: FloatArray, end: FloatArray, color: Color, thickness: int
) -> None:
    first, last = to_fixed_point(np.array((start, end))).tolist()
    cv2.line(image, first, last, color, thickness, cv2.LINE_AA, FRACTION_BITS)


def _draw_circle(
    image: ImageArray, center: FloatArray, radius: float, color: Color, thickness: int
) -> None:
    *fixed_center, fixed_radius = to_fixed_point(np.array((*center, radius))).tolist()
    cv2.circle(image, fixed_center, fixed_radius, color, thickness, cv2.LINE_AA, FRACTION_BITS)
