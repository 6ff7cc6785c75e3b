"""`python -m benchmarks.accuracy --model NAME --data ROOT [--json]`"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.models import open_model
from benchmarks.suites import SUITES
from benchmarks.suites.results import extract_values, flatten_metrics
from facealign_sdk import FaceAlignError
from facealign_sdk.model.session import PRECISIONS
from training.datasets.labels import DataError


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description="Score a model.")
    parser.add_argument(
        "--model", default="default", help="a name in models/, or an exported model directory"
    )
    parser.add_argument(
        "--data", type=Path, required=True, help="the data root, or the labels for own_labels"
    )
    parser.add_argument("--precision", default="auto", choices=("auto", *PRECISIONS))
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=["300w"])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    results = {}
    try:
        with open_model(options.model, options.precision) as model:
            for suite in options.suites:
                results[suite] = SUITES[suite](model, options.data)
                if not options.json:
                    for name, metric in flatten_metrics(results[suite], f"{suite}."):
                        print(f"{name:52}{metric.value:8.3f}", flush=True)
    except (DataError, FaceAlignError, OSError) as error:
        sys.exit(f"error: {error}")
    if options.json:
        print(json.dumps(extract_values(results), indent=2))


if __name__ == "__main__":
    main()
