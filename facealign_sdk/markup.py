"""Landmark numbering schemes. Only this module and its `mesh_topology` contain an index."""

import json
from dataclasses import dataclass, field
from typing import Any

from facealign_sdk.mesh_topology import MESH_TRIANGLES

type Indices = tuple[int, ...]

EYE_REGIONS = ("right_eye", "left_eye")  # in the order of `Face.irises` and `Face.eye_openness`


@dataclass(frozen=True)
class Markup:
    """A numbering of points. Left and right are the subject's own."""

    mirror: Indices
    """For each point, the point with which it swaps under a horizontal flip."""
    regions: dict[str, Indices] = field(default_factory=dict, hash=False)
    curves: tuple[Indices, ...] = ()
    """Polylines to draw; a closed one repeats its first point."""
    outer_eye_corners: Indices = ()
    five_points: tuple[Indices, ...] = ()
    """The points whose means are the eyes, nose tip and mouth corners, in ArcFace's order."""
    lids: tuple[Indices, ...] = ()
    """(upper, lower) pairs that meet when an eye shuts."""
    lips: tuple[Indices, ...] = ()
    """(upper, lower) pairs that meet when the mouth shuts."""
    steady: Indices = ()
    """The points that move least with expression and pose: nose, eyes and upper lip."""
    profile: tuple[tuple[int, int, float], ...] = ()
    """Menpo's profile points on the right side, as (index, index, interpolation weight)."""
    triangles: tuple[Indices, ...] = field(default=(), hash=False, repr=False)
    """The surface of a mesh. The corners run counterclockwise in the image of a frontal face."""
    irises: Indices = ()
    """The right and the left iris center, if they are among the points."""
    ibug68: Indices = ()
    """For each of iBUG's 68 points, the point of this markup that represents it."""

    def __len__(self) -> int:
        return len(self.mirror)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, for `parse_markup`."""
        return json.loads(json.dumps({name: value for name, value in vars(self).items() if value}))

    def serialize(self) -> str | dict[str, Any]:
        """The name of a built-in markup, or else `to_dict()`. `parse_markup` reads both."""
        names = (name for name, markup in NAMED_MARKUPS.items() if markup == self)
        return next(names, None) or self.to_dict()

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_markup, (self.serialize(),)


def _make_range(first: int, last: int) -> Indices:
    step = 1 if last >= first else -1
    return tuple(range(first, last + step, step))


_REGIONS = {
    "jaw": _make_range(0, 16),
    "right_brow": _make_range(17, 21),
    "left_brow": _make_range(22, 26),
    "nose": _make_range(27, 35),
    "right_eye": _make_range(36, 41),
    "left_eye": _make_range(42, 47),
    "outer_lips": _make_range(48, 59),
    "inner_lips": _make_range(60, 67),
}

# fmt: off
IBUG68 = Markup(
    mirror=(
        *_make_range(16, 0), *_make_range(26, 17), *_make_range(27, 30), *_make_range(35, 31),
        *_make_range(45, 42), 47, 46, *_make_range(39, 36), 41, 40,
        *_make_range(54, 48), *_make_range(59, 55), *_make_range(64, 60), *_make_range(67, 65),
    ),
    regions=_REGIONS,
    curves=(
        *(_REGIONS[name] for name in ("jaw", "right_brow", "left_brow")),
        _make_range(27, 30), _make_range(31, 35),
        *(_REGIONS[name] + _REGIONS[name][:1]
          for name in ("right_eye", "left_eye", "outer_lips", "inner_lips")),
    ),
    outer_eye_corners=(36, 45),
    five_points=(_REGIONS["right_eye"], _REGIONS["left_eye"], (30,), (48,), (54,)),
    lids=((37, 41), (38, 40), (43, 47), (44, 46)),
    lips=((61, 67), (62, 66), (63, 65)),
    steady=(*_make_range(27, 54), *_make_range(60, 64)),
    profile=(
        *((int(step * 8 / 9), int(step * 8 / 9) + 1, step * 8 / 9 % 1) for step in range(10)),
        (8, 57, 1 / 3), (8, 57, 2 / 3),
        *((index, index, 0) for index in (
            *_make_range(17, 20), *_make_range(27, 30), 33, 31, 38, 37, 36, 41, 40,
            *_make_range(51, 48), *_make_range(59, 57), *_make_range(62, 60), 67, 66,
        )),
    ),
)

_MESH_MIDLINE = (
    0, 1, 2, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19,
    94, 151, 152, 164, 168, 175, 195, 197, 199, 200,
)
# Points 248 to 467 are the mirror images of the right side's points, in the same order.
_MESH_PAIRS = (
    *zip(sorted(set(range(248)) - set(_MESH_MIDLINE)), range(248, 468), strict=True),
    (468, 473), (469, 476), (470, 475), (471, 474), (472, 477),
)
_MESH_SWAPS = dict(_MESH_PAIRS) | {left: right for right, left in _MESH_PAIRS}
_MESH_MIRROR = tuple(_MESH_SWAPS.get(index, index) for index in range(478))


def _reflect(*indices: int) -> Indices:
    return tuple(_MESH_MIRROR[index] for index in indices)


def _complete_curve(*right_half: int) -> Indices:
    """Continue a mesh curve that ends on the midline with its mirror image."""
    return right_half + _reflect(*right_half[-2::-1])


_MESH_JAW = _complete_curve(127, 234, 93, 132, 58, 172, 136, 150, 149, 176, 148, 152)
_MESH_BROW = (70, 63, 105, 66, 107, 55, 65, 52, 53, 46)
_MESH_EYE = (33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7)
_MESH_NOSE_BRIDGE = (168, 6, 197, 195, 5, 4, 1, 19, 94)
_MESH_NOSE_BASE = _complete_curve(45, 220, 115, 48, 64, 98, 97, 2)
_MESH_CONTOURS = {
    "face_oval": _complete_curve(162, 21, 54, 103, 67, 109, 10) + _MESH_JAW[::-1],
    "right_brow": _MESH_BROW,
    "left_brow": _reflect(*_MESH_BROW),
    "right_eye": _MESH_EYE,
    "left_eye": _reflect(*_MESH_EYE[8::-1], *_MESH_EYE[:8:-1]),
    "outer_lips": (
        _complete_curve(61, 185, 40, 39, 37, 0) + _complete_curve(146, 91, 181, 84, 17)[::-1]
    ),
    "inner_lips": (
        _complete_curve(78, 191, 80, 81, 82, 13) + _complete_curve(95, 88, 178, 87, 14)[::-1]
    ),
}
# The vertices that meet the definition of each iBUG point on MediaPipe's mean face.
_MESH_IBUG68 = (
    *_complete_curve(127, 234, 132, 58, 172, 136, 149, 148, 152),
    *_MESH_BROW[:5], *_reflect(*_MESH_BROW[4::-1]),
    168, 197, 5, 4, *_complete_curve(240, 97, 2),
    33, 160, 158, 133, 153, 144, *_reflect(133, 158, 160, 33, 144, 153),
    *_complete_curve(61, 39, 37, 0), *_complete_curve(181, 84, 17)[::-1],
    *_complete_curve(78, 82, 13), *_complete_curve(87, 14)[::-1],
)


def _map_to_mesh(ibug_indices: Indices) -> Indices:
    return tuple(_MESH_IBUG68[index] for index in ibug_indices)


MESH478 = Markup(
    mirror=_MESH_MIRROR,
    regions={
        **_MESH_CONTOURS,
        "jaw": _MESH_JAW,
        "nose": _MESH_NOSE_BRIDGE + _MESH_NOSE_BASE,
        "right_iris": _make_range(468, 472),
        "left_iris": _make_range(473, 477),
    },
    curves=(
        *(contour + contour[:1] for contour in _MESH_CONTOURS.values()),
        _MESH_NOSE_BRIDGE, _MESH_NOSE_BASE,
    ),
    outer_eye_corners=_map_to_mesh(IBUG68.outer_eye_corners),
    five_points=tuple(map(_map_to_mesh, IBUG68.five_points)),
    lids=tuple(map(_map_to_mesh, IBUG68.lids)),
    lips=tuple(map(_map_to_mesh, IBUG68.lips)),
    steady=_map_to_mesh(IBUG68.steady),
    profile=tuple((_MESH_IBUG68[a], _MESH_IBUG68[b], weight) for a, b, weight in IBUG68.profile),
    triangles=MESH_TRIANGLES,
    irises=(468, 473),
    ibug68=_MESH_IBUG68,
)
# fmt: on

NAMED_MARKUPS = {"ibug68": IBUG68, "mediapipe478": MESH478}


def parse_markup(values: str | dict[str, Any] | None) -> Markup:
    """Parse the markup of a recipe, a manifest or a stored face.

    Args:
        values: A key of `NAMED_MARKUPS`, the fields of a `Markup`, or None for iBUG's 68 points.
    """
    if values is None:
        return IBUG68
    if isinstance(values, str):
        if values not in NAMED_MARKUPS:
            raise ValueError(f"unknown markup {values!r}: choose from {', '.join(NAMED_MARKUPS)}")
        return NAMED_MARKUPS[values]
    markup = Markup(**{name: _freeze_value(value) for name, value in values.items()})
    mirror = markup.mirror
    if sorted(mirror) != list(range(len(mirror))) or any(
        mirror[other] != index for index, other in enumerate(mirror)
    ):
        raise ValueError("a markup's `mirror` must pair each point with one other, or with itself")
    return next((named for named in NAMED_MARKUPS.values() if named == markup), markup)


def _freeze_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _freeze_value(item) for name, item in value.items()}
    return tuple(map(_freeze_value, value)) if isinstance(value, list | tuple) else value
