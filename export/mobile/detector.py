"""The detector and its pyramid. A candidate is a row of center x, center y, size and logit."""

import numpy as np

from export.mobile.frame import (
    Frame,
    get_image_size,
    make_inverse_rotation,
    rotate_image,
    rotate_size,
    slice_region,
)
from export.mobile.geometry import apply_transform, suppress_overlaps
from export.mobile.networks import NetworkFunction
from export.mobile.resizing import resize_image
from export.mobile.tracing import Tensor, add_node, concatenate, for_loop, op, to_tensor, while_loop
from facealign_sdk.inference import config
from facealign_sdk.model.loader import DETECTOR, Network
from facealign_sdk.model.manifest import DetectorConfig

NO_CANDIDATES = np.zeros((0, 4), np.float32)
_BOX_FROM_CANDIDATE = np.float32([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, -0.5, 0.5, 0.5], [0] * 4])


def compute_candidate_boxes(candidates: Tensor) -> Tensor:
    """Return the (N, 2, 2) boxes of (N, 4) candidates."""
    return (candidates @ _BOX_FROM_CANDIDATE).reshape(-1, 2, 2)


class Detector:
    def __init__(self, network: Network[DetectorConfig]) -> None:
        self.config = network.config
        self.network = NetworkFunction(DETECTOR, network)

    def detect_candidates(
        self,
        frame: Frame,
        region: Tensor | None,
        min_face_size: Tensor,
        logit_threshold: Tensor,
        face_turns: Tensor,
        is_finest_only: Tensor,
    ) -> Tensor:
        """Return the candidates in a box of the upright image, in order of decreasing logit.

        A `region` of None is the whole image. `face_turns` is the clockwise roll of the faces to
        find, in quarter turns.
        """
        region_turns = -face_turns % 4
        level_turns = (frame.quarter_turns + region_turns) % 4
        region_size = frame.size if region is None else op("Relu", region[1] - region[0])
        rotated_size = rotate_size(region_size, region_turns)

        def detect_level(_: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, tuple[object, ...]]:
            image, scale, candidates = state
            level_size = op("Round", get_image_size(image) * scale)
            level = _resize_level(image, level_size, scale, frame.color_indices)
            pixel_size = rotated_size / rotate_size(level_size, level_turns)
            reference_area = config.REFERENCE_LEVEL_AREA * self.config.face_size**2
            area_ratio = level_size[0] * level_size[1] / reference_area
            gate = logit_threshold + config.GATE_SLOPE * op("Log", op("Max", area_ratio, 1.0))
            is_coarse = pixel_size[0] * self.config.face_size >= config.COARSE_LEVEL_FACE_SIZE
            gate = gate + is_coarse.astype(np.float32) * config.COARSE_LEVEL_GATE_OFFSET
            detected = self._detect_level(rotate_image(level, level_turns), pixel_size, gate)
            has_next = (level_size.reduce("Min") > config.MAX_LEVEL_FACE_SIZE) & ~is_finest_only
            return has_next, (level, 1 / config.LEVEL_RATIO, concatenate(candidates, detected))

        scale = self.config.face_size / min_face_size
        *_, candidates = while_loop(
            detect_level,
            (frame.source if region is None else slice_region(frame, region), scale, NO_CANDIDATES),
            condition=region_size.reduce("Min") * scale >= config.MIN_LEVEL_SIDE,
        )
        region_from_rotated = make_inverse_rotation(region_size, region_turns)
        centers = apply_transform(region_from_rotated, candidates[:, :2])
        if region is not None:
            centers = centers + region[0]
        candidates = concatenate(centers, candidates[:, 2:], axis=1)
        boxes = compute_candidate_boxes(candidates)
        return candidates[suppress_overlaps(boxes, candidates[:, 3], config.NMS_IOU_THRESHOLD)]

    def _detect_level(self, level: Tensor, pixel_size: Tensor, logit_threshold: Tensor) -> Tensor:
        """Run the network on one level. `pixel_size` is (2,) image pixels per level pixel."""
        padding = -op("Shape", level, end=2) % self.config.multiple
        padded = op("Pad", level, concatenate([0, 0], padding), None, [0, 1])
        shape = concatenate(op("Shape", padded, end=2), [3]).reshape(3)
        # The Reshape declares the rank, with which ONNX Runtime removes the network's transposes.
        grid = self.network(op("Reshape", op("Expand", padded, [3]), shape))["cells"]
        grid = op("Reshape", grid, concatenate(shape[:2] / self.config.stride, [4]))
        cell_indices = op("NonZero", grid[:, :, :1] > logit_threshold)[:2].transpose()
        cells = op("GatherND", grid, cell_indices)
        logits, offsets, log_sizes = add_node("Split", [cells, [1, 2, 1]], [np.float32] * 3, axis=1)
        sizes = op("Exp", log_sizes)
        cell_size = pixel_size * self.config.stride
        corners = cell_indices[:, [1, 0]].astype(np.float32)
        centers = (corners + 0.5 + offsets * sizes) * cell_size - 0.5
        return concatenate(centers, sizes * cell_size[0], logits, axis=1)


def _resize_level(image: Tensor, size: Tensor, scale: Tensor, color_indices: Tensor) -> Tensor:
    """Resize (H, W, C) bilinearly. A strong downscale ends with a halving."""
    multiples = to_tensor([2.0, 1.0])[(scale > 1 / config.LEVEL_RATIO).astype(np.int64) :]
    return for_loop(
        multiples.count_rows(),
        lambda index, source: resize_image(source, size * multiples[index], color_indices),
        image,
    )
