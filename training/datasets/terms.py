"""The terms of each data set, of a user's own data, and of stored labels."""

import json
import tomllib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from facealign_sdk.model.terms import (
    SourceTerms,
    Terms,
    make_unrecorded_terms,
    parse_terms,
    serialize_terms,
)
from training.datasets.labels import DataError

DECLARATIONS_FILE_NAME = "terms.toml"
_RESEARCH_ONLY = "non-commercial research only"
_UNSTATED = "none stated"

W300 = SourceTerms("300-W", _RESEARCH_ONLY, "Sagonas et al., iBUG group")
W300_LP = SourceTerms("300W-LP", _RESEARCH_ONLY, "Zhu et al. 2016")
MERL_RAV = SourceTerms("MERL-RAV", _RESEARCH_ONLY, "Kumar et al. 2020; Köstinger et al. 2011")
WIDER = SourceTerms("WIDER FACE", "CC BY-NC-ND 4.0", "Yang et al. 2016")
VOC = SourceTerms("PASCAL VOC 2007", _UNSTATED, "Everingham et al.")
CEW = SourceTerms("Closed Eyes in the Wild", _UNSTATED, "Song et al. 2014")
MASKED = SourceTerms("Masked faces", _UNSTATED, "The Face-Mask-Detection project")
MONKEYS = SourceTerms("10 Monkey Species", _UNSTATED)
FAIRFACE = SourceTerms("FairFace", "CC BY 4.0", "Kärkkäinen and Joo 2021", commercial=True)
COCO = SourceTerms(
    "COCO 2017, photos with license 4, 7 or 8",
    "annotations CC BY 4.0; photos CC BY 2.0, or no known copyright restrictions",
    "COCO Consortium (Lin et al. 2014), and the photographers at each photo's `flickr_url`",
    commercial=True,
)
MEDIAPIPE = SourceTerms("MediaPipe Face Mesh", "Apache-2.0", "Google LLC", commercial=True)


def read_declared_terms(name: str, data_root: Path, default: Terms = ()) -> Terms:
    """Return the table `name` of the data root's `terms.toml`, `default` or an unrecorded entry."""
    path = data_root / DECLARATIONS_FILE_NAME
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        if name in tables:
            return (SourceTerms(**{"name": name} | tables[name]),)
    except (TypeError, ValueError) as error:
        raise DataError(f"{path}: {error}") from error
    return default or make_unrecorded_terms(Path(name).name)  # a record holds no absolute path


def encode_label_terms(terms: Terms) -> str:
    """Return the value of a label file's key `terms`: the record of whatever made the labels."""
    return json.dumps(serialize_terms(terms))


def read_label_terms(path: Path) -> Terms:
    """Return the record in an `.npz` file of labels. A file without one is not cleared."""
    try:
        with np.load(path) as file:
            terms = parse_terms(json.loads(file["terms"].item())) if "terms" in file else ()
    except (BadZipFile, EOFError, TypeError, ValueError) as error:
        raise DataError(f"{path}: {error}") from error
    return terms or make_unrecorded_terms(f"the model behind {path.parent.name}/{path.name}")
