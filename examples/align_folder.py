"""Stack a directory's faces for a recognition model: `python examples/align_folder.py DIRECTORY`.

`facealign crop` saves crops as files; this keeps them in memory, as ArcFace models take them.
"""

import sys
from pathlib import Path

import numpy as np

from facealign_sdk import Aligner, FaceAlignError, align_crop, read_image

CROP_SIZE = 112


def main(image_directory: str) -> None:
    aligner = Aligner(max_faces=1)
    crops = []
    for path in sorted(filter(Path.is_file, Path(image_directory).rglob("*"))):
        try:
            image = read_image(path)
        except FaceAlignError as error:
            print(error, file=sys.stderr)
            continue
        crops += [align_crop(image, face, CROP_SIZE)[0] for face in aligner.detect(image)]
    images = np.array(crops, np.float32).reshape(-1, CROP_SIZE, CROP_SIZE, 3)
    batch = images.transpose(0, 3, 1, 2) / 127.5 - 1
    print(f"a batch of shape {batch.shape}: RGB, from -1 to 1")


if __name__ == "__main__":
    main(*sys.argv[1:])
