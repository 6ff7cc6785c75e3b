"""Every threshold of inference that does not belong to one model. The mobile export reads them.

A face's size is sqrt(width * height) of its landmarks' bounding box.
"""

import math

# The default `min_face_size`: see `compute_default_min_face_size`.
DEFAULT_MIN_FACE_SIZE = 24  # pixels
MIN_FACE_SIZE_LIMIT = 8  # pixels; also the lowest `min_face_size` that is accepted
SMALL_IMAGE_FACE_FRACTION = 0.25  # of the shorter side
LARGE_IMAGE_FACE_FRACTION = 0.0115  # of sqrt(width * height)

# The detector's pyramid. Lengths are in pixels of a level.
MAX_LEVEL_FACE_SIZE = 60  # a level that could contain a larger face is followed by another
MIN_LEVEL_SIDE = 9
LEVEL_RATIO = 4  # the downscale factor between consecutive levels

# Intersection over union. Suppression among candidates is the more lenient, so that a badly
# sized candidate, which FNM may reject, does not remove the right one.
NMS_IOU_THRESHOLD = 0.45
DUPLICATE_IOU_THRESHOLD = 0.3  # with the box of an accepted face

# The detector's gate rises in a level that is larger than a 640x480 frame's finest, so that weak
# candidates on background do not dominate a large image's time.
REFERENCE_LEVEL_AREA = 640 * 480 / DEFAULT_MIN_FACE_SIZE**2  # in squares of the smallest face
GATE_SLOPE = 0.25  # logits per unit of ln(area / REFERENCE_LEVEL_AREA)

# It also rises in a level that only holds large faces. Few of those have a weak logit, and their
# crops are the slowest to read.
COARSE_LEVEL_FACE_SIZE = 90  # image pixels; the size of such a level's smallest face, or more
COARSE_LEVEL_GATE_OFFSET = 0.7  # logits

# The networks' logits fall with a face's resolution. A score's `small_face` term makes up for that:
# it is whole at the first of these sizes, in pixels, and falls linearly to 0 at the second.
SMALL_FACE_SIZES = (24, 48)

DETECTOR_SIZE_TOLERANCE = 1.6  # the ratio by which a candidate may underestimate its face's size
MAX_THRESHOLD_OFFSET = 3.0  # logits; with lower gates, every image patch would be a candidate
ROTATION_LOGIT_PENALTY = math.log(3)  # three rotated searches share one search's false-face odds

DIVERGENCE_THRESHOLD = 0.07  # face sizes; a crop that FNM moves further gets no extra pass
FINAL_PASS_WEIGHT = 0.6  # of the extra pass, in the mean of FNM's last two passes
MAX_PREFETCH_HALF_EXTENT = 200  # pixels; a larger region exceeds a core's L2 cache

# With the manifest's `round_transform`, a crop's transform is rounded to these steps. Its sample
# positions are then exact in float32, so every port computes the same pixels.
CROP_FACTOR_STEP = 2**-10
CROP_SHIFT_STEP = 2**-5  # pixels


def compute_default_min_face_size(width: int, height: int) -> float:
    """Return 24 px; less in an avatar, and more above 4.4 MP, which bounds the detector's input.

    >>> compute_default_min_face_size(32, 32), compute_default_min_face_size(640, 480)
    (8.0, 24)
    >>> round(compute_default_min_face_size(4000, 3000))
    40
    """
    return max(
        min(DEFAULT_MIN_FACE_SIZE, SMALL_IMAGE_FACE_FRACTION * min(width, height)),
        LARGE_IMAGE_FACE_FRACTION * math.sqrt(width * height),
        MIN_FACE_SIZE_LIMIT,
    )
