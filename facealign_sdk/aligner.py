"""`Aligner`, the entry point of the SDK."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Never

from numpy.typing import NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face
from facealign_sdk.geometry import FloatArray
from facealign_sdk.inference.cascade import Cascade
from facealign_sdk.inference.config import MIN_FACE_SIZE_LIMIT
from facealign_sdk.io.images import ImageSource, prepare_input_image
from facealign_sdk.markup import Markup
from facealign_sdk.model.loader import BUNDLED_DIRECTORY, Model, load_model
from facealign_sdk.model.session import PRECISIONS, Providers, SessionFactory, validate_providers
from facealign_sdk.validation import validate_boxes, validate_choice, validate_number

_MAX_THREAD_COUNT = 256


@dataclass(frozen=True)
class Result:
    """What `Aligner.detect_many` gives for one input."""

    source: ImageSource = field(repr=False)
    """The input itself."""
    faces: list[Face]
    error: FaceAlignError | None = None


class Aligner:
    """Finds faces and their landmarks. It can be shared between threads, and pickled.

    Args:
        model: "fast", "default", "accurate", "projected-3d", "paper", or an exported directory.
        precision: "fp32", "int8", or "auto" for the one that the model's manifest names as faster.
        threads: The threads that one network may use.
        min_face_size: In pixels. None is 24, scaled for images under 96 px or over 4.4 MP.
        min_score: Faces that score less are left out.
        max_faces: Keep only this many of the largest faces.
        providers: ONNX Runtime execution providers; None is the CPU.
        any_rotation: Also find and align sideways and upside-down faces, at four times the cost.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        precision: str = "auto",
        threads: int = 1,
        min_face_size: float | None = None,
        min_score: float = 0.5,
        max_faces: int | None = None,
        providers: Providers | None = None,
        *,
        any_rotation: bool = False,
        **unknown: Never,
    ) -> None:
        if unknown:
            raise FaceAlignError(f"unknown option: {', '.join(unknown)}")
        validate_choice("precision", precision, ("auto", *PRECISIONS))
        validate_number("threads", threads, 1, _MAX_THREAD_COUNT, integer=True)
        validate_number("min_score", min_score, 0, 1)
        if min_face_size is not None:
            validate_number("min_face_size", min_face_size, MIN_FACE_SIZE_LIMIT)
        if max_faces is not None:
            validate_number("max_faces", max_faces, 1, integer=True)
        if not isinstance(model, Model):
            factory = SessionFactory(precision, int(threads), validate_providers(providers))
            model = load_model(model, factory)
        self._model = model
        self._cascade = Cascade(
            model, min_face_size, min_score, max_faces, any_rotation=any_rotation
        )
        path = model.path
        self._rebuild = partial(
            type(self),
            # A bundled model is pickled by name, since its path depends on the installation.
            path.name if path.parent == BUNDLED_DIRECTORY else path,
            *(precision, threads, min_face_size, min_score, max_faces, providers),
            any_rotation=any_rotation,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._rebuild, ()

    @property
    def markup(self) -> Markup:
        """What each of the model's points means."""
        return self._model.markup

    @property
    def mean_face(self) -> FloatArray | None:
        """(68, 3): the points that `Face.pose.matrix` maps to the image."""
        pose = self._model.pose
        return None if pose is None else pose.mean_face.copy()

    def detect(
        self, image: ImageSource, boxes: Iterable[Sequence[float]] | NDArray[Any] | None = None
    ) -> list[Face]:
        """Return every face, the largest first; or one face for each `x1 y1 x2 y2` of `boxes`."""
        image = prepare_input_image(image)
        if boxes is None:
            return self._cascade.detect_faces(image)
        return [self._cascade.align_box(image, box) for box in validate_boxes(boxes)]

    def detect_many(self, images: Iterable[ImageSource], workers: int = 1) -> Iterator[Result]:
        """Yield one result per image, in order. An unreadable image sets its result's `error`."""
        validate_number("workers", workers, 1, _MAX_THREAD_COUNT, integer=True)
        is_single_array = getattr(images, "ndim", 0) in {2, 3}
        if is_single_array or isinstance(images, str | bytes) or not isinstance(images, Iterable):
            raise FaceAlignError("images must be an iterable of several images: pass one to detect")
        if workers == 1:
            return map(self._detect_result, images)
        return self._detect_in_threads(images, workers)

    def _detect_in_threads(self, images: Iterable[ImageSource], workers: int) -> Iterator[Result]:
        from concurrent.futures import ThreadPoolExecutor  # slow to import

        with ThreadPoolExecutor(workers) as pool:
            yield from pool.map(self._detect_result, images, buffersize=2 * workers)

    def _detect_result(self, image: ImageSource) -> Result:
        try:
            return Result(image, self.detect(image))
        except FaceAlignError as error:
            # A new error, whose traceback does not reference the decoded image.
            return Result(image, [], FaceAlignError(*error.args))


def get_cascade(aligner: Aligner) -> Cascade:
    """Return the cascade that `aligner` runs. It is internal to the SDK, for `Tracker`."""
    return aligner._cascade
