import math

import pytest

from benchmarks import gate
from benchmarks.performance.regression import Comparison
from benchmarks.suites.results import (
    make_error,
    make_failure_count,
    make_failure_rate,
    make_success_rate,
)


def make_outcomes(true_count, total_count=1000):
    return [index < true_count for index in range(total_count)]


@pytest.mark.parametrize(
    ("baseline", "passing", "failing"),
    [
        (4, make_error(4.029), make_error(4.031)),
        (4, make_error(1), make_error(math.nan)),
        (95, make_success_rate(make_outcomes(940)), make_success_rate(make_outcomes(939))),
        (95, make_success_rate(make_outcomes(1000)), make_success_rate([])),
        (100, make_success_rate(make_outcomes(19, 20)), make_success_rate(make_outcomes(18, 20))),
        (1, make_failure_rate(make_outcomes(20)), make_failure_rate(make_outcomes(21))),
        (0, make_failure_count(0), make_failure_count(1)),
    ],
)
def test_accuracy_gate_follows_declared_direction_and_tolerance(baseline, passing, failing):
    metrics = {"first": passing, "second": failing}
    (regression,) = gate.find_accuracy_regressions(metrics, dict.fromkeys(metrics, baseline))
    assert regression.startswith("second")


def test_accuracy_gate_rejects_missing_metric():
    assert list(gate.find_accuracy_regressions({}, {"name": 1})) == ["name was not measured"]


@pytest.mark.parametrize(
    ("name", "comparison", "expected_count"),
    [
        ("default.frame", Comparison(0.003, 1.05), 0),
        ("default.frame", Comparison(0.003, 1.25), 1),
        ("paper.given_box", Comparison(1 / 341, 1), 0),
        ("paper.given_box", Comparison(1 / 339, 1), 1),
    ],
)
def test_latency_gate_limits_time_ratio_and_frame_rate(name, comparison, expected_count):
    assert len(list(gate.find_latency_regressions({name: comparison}))) == expected_count
