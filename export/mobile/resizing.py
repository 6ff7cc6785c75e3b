"""`cv2.resize` of 8-bit images, bit for bit.

ONNX Runtime's Resize truncates where OpenCV rounds. A difference of one level moves the detector's
boxes, and with them the landmarks of a dark or noisy face by over 1% of the eye distance.
"""

import numpy as np

from export.mobile.tracing import Tensor, concatenate, op, while_loop

_WEIGHT_SCALE = 2**11  # OpenCV's fixed-point format
_STRIP_HEIGHT = 192  # output rows that are computed at once, which bounds the memory


def resize_image(image: Tensor, size: Tensor, channel_indices: Tensor) -> Tensor:
    """Resize (H, W, C) uint8 bilinearly to `size`, and keep the (K,) `channel_indices`.

    Rows are gathered before a transpose and columns after it, so each gather copies whole lines.
    """
    shape = op("Shape", image)
    x_indices, x_weights = _compute_taps(shape[1], size[0])
    y_indices, y_weights = _compute_taps(shape[0], size[1])
    line_indices = (x_indices.transpose() * shape[2])[:, None] + channel_indices[:, None]
    x_weights = x_weights.transpose().reshape(-1, 1, 1, 2) * 2.0**-4
    y_weights = y_weights * 2.0**-16
    rows = op("Flatten", image)
    output_shape = concatenate([-1], op("Shape", line_indices, end=2))
    height = op("Shape", y_indices, start=1)

    def append_strip(_: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
        top = op("Shape", result, end=1)
        limits = top, top + _STRIP_HEIGHT, [1]
        lines = op("Flatten", rows[op("Slice", y_indices, *limits).reshape(-1)]).transpose()
        pairs = lines[line_indices].astype(np.float32)  # (width, K, 2 columns, 2 rows * height)
        weights = op("Slice", y_weights, *limits)
        # OpenCV truncates after the horizontal pass, and after each product of the vertical one.
        products = op("Floor", x_weights @ pairs) * weights.reshape(-1)
        products = op("Reshape", products, concatenate([-1], op("Shape", weights)))
        sums = op("Floor", products).reduce("Sum", 1)
        strip = (sums * 0.25 + 0.5).astype(np.uint8).transpose()
        return limits[1] < height, concatenate(result, op("Reshape", strip, output_shape))

    empty = op("Expand", np.uint8(0), op("Relu", output_shape.astype(np.float32)).astype(np.int64))
    return while_loop(append_strip, empty)


def _compute_taps(source_length: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (2, length) indices and integer weights of each output pixel's two neighbors."""
    last_index = source_length.astype(np.float32) - 1
    doubled_length = length + length
    # The numerators are exact, so the positions are rounded once, as OpenCV's are.
    numerators = op("Range", 1.0, doubled_length, 2.0) * (last_index + 1) - length
    positions = numerators / doubled_length
    indices = op("Floor", positions) + np.float32([[0], [1]])
    weights = op("Round", op("Abs", positions - indices[::-1]) * _WEIGHT_SCALE)
    return op("Clip", indices, 0.0, last_index).astype(np.int64), weights
