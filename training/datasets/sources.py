"""Resolves the source names of a recipe to annotations."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.terms import Terms, merge_terms
from training.datasets import coco_photos, mesh_labels, model_labels, readers, teacher_labels, terms
from training.datasets.custom import read_custom_dataset
from training.datasets.labels import DataError, FaceAnnotation, ImageAnnotation
from training.datasets.shapes import fill_unlabeled_points, impute_landmarks

TAUGHT_PREFIX = "taught-"
GLASSES = "glasses"
_MODEL_LABELED = ("fairface", "masked", "closed-eyes", "wider-faces", "not-faces", "iris-fairface")

type FaceReader = Callable[[Path], Iterable[FaceAnnotation]]


def _read_imputed_merl_rav(data_root: Path) -> Iterable[FaceAnnotation]:
    examples = [face.points for face in readers.read_300w_lp(data_root)]
    return impute_landmarks(readers.read_merl_rav(data_root), examples, IBUG68)


_PUBLISHED: dict[str, FaceReader] = {
    "300w": readers.read_300w,
    "merl-rav": _read_imputed_merl_rav,
    "300w-lp": readers.read_300w_lp,
}


def _add_irises(
    faces: Iterable[FaceAnnotation], labeled_faces: Iterable[FaceAnnotation]
) -> list[FaceAnnotation]:
    irises = {face.path: face.irises for face in labeled_faces}
    return [replace(face, irises=irises.get(face.path)) for face in faces]


def _read_published(data_root: Path, name: str) -> list[FaceAnnotation]:
    """Read the publisher's labels, with the teacher's irises if there are any."""
    is_taught = teacher_labels.get_path(data_root, name).exists()
    taught = teacher_labels.read_annotations(data_root, name) if is_taught else []
    return _add_irises(_PUBLISHED[name](data_root), taught)


def _read_iris_300w(data_root: Path) -> list[FaceAnnotation]:
    labeled_faces = model_labels.read_annotations(data_root, "iris-300w")
    return _add_irises(readers.read_300w(data_root), labeled_faces)


def _read_glasses(data_root: Path) -> list[FaceAnnotation]:
    """Return the faces, with closed and with open eyes, on which the loader draws glasses."""
    closed = list(model_labels.read_annotations(data_root, "closed-eyes"))
    return closed * 3 + list(readers.read_300w(data_root))[::4]


def _read_taught(data_root: Path, name: str) -> Iterable[FaceAnnotation]:
    """Read the teacher's labels. A published set keeps its own image ids and visibility."""
    is_taught = teacher_labels.get_path(data_root, name).exists()
    if not is_taught and model_labels.get_path(data_root, TAUGHT_PREFIX + name).exists():
        return model_labels.read_annotations(data_root, TAUGHT_PREFIX + name)
    faces = teacher_labels.read_annotations(data_root, name)
    if missing := next((face.path for face in faces if not face.path.is_file()), None):
        labels_path = teacher_labels.get_path(data_root, name)
        raise DataError(f"{labels_path}: the image {missing} is missing")
    if name not in _PUBLISHED:
        return faces
    published = {face.path: face for face in _PUBLISHED[name](data_root)}
    return [
        replace(
            face,
            image_id=original.image_id,
            visible=face.visible if original.visible is None else original.visible,
        )
        for face in faces
        if (original := published.get(face.path))
    ]


