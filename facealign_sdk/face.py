"""The result for one face."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.gaze import Gaze, estimate_gaze
from facealign_sdk.geometry import FloatArray, compute_bounding_box, compute_box_size
from facealign_sdk.markup import IBUG68, Markup, parse_markup
from facealign_sdk.openness import PointList, compute_eye_openness, compute_mouth_openness
from facealign_sdk.pose import Pose
from facealign_sdk.values import ArrayValue

JSON_VERSION = 1


@dataclass(frozen=True, eq=False)
class Face(ArrayValue):
    """One face, in pixels of the upright image. What the model cannot give is None."""

    landmarks: FloatArray
    """(N, 2): x and y in `markup`'s order; (0, 0) is the center of the top-left pixel."""
    box: FloatArray
    """(4,): the landmarks' bounding box, `x1 y1 x2 y2`."""
    score: float | None = None
    """The probability, 0 to 1, that this is a face."""
    confidence: FloatArray | None = None
    """(N,): the probability that a point's error is under 5% of the outer-eye distance."""
    visible: NDArray[np.bool_] | None = None
    """(N,): false behind an object, behind the head, or outside the image."""
    pose: Pose | None = None
    track_id: int | None = None
    markup: Markup = IBUG68
    """What each point means. N is 68, or 478 for `mesh`; a model of your own may differ."""
    depth: FloatArray | None = None
    """(N,): pixels behind the points' mean, away from the camera. For `projected-3d` and `mesh`."""
    irises: FloatArray | None = None
    """(2, 2): x and y of the iris centers, the subject's right first."""

    def __post_init__(self) -> None:
        if indices := self.markup.irises:  # they are landmarks, so the two cannot disagree
            vars(self)["irises"] = self.landmarks.take(indices, 0)
        super().__post_init__()

    @property
    def size(self) -> float:
        """The geometric mean of the box's sides."""
        return compute_box_size(self.box.tolist())

    @property
    def five_points(self) -> FloatArray:
        """(5, 2): the eye centers, nose tip and mouth corners, the subject's right first."""
        if not self.markup.five_points:
            raise FaceAlignError("this model's markup defines no `five_points`")
        return np.array([self.landmarks[list(group)].mean(0) for group in self.markup.five_points])

    @property
    def profile_points(self) -> FloatArray:
        """(39, 2): Menpo's profile markup, on the side that is turned to the camera."""
        if not self.markup.profile:
            raise FaceAlignError("this model's markup defines no `profile`")
        starts, ends, fractions = (
            list(column) for column in zip(*self.markup.profile, strict=True)
        )
        fraction = np.array(fractions, np.float32)[:, None]
        sides = self.landmarks, self.landmarks[list(self.markup.mirror)]
        views = (side[starts] * (1 - fraction) + side[ends] * fraction for side in sides)
        # The far side is foreshortened, and so has the lower variance.
        return max(views, key=lambda view: float(view.var(0).sum()))

    @property
    def gaze(self) -> Gaze | None:
        """Where the eyes look. It needs `irises` and `pose`, and is arbitrary if one is shut."""
        return self._estimate_gaze(self.landmarks.tolist())

    @property
    def eye_openness(self) -> FloatArray | None:
        """(2,): 0 is shut and about 1 is wide open; the subject's right eye first."""
        openness = compute_eye_openness(self.landmarks.tolist(), self.markup, self.pose)
        return None if openness is None else np.array(openness, np.float32)

    @property
    def mouth_openness(self) -> float | None:
        """0 is shut, and about 1 is as wide open as in a yawn."""
        return compute_mouth_openness(self.landmarks.tolist(), self.markup, self.pose)

    def _estimate_gaze(self, points: PointList) -> Gaze | None:
        if self.irises is None or self.pose is None:
            return None
        return estimate_gaze(points, self.irises.tolist(), self.markup, self.pose)

    def region(self, name: str) -> FloatArray:
        """The points of a named region, such as "jaw". Left and right are the subject's own."""
        regions = self.markup.regions
        if name not in regions:
            raise FaceAlignError(f"unknown region {name!r}: choose from {', '.join(regions)}")
        return self.landmarks[list(regions[name])]

    def to_ibug68(self) -> "Face":
        """Return this face with iBUG's 68 points, selected from its own, and their box."""
        if self.markup == IBUG68:
            return self
        if not (indices := list(self.markup.ibug68)):
            raise FaceAlignError("this model's markup defines no `ibug68`")
        landmarks = self.landmarks[indices]
        return replace(
            self,
            landmarks=landmarks,
            box=compute_bounding_box(landmarks),
            confidence=None if self.confidence is None else self.confidence[indices],
            visible=None if self.visible is None else self.visible[indices],
            markup=IBUG68,
            depth=None if self.depth is None else self.depth[indices] - self.depth[indices].mean(),
        )

    def __repr__(self) -> str:
        box = ", ".join(f"{value:.1f}" for value in self.box)
        score = self.score and round(self.score, 3)
        return f"Face(box=({box}), score={score}, track_id={self.track_id})"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, from which `from_dict` rebuilds an equal face."""
        points = self.landmarks.tolist()
        gaze = self._estimate_gaze(points)
        values = {
            "version": JSON_VERSION,
            "landmarks": points,
            "box": self.box.tolist(),
            "score": self.score,
            "confidence": None if self.confidence is None else self.confidence.tolist(),
            "visible": None if self.visible is None else self.visible.tolist(),
            "pose": self.pose and self.pose.to_dict(),
            "track_id": self.track_id,
            "gaze": gaze and {"yaw": gaze.yaw, "pitch": gaze.pitch},
            "eye_openness": compute_eye_openness(points, self.markup, self.pose),
            "mouth_openness": compute_mouth_openness(points, self.markup, self.pose),
        }
        if self.markup != IBUG68:
            values["markup"] = self.markup.serialize()
        if self.depth is not None:
            values["depth"] = self.depth.tolist()
        if self.irises is not None:
            values["irises"] = self.irises.tolist()
        return values

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Rebuild a face from `to_dict`'s values or from an entry of the command line's `faces`."""

        def parse_array(name: str, dtype: type, *shape: int) -> Any:
            if values[name] is None and name in {"confidence", "visible"}:
                return None
            result: NDArray[Any] = np.array(values[name], dtype)
            if result.shape != shape or not np.isfinite(result).all():
                raise ValueError(f"{name} is not {shape} finite numbers")
            return result

        try:
            if (version := values["version"]) != JSON_VERSION:
                raise ValueError(f"its version is {version}, and this release reads {JSON_VERSION}")
            landmark_count = len(markup := parse_markup(values.get("markup")))
            return cls(
                parse_array("landmarks", np.float32, landmark_count, 2),
                parse_array("box", np.float32, 4),
                None if values["score"] is None else float(values["score"]),
                parse_array("confidence", np.float32, landmark_count),
                parse_array("visible", bool, landmark_count),
                None if values["pose"] is None else Pose.from_dict(values["pose"]),
                None if values["track_id"] is None else int(values["track_id"]),
                markup,
                parse_array("depth", np.float32, landmark_count) if "depth" in values else None,
                parse_array("irises", np.float32, 2, 2) if "irises" in values else None,
            )
        except KeyError as error:
            raise FaceAlignError(f"not a stored face: {error} is missing") from error
        except (AttributeError, TypeError, ValueError) as error:
            raise FaceAlignError(f"not a stored face: {error}") from error


def validate_face(face: Any) -> None:
    """Raise `FaceAlignError` unless the parameter `face` is one `Face`."""
    if not isinstance(face, Face):
        raise FaceAlignError(f"face must be one Face, not {type(face).__name__}")


def validate_faces(faces: Any) -> list[Face]:
    """Return the parameter `faces`, which is one `Face` or an iterable of them, as a list."""
    face_list = list(faces) if isinstance(faces, Iterable) else [faces]
    for face in face_list:
        if not isinstance(face, Face):
            raise FaceAlignError(f"faces must contain Face objects, not {type(face).__name__}")
    return face_list
