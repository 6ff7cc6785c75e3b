"""Resampling of square crops."""

from typing import cast

import cv2

from facealign_sdk.geometry.arrays import ImageArray
from facealign_sdk.geometry.transforms import Similarity

# Bilinear sampling reads two pixels an axis, so it skips none up to this downscale factor.
MAX_BILINEAR_DOWNSCALE = 2.0


def warp_crop(
    image: ImageArray,
    image_from_crop: Similarity,
    crop_size: int,
    max_halvings: int,
    *,
    max_downscale: float = MAX_BILINEAR_DOWNSCALE,
    border_mode: int = cv2.BORDER_CONSTANT,
    border_color: tuple[float, ...] = (0, 0, 0),
) -> ImageArray:
    """Resample a (crop_size, crop_size, C) crop from an (H, W, C) image.

    A crop that downscales by more than `max_downscale` is sampled at a multiple of its size and
    then halved, which limits aliasing. `max_halvings` bounds that multiple, and so the cost.
    """
    factor, shift = image_from_crop
    halving_count = 0
    while abs(factor) > max_downscale and halving_count < max_halvings:
        factor /= 2
        shift -= factor * (0.5 + 0.5j)
        halving_count += 1
    side_length = crop_size << halving_count
    crop = cv2.warpAffine(
        image,
        Similarity(factor, shift).to_matrix(),
        (side_length, side_length),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=border_mode,
        borderValue=border_color,
    )
    for _ in range(halving_count):
        side_length //= 2
        crop = cv2.resize(crop, (side_length, side_length), interpolation=cv2.INTER_AREA)
    return cast("ImageArray", crop)
