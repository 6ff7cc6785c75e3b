"""One landmark network, FNM or LAM, with the crop that it reads."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    Similarity,
    Template,
    flip_landmarks,
    get_crop_center,
    warp_crop,
)
from facealign_sdk.inference import config
from facealign_sdk.markup import Markup
from facealign_sdk.model.loader import Network
from facealign_sdk.model.manifest import PredictorConfig

IDENTITY = Similarity(1, 0)
_CACHE_LINE_PIXELS = 64 // 3

# Adding and then subtracting 1.5 * 2**52 steps rounds a float64 to a multiple of the step.
_FACTOR_ROUNDING_OFFSET = (1.5 + 1.5j) * 2**52 * config.CROP_FACTOR_STEP
_SHIFT_ROUNDING_OFFSET = (1.5 + 1.5j) * 2**52 * config.CROP_SHIFT_STEP


def round_transform(image_from_crop: Similarity) -> Similarity:
    """Round to `CROP_FACTOR_STEP` and `CROP_SHIFT_STEP`. A factor never becomes 0.

    >>> round_transform(Similarity(1.0001 + 0.5j, 10.01 - 3.03j))
    Similarity(factor=(1+0.5j), shift=(10-3.03125j))
    """
    factor, shift = image_from_crop
    return Similarity(
        (factor + _FACTOR_ROUNDING_OFFSET) - _FACTOR_ROUNDING_OFFSET or factor,
        (shift + _SHIFT_ROUNDING_OFFSET) - _SHIFT_ROUNDING_OFFSET,
    )


class LandmarkPrediction(NamedTuple):
    image_from_crop: Similarity
    crop_points: FloatArray
    """(N, 2) landmarks in crop pixels; then, if the network has them, the two iris centers."""
    logit: float
    """The logit that the crop shows a face; 0 from a network with no score head."""
    confidence: FloatArray | None
    visible: NDArray[np.bool_] | None
    depth: FloatArray | None = None
    """(N,) in crop pixels, from a network that predicts it."""

    @property
    def image_points(self) -> FloatArray:
        return self.image_from_crop.apply(self.crop_points)

    def compute_crop_transform(self, template: Template) -> Similarity:
        """Return the `image_from_crop` that aligns these landmarks with `template`."""
        landmarks = self.crop_points[: len(template.crop_points)]
        return self.image_from_crop.compose(template.fit_to_landmarks(landmarks))


class LandmarkPredictor:
    def __init__(self, network: Network[PredictorConfig]) -> None:
        self.config = network.config
        self.template = Template(np.array(self.config.template, np.float32))
        self._session = network.session
        self._output_names = [output.name for output in self._session.get_outputs()]
        self.is_scored = "score" in self._output_names

    def predict(
        self, image: ImageArray, image_from_crop: Similarity, *, prefetch: bool = False
    ) -> LandmarkPrediction:
        """Run the network on a crop of `image`. `prefetch` suits the first crop of a face."""
        if self.config.round_transform:
            image_from_crop = round_transform(image_from_crop)
        if prefetch:
            self._prefetch_region(image, image_from_crop)
        return self.predict_crop(self._warp_crop(image, image_from_crop), image_from_crop)

    def predict_crop(
        self, crop: ImageArray, image_from_crop: Similarity = IDENTITY
    ) -> LandmarkPrediction:
        """Run the network on a (size, size, 3) crop."""
        names = self._output_names
        outputs = dict(zip(names, self._session.run(names, {"image": crop}), strict=True))
        return LandmarkPrediction(
            image_from_crop,
            outputs["points"],
            outputs["score"].item() if self.is_scored else 0.0,
            outputs.get("confidence"),
            outputs.get("visible"),
            outputs.get("depth"),
        )

    def _prefetch_region(self, image: ImageArray, image_from_crop: Similarity) -> None:
        """Read a byte of each cache line of the crop's region, so that the misses overlap."""
        factor, shift = image_from_crop
        center = factor * get_crop_center(self.config.size) + shift
        half_extent = int(abs(factor) * self.config.size / 2)
        x, y = int(center.real), int(center.imag)
        if half_extent < config.MAX_PREFETCH_HALF_EXTENT and x > 0 and y > 0:
            top, left = max(y - half_extent, 0), max(x - half_extent, 0)
            image[top : y + half_extent, left : x + half_extent : _CACHE_LINE_PIXELS, 0].tobytes()

    def average_with_flip(
        self, image: ImageArray, first: LandmarkPrediction, markup: Markup
    ) -> LandmarkPrediction:
        """Average `first` with a second pass on the horizontally flipped crop that it aligns."""
        image_from_crop = first.compute_crop_transform(self.template)
        if self.config.round_transform:
            image_from_crop = round_transform(image_from_crop)
        second = self.predict_crop(np.asarray(cv2.flip(self._warp_crop(image, image_from_crop), 1)))
        iris_indices = range(len(markup), len(first.crop_points))
        mirror = (*markup.mirror, *reversed(iris_indices))
        crop_points = flip_landmarks(second.crop_points, mirror, self.config.size)
        image_points = (first.image_points + image_from_crop.apply(crop_points)) / 2
        confidence = depth = None
        if first.confidence is not None and second.confidence is not None:
            confidence = (first.confidence + second.confidence[list(markup.mirror)]) / 2
        if first.depth is not None and second.depth is not None:
            second_depth = second.depth[list(markup.mirror)] * abs(image_from_crop.factor)
            depth = (first.depth * abs(first.image_from_crop.factor) + second_depth) / 2
        return LandmarkPrediction(
            IDENTITY, image_points, first.logit, confidence, first.visible, depth
        )

    def _warp_crop(self, image: ImageArray, image_from_crop: Similarity) -> ImageArray:
        return warp_crop(
            image,
            image_from_crop,
            self.config.size,
            self.config.max_halvings,
            max_downscale=self.config.max_downscale,
        )
