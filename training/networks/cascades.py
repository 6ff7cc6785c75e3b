"""Yang et al.'s cascaded regressors. Each stage adds a linear function of local features to the
points. They are fitted in closed form, and are not exported.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from torch import Tensor, nn
from tqdm import tqdm

from facealign_sdk.geometry import FloatArray, ImageArray

_RANK = 56  # the principal components of a stage's shape increments that are kept
_SIFT_SIZE = 3
_SIFT_LENGTH = 128
_SIFT_WINDOW = 6 * _SIFT_SIZE  # pixels that OpenCV's descriptor spans
_PCA_CROPS = 2000
_PIXEL_PAIRS = 300  # candidate features of each point's forest


class Features(nn.Module, ABC):
    """Extracts (B, length) features from (B, H, W) grayscale crops at (B, N, 2) points."""

    length: int

    @abstractmethod
    def fit(
        self, gray_crops: ImageArray, points: FloatArray, increments: FloatArray, seed: int
    ) -> None: ...


class Sift(Features):
    """SDM's: SIFT at two scales, reduced to each point's principal components."""

    means: Tensor
    axes: Tensor

    def __init__(self, point_count: int, window_size: float, components: int) -> None:
        super().__init__()
        self._windows = (window_size, window_size / 2)
        self.length = point_count * components
        self.register_buffer("means", torch.zeros(point_count, 2 * _SIFT_LENGTH))
        self.register_buffer("axes", torch.zeros(2 * _SIFT_LENGTH, components))

    def _compute_descriptors(self, gray_crop: ImageArray, points: FloatArray) -> FloatArray:
        sift = cv2.SIFT.create(sigma=1)
        scales = []
        for window in self._windows:
            side = round(len(gray_crop) * _SIFT_WINDOW / window)
            image = cv2.resize(gray_crop, (side, side), interpolation=cv2.INTER_AREA)
            positions = ((points + 0.5) * side / len(gray_crop) - 0.5).tolist()
            keypoints = [cv2.KeyPoint(x, y, _SIFT_SIZE, 0) for x, y in positions]
            scales.append(sift.compute(image, keypoints)[1])
        return np.sqrt(np.hstack(scales) / 512, dtype=np.float32)  # OpenCV's have length 512

    def fit(
        self, gray_crops: ImageArray, points: FloatArray, increments: FloatArray, seed: int
    ) -> None:
        descriptors = np.array([*map(self._compute_descriptors, gray_crops[:_PCA_CROPS], points)])
        centered = (descriptors - (means := descriptors.mean(0))).reshape(-1, 2 * _SIFT_LENGTH)
        self.means[:] = torch.from_numpy(means)
        axes = PCA(self.axes.shape[1], random_state=seed).fit(centered).components_
        self.axes[:] = torch.from_numpy(axes.T)

    def forward(self, gray_crops: ImageArray, points: FloatArray) -> FloatArray:
        means = self.means.numpy()
        axes = self.axes.numpy()
        return np.array(
            [
                ((row - means) @ axes).ravel()
                for row in map(self._compute_descriptors, gray_crops, points)
            ]
        )


class Forests(Features):
    """LBF's: the leaf that a crop reaches in each point's trees, which compare pairs of pixels."""

    offsets: Tensor
    thresholds: Tensor
    branches: Tensor
    leaves: Tensor

    def __init__(self, point_count: int, window_size: float, trees: int, depth: int) -> None:
        super().__init__()
        self._window_size = window_size
        self._depth = depth
        self.length = point_count * trees << depth
        nodes = (point_count, trees, 2 << depth)
        for name, shape in (
            ("offsets", (2, 2)),
            ("thresholds", ()),
            ("branches", (2,)),
            ("leaves", ()),
        ):
            self.register_buffer(name, torch.zeros(nodes + shape, dtype=torch.int16))

    def fit(
        self, gray_crops: ImageArray, points: FloatArray, increments: FloatArray, seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        point_count, trees, _ = self.leaves.shape
        for point in range(point_count):
            pairs = rng.normal(0, self._window_size / 4, (_PIXEL_PAIRS, 2, 2)).round().astype(int)
            forest = ExtraTreesRegressor(
                trees,
                max_depth=self._depth,
                max_features=0.4,
                bootstrap=True,
                max_samples=0.3,
                random_state=rng.integers(2**31),
            )
            forest.fit(
                _compute_pixel_differences(gray_crops, points[:, None, point], pairs),
                increments[:, point],
            )
            for index, tree in enumerate(estimator.tree_ for estimator in forest.estimators_):
                is_leaf = tree.children_left < 0
                node_indices = np.arange(tree.node_count)
                branches = np.stack((tree.children_left, tree.children_right), 1)
                for buffer, values in (
                    (self.offsets, pairs[tree.feature]),
                    (self.thresholds, np.floor(tree.threshold)),
                    (self.branches, np.where(is_leaf[:, None], node_indices[:, None], branches)),
                    (self.leaves, is_leaf.cumsum() - 1),
                ):
                    buffer[point, index, : tree.node_count] = torch.from_numpy(values)

    def forward(self, gray_crops: ImageArray, points: FloatArray) -> sparse.csr_array:
        offsets, thresholds, branches, leaves = (
            buffer.flatten(0, 1).numpy() for buffer in self.buffers()
        )
        trees = np.arange(len(leaves))
        positions = points.repeat(self.leaves.shape[1], 1)
        nodes = np.zeros(positions.shape[:2], np.int16)
        for _ in range(self._depth):
            exceeds_threshold = (
                _compute_pixel_differences(gray_crops, positions, offsets[trees, nodes])
                > thresholds[trees, nodes]
            )
            nodes = branches[trees, nodes, exceeds_threshold.view(np.uint8)]
        columns = (trees << self._depth) + leaves[trees, nodes]
        starts = np.arange(len(gray_crops) + 1) * len(trees)
        ones = np.ones(columns.size, np.float32)
        return sparse.csr_array((ones, columns.ravel(), starts), (len(gray_crops), self.length))


def _compute_pixel_differences(
    gray_crops: ImageArray, points: FloatArray, pairs: NDArray[Any]
) -> NDArray[np.int16]:
    """`points`, (crops, M, 2), broadcast with `pairs`, (..., 2, 2): two offsets from each."""
    positions = (points.round().astype(np.int16)[..., None, :] + pairs.astype(np.int16)).clip(
        0, gray_crops.shape[1] - 1
    )
    pixels = gray_crops[
        np.arange(len(gray_crops))[:, None, None], positions[..., 1], positions[..., 0]
    ]
    return pixels[..., 0].astype(np.int16) - pixels[..., 1]


class _CascadeStage(nn.Module):
    def __init__(self, features: Features, coordinates: int) -> None:
        super().__init__()
        self.features = features
        rank = min(_RANK, coordinates)
        self.weights = nn.Parameter(torch.zeros(features.length, rank), requires_grad=False)
        self.axes = nn.Parameter(torch.zeros(rank, coordinates), requires_grad=False)
        self.mean = nn.Parameter(torch.zeros(coordinates), requires_grad=False)

    def predict_increments(self, features: Any) -> FloatArray:
        flat = features @ self.weights.numpy() @ self.axes.numpy() + self.mean.numpy()
        return flat.reshape(len(flat), -1, 2)


class Cascade(nn.Module):
    """One stage for each of `reaches`: the side of its feature window, in crop pixels."""

    def __init__(
        self,
        feature_class: type[Features],
        mean_shape: Tensor,
        size: int,
        reaches: Sequence[float],
        ridge: float,
        **options: int,
    ) -> None:
        super().__init__()
        self._initial_shape = mean_shape.numpy()
        self._ridge = ridge
        self._stages = [
            _CascadeStage(
                feature_class(len(mean_shape), window_size, **options), mean_shape.numel()
            )
            for window_size in reaches
        ]
        self.steps = nn.ModuleList(self._stages)

    def fit(self, gray_crops: ImageArray, targets: FloatArray, seed: int) -> None:
        points = np.tile(self._initial_shape, (len(gray_crops), 1, 1))
        for index, step in enumerate(tqdm(self._stages, "stages", disable=None)):
            increments = targets - points
            step.features.fit(gray_crops, points, increments, seed * len(self.steps) + index)
            features = step.features(gray_crops, points)
            flat = increments.reshape(len(increments), -1)
            pca = PCA(len(step.axes), random_state=seed).fit(flat)
            ridge = Ridge(self._ridge * len(gray_crops), fit_intercept=False, solver="cholesky")
            step.weights[:] = torch.from_numpy(ridge.fit(features, pca.transform(flat)).coef_.T)
            step.axes[:], step.mean[:] = map(torch.from_numpy, (pca.components_, pca.mean_))
            points += step.predict_increments(features)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        gray_crops = convert_to_gray(image)
        points = np.tile(self._initial_shape, (len(image), 1, 1))
        for step in self._stages:
            points += step.predict_increments(step.features(gray_crops, points))
        return {"points": torch.from_numpy(points)}


def convert_to_gray(crops: Tensor) -> ImageArray:
    """Convert (B, H, W, 3) RGB or BGR crops to histogram-equalized (B, H, W) grayscale."""
    weights = np.array([[0.25, 0.5, 0.25]])
    return np.array([cv2.equalizeHist(cv2.transform(crop, weights)) for crop in crops.numpy()])
