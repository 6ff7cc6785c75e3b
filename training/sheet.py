"""`python -m training.sheet SOURCE --data ROOT`: draw a contact sheet of the labels as read."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np

from facealign_sdk import Face, FaceAlignError, draw
from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    compute_bounding_box,
    compute_box_center,
    make_centered_transform,
    warp_crop,
)
from facealign_sdk.io.encoding import encode_image
from facealign_sdk.io.images import load_image
from facealign_sdk.io.outputs import OutputFile
from facealign_sdk.markup import IBUG68, Markup
from training.datasets.labels import DataError
from training.datasets.sources import load_face_annotations

COLUMN_COUNT = 6
TILE_COUNT = 24
TILE_SIZE = 256
_FORMATS = {".png": "png", ".jpg": "jpg", ".jpeg": "jpg"}


def render_tile(
    image_path: Path, points: FloatArray, caption: str, *, numbered: bool = False
) -> ImageArray:
    """Return a (TILE_SIZE, TILE_SIZE, 3) crop with the (N, 2) `points`, except NaN ones."""
    indices = np.flatnonzero(~np.isnan(points[:, 0]))
    box = compute_bounding_box(points[indices])
    scale = 1.5 * float(np.max(box[2:] - box[:2])) / TILE_SIZE
    image_from_tile = make_centered_transform(scale, compute_box_center(box), TILE_SIZE)
    tile_points = image_from_tile.invert().apply(points[indices])
    has_curves = len(indices) == len(points) == len(IBUG68)
    markup = IBUG68 if has_curves else Markup(tuple(range(len(indices))))
    face = Face(tile_points, compute_bounding_box(tile_points), markup=markup)
    tile = draw(warp_crop(load_image(image_path), image_from_tile, TILE_SIZE, 3), [face])
    texts = [(caption, [4, TILE_SIZE - 6])]
    if numbered:
        texts += zip(map(str, indices), tile_points.astype(int).tolist(), strict=True)
    for text, origin in texts:
        cv2.putText(tile, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255, 255, 0))
    return tile


def write_sheet(tiles: Sequence[ImageArray], output: OutputFile) -> None:
    """Write `tiles` in rows, as PNG or JPEG according to the suffix of `output.path`."""
    if (image_format := _FORMATS.get(output.path.suffix.lower())) is None:
        raise FaceAlignError(f"--out must end in {', '.join(_FORMATS)}, not {output.path}")
    padded = [*tiles, *[np.zeros_like(tiles[0])] * (-len(tiles) % COLUMN_COUNT)]
    rows = [
        np.hstack(padded[start : start + COLUMN_COUNT])
        for start in range(0, len(padded), COLUMN_COUNT)
    ]
    output.write(encode_image(np.vstack(rows), image_format))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m training.sheet", description=__doc__)
    parser.add_argument("source", help="as in a recipe: a data set's name, or labels under ROOT")
    parser.add_argument("--data", type=Path, required=True, metavar="ROOT")
    parser.add_argument("--out", type=Path, default=Path("sheet.png"))
    parser.add_argument("--point-count", type=int, help="selects among a COCO file's categories")
    parser.add_argument("--overwrite", action="store_true", help="replace any file at --out")
    options = parser.parse_args(arguments)
    try:
        faces = load_face_annotations(options.source, options.data, options.point_count)
        sources = [options.data / options.source]
        output = OutputFile(options.out, sources, overwrite=options.overwrite)
        if options.out.exists() and any(options.out.samefile(face.path) for face in faces):
            raise FaceAlignError(f"--out {options.out} is a labeled image")
        sample = Random(0).sample(faces, min(len(faces), TILE_COUNT))
        # The numbered tile should show every point.
        sample.sort(key=lambda face: int(np.isnan(face.points).sum()))
        tiles = [
            render_tile(face.path, face.points, face.path.name, numbered=index == 0)
            for index, face in enumerate(sample)
        ]
        write_sheet(tiles, output)
    except (DataError, FaceAlignError) as error:
        sys.exit(f"error: {error}")
    print(f"read {len(faces)} faces of {len(faces[0].points)} points; see {options.out}")


if __name__ == "__main__":
    main()
