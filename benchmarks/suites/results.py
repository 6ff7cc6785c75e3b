"""What a suite returns: named metrics, each with its direction and its regression tolerance."""

from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from benchmarks.metrics import compute_mean_percent

# Processors round differently, which moves an error slightly and flips borderline faces.
ERROR_RELATIVE_TOLERANCE = 0.005
ERROR_ABSOLUTE_TOLERANCE = 0.01
RATE_TOLERANCE = 1.0  # percentage points


class Direction(IntEnum):
    LOWER_IS_BETTER = -1
    INFORMATIONAL = 0
    HIGHER_IS_BETTER = 1


class Metric(NamedTuple):
    value: float
    direction: Direction = Direction.INFORMATIONAL
    absolute_tolerance: float = 0
    relative_tolerance: float = 0

    def compute_limit(self, baseline: float) -> float:
        """Return the worst value that is not a regression from `baseline`."""
        tolerance = self.absolute_tolerance + self.relative_tolerance * baseline
        return baseline - self.direction * tolerance


type Metrics = Mapping[str, Metric | Metrics]
type Outcomes = Iterable[bool | np.bool_]


def make_error(value: float | np.floating[Any]) -> Metric:
    return Metric(
        float(value), Direction.LOWER_IS_BETTER, ERROR_ABSOLUTE_TOLERANCE, ERROR_RELATIVE_TOLERANCE
    )


def make_score(value: float) -> Metric:
    """Wrap a score between 0 and 1, such as an area under a curve."""
    return Metric(float(value), Direction.HIGHER_IS_BETTER, RATE_TOLERANCE / 100)


def make_failure_count(count: int, tolerance: int = 0) -> Metric:
    return Metric(count, Direction.LOWER_IS_BETTER, tolerance)


def _make_rate(outcomes: Outcomes, direction: Direction, tolerated_count: int) -> Metric:
    samples = list(outcomes)
    if not samples:
        return Metric(np.nan, direction)
    # The extra half sample absorbs the rounding of a recorded baseline.
    tolerance = max(RATE_TOLERANCE, 100 * (tolerated_count + 0.5) / len(samples))
    return Metric(compute_mean_percent(samples), direction, tolerance)


def make_success_rate(outcomes: Outcomes, tolerated_count: int = 1) -> Metric:
    """Return the percentage of true `outcomes`.

    Its tolerance is `RATE_TOLERANCE`, or `tolerated_count` changed outcomes if that is more.
    """
    return _make_rate(outcomes, Direction.HIGHER_IS_BETTER, tolerated_count)


def make_failure_rate(outcomes: Outcomes, tolerated_count: int = 1) -> Metric:
    """Like `make_success_rate`, for `outcomes` that should be false."""
    return _make_rate(outcomes, Direction.LOWER_IS_BETTER, tolerated_count)


def flatten_metrics(metrics: Metrics, prefix: str = "") -> Iterator[tuple[str, Metric]]:
    """Yield each metric with its dotted name, such as "300w.full.inter_ocular"."""
    for name, item in metrics.items():
        if isinstance(item, Metric):
            yield prefix + name, item
        else:
            yield from flatten_metrics(item, f"{prefix}{name}.")


def extract_values(metrics: Metrics) -> dict[str, Any]:
    """Return the same nested names with plain numbers, for JSON."""
    return {
        name: item.value if isinstance(item, Metric) else extract_values(item)
        for name, item in metrics.items()
    }