_FACE_SOURCES: dict[str, FaceReader] = {
    **{name: partial(_read_published, name=name) for name in _PUBLISHED},
    **{name: partial(model_labels.read_annotations, name=name) for name in _MODEL_LABELED},
    "iris-300w": _read_iris_300w,
    GLASSES: _read_glasses,
    mesh_labels.FACES: mesh_labels.read_faces,
    mesh_labels.NEGATIVES: mesh_labels.read_negatives,
    mesh_labels.UNLABELED_FACES: mesh_labels.read_unlabeled_faces,
    mesh_labels.COCO_FACES: mesh_labels.read_coco_faces,
}
IMAGE_SOURCES: dict[str, Callable[[Path], Iterable[ImageAnnotation]]] = {
    "wider": readers.read_wider,
    "no-faces": readers.read_no_faces,
    "monkeys": readers.read_monkeys,
    "coco-people": coco_photos.read_coco_people,
    "coco-backgrounds": coco_photos.read_coco_backgrounds,
}
# The terms of each built-in source's images and published labels.
_SOURCE_TERMS: dict[str, Terms] = {
    "300w": (terms.W300,),
    "merl-rav": (terms.MERL_RAV, terms.W300_LP),
    "300w-lp": (terms.W300_LP,),
    "fairface": (terms.FAIRFACE,),
    "masked": (terms.MASKED,),
    "closed-eyes": (terms.CEW,),
    "wider-faces": (terms.WIDER,),
    "not-faces": (terms.VOC, terms.MONKEYS, terms.WIDER, terms.W300, terms.MERL_RAV),
    "iris-fairface": (terms.FAIRFACE,),
    "iris-300w": (terms.W300,),
    GLASSES: (terms.CEW, terms.W300),
    mesh_labels.FACES: (terms.FAIRFACE,),
    mesh_labels.NEGATIVES: (terms.COCO,),
    mesh_labels.UNLABELED_FACES: (terms.FAIRFACE,),
    mesh_labels.COCO_FACES: (terms.COCO,),
    "wider": (terms.WIDER,),
    "no-faces": (terms.VOC,),
    "monkeys": (terms.MONKEYS,),
    "coco-people": (terms.COCO,),
    "coco-backgrounds": (terms.COCO,),
}
# The other sources whose model labels a source reads.
_LABEL_DEPENDENCIES = {
    GLASSES: ("closed-eyes",),
    mesh_labels.NEGATIVES: (mesh_labels.FACES,),
    mesh_labels.UNLABELED_FACES: (mesh_labels.FACES,),
    mesh_labels.COCO_FACES: (mesh_labels.FACES,),
}


def get_source_terms(source: str, root: Path) -> Terms:
    """Return the terms of a source's images and labels, and of any model that made the labels.

    A label file that is missing adds nothing here, since loading the source then fails.
    """
    if source == "no-faces":  # users put their own images there too
        return terms.read_declared_terms(source, root, _SOURCE_TERMS[source])
    name = source.removeprefix(TAUGHT_PREFIX)
    is_taught = name != source and not (root / source).exists()
    if is_taught:
        paths = [teacher_labels.get_path(root, name), model_labels.get_path(root, source)]
    elif source in _SOURCE_TERMS and not _is_shadowed_by_custom_data(source, root):
        names = source, *_LABEL_DEPENDENCIES.get(source, ())
        paths = [model_labels.get_path(root, label_name) for label_name in names]
        paths += [teacher_labels.get_path(root, source)] if source in _PUBLISHED else []
    else:
        return terms.read_declared_terms(source, root)
    label_terms = (terms.read_label_terms(path) for path in paths if path.exists())
    image_terms = (_SOURCE_TERMS.get(n, ()) for n in (name, *_LABEL_DEPENDENCIES.get(name, ())))
    return merge_terms(*image_terms, *label_terms)


def load_face_annotations(
    source: str, root: Path, point_count: int | None = None
) -> list[FaceAnnotation]:
    """Load a named source, or a user's own labels at the path `source` under `root`."""
    path = root / source
    if source in _FACE_SOURCES and not _is_shadowed_by_custom_data(source, root):
        faces = list(_FACE_SOURCES[source](root))
    elif path.exists():
        faces = read_custom_dataset(path, point_count)
    elif source.startswith(TAUGHT_PREFIX):
        faces = list(_read_taught(root, source.removeprefix(TAUGHT_PREFIX)))
    else:
        names = ", ".join((*_FACE_SOURCES, f"{TAUGHT_PREFIX}NAME"))
        raise DataError(f"{path} does not exist, and is none of {names}")
    if not faces:
        raise DataError(f"the source {source!r} holds no labeled face")
    if point_count not in {None, len(faces[0].points)}:
        raise DataError(f"{source} has {len(faces[0].points)} points, and the markup {point_count}")
    return faces


def _is_shadowed_by_custom_data(source: str, root: Path) -> bool:
    """Return whether a user's directory of `.pts` files has the name of a built-in source."""
    return source in {GLASSES, "masked"} and any((root / source).rglob("*.pts"))


def is_drawn_with_glasses(source: str, root: Path) -> bool:
    return source == GLASSES and not _is_shadowed_by_custom_data(source, root)


def load_image_annotations(source: str, root: Path) -> list[ImageAnnotation]:
    """Load one of `IMAGE_SOURCES`, or the boxes of a source of faces."""
    if source in IMAGE_SOURCES:
        return list(IMAGE_SOURCES[source](root))
    faces_by_path: dict[Path, list[FaceAnnotation]] = {}
    for face in fill_unlabeled_points(load_face_annotations(source, root)):
        faces_by_path.setdefault(face.path, []).append(face)
    return [
        ImageAnnotation(
            path,
            faces[0].image_id,
            np.array([compute_bounding_box(face.points) for face in faces]),
            np.ones(len(faces), np.float32),
        )
        for path, faces in faces_by_path.items()
    ]
