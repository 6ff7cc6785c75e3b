"""Writes images, and labels in each format that users bring."""

import json

import numpy as np
from PIL import ExifTags, Image

IMAGE_NAME = "my face.png"
IMAGE_SIZE = (240, 200)
POINTS = np.arange(196, dtype=np.float32).reshape(98, 2)
FIVE_POINTS = np.array([(30, 40), (90, 42), (60, 70), (40, 100), (80, 102)], np.float32)
CVAT_HEADER = {"licenses": [{"name": "", "id": 0, "url": ""}]}
LABEL_STUDIO_HEADER = {"info": {"contributor": "Label Studio"}}


def format_pts(points):
    rows = "".join(f"{x} {y}\n" for x, y in np.nan_to_num(points + 1, nan=-1))
    return f"version: 1\nn_points: {len(points)}\n{{\n{rows}}}\n"


def format_box(points, names=None, attributes=""):
    parts = sorted(
        f"<part name='{name}' x='{x}' y='{y}'/>"
        for name, (x, y) in zip(names or range(len(points)), points, strict=True)
        if not np.isnan(x)
    )
    return f"<box {attributes}>\n{'\n'.join(parts)}</box>"


def format_imglab(*boxes, name=IMAGE_NAME, attributes="", comment=""):
    return (
        "<?xml version='1.0' encoding='ISO-8859-1'?>"
        f"<dataset><comment>{comment}</comment><images>\n"
        f"<image file='{name}' {attributes}>\n{''.join(boxes)}</image></images></dataset>"
    )


def make_annotation(points, **fields):
    keypoints = np.nan_to_num(np.c_[points, 2 + 0 * points[:, 0]]).ravel().tolist()
    return {"id": 7, "image_id": 1, "category_id": 1, "keypoints": keypoints} | fields


def format_coco(*annotations, name=IMAGE_NAME, size=(None, None), **header):
    image = {"id": 1, "file_name": name, "width": size[0], "height": size[1]}
    return json.dumps({"images": [image], "annotations": annotations} | header)


def format_wflw(points, name=IMAGE_NAME):
    return f"\n{' '.join(map(str, points.ravel()))} 0 0 9 9 0 0 0 0 0 0 {name}\n"


FORMATTERS = {
    "my face.pts": format_pts,
    "labels.xml": lambda points: format_imglab(format_box(points)),
    "labels.json": lambda points: format_coco(make_annotation(points)),
    "labels.txt": format_wflw,
}


def write_image(path, orientation=1, image=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"quality": 100} if path.suffix == ".jpg" else {}
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    (image or Image.new("RGB", IMAGE_SIZE)).save(path, exif=exif.tobytes(), **options)
    return path


def write_labels(path, text, encoding="utf-8"):
    """Write `text` with Windows line ends, and return the source that names it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    return path.parent if path.suffix == ".pts" else path
