"""The record of the material from which a model derives, and of its terms."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, order=True)
class SourceTerms:
    """One data set or third-party model. The field names are stored keys."""

    name: str
    license: str
    attribution: str = ""
    commercial: bool = False
    """Whether `license` allows commercial use."""

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            expected_type = bool if key == "commercial" else str
            if not isinstance(value, expected_type):
                raise TypeError(f"`{key}` must be a {expected_type.__name__}, got {value!r}")


type Terms = tuple[SourceTerms, ...]


def make_unrecorded_terms(name: str) -> Terms:
    """Return the record of material with unknown terms, which is not cleared for commercial use."""
    return (SourceTerms(name, "not recorded"),)


def merge_terms(*records: Iterable[SourceTerms]) -> Terms:
    """Return the distinct entries of all `records`, sorted by name."""
    return tuple(sorted({entry for record in records for entry in record}))


def is_commercial(terms: Terms) -> bool:
    """Return whether there is a record, and all of it allows commercial use."""
    return bool(terms) and all(entry.commercial for entry in terms)


def parse_terms(rows: Iterable[dict[str, Any]]) -> Terms:
    return tuple(SourceTerms(**row) for row in rows)


def serialize_terms(terms: Terms) -> list[dict[str, Any]]:
    return [dict(vars(entry)) for entry in terms]
