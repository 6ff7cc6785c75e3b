"""`python -m benchmarks.pictures curves|worst --data ROOT --out FILE`: plot a model's errors."""

import argparse
import io
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import metrics
from benchmarks.models import open_model
from benchmarks.suites.landmarks import predict_300w, predict_aflw2000
from facealign_sdk import Aligner, FaceAlignError
from facealign_sdk.io.outputs import OutputFile
from training import sheet
from training.datasets.labels import DataError

_TEST_SETS = {
    "300-W": (predict_300w, "inter-ocular"),
    "AFLW2000-3D": (predict_aflw2000, "box size"),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.pictures", description=__doc__)
    parser.add_argument("picture", choices=("curves", "worst"))
    parser.add_argument("--models", nargs="+", default=["default"], help="`worst` takes the first")
    parser.add_argument("--test-set", choices=_TEST_SETS, default="300-W")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--overwrite", action="store_true", help="replace any file at --out")
    options = parser.parse_args()
    try:
        _write_plot(options)
    except (DataError, FaceAlignError) as error:
        sys.exit(f"error: {error}")


def _write_plot(options: argparse.Namespace) -> None:
    output = OutputFile(options.out, [options.data], overwrite=options.overwrite)
    predict, unit = _TEST_SETS[options.test_set]
    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name in options.models:
        with open_model(name) as model:
            paths, landmarks, errors = zip(*predict(Aligner(model), options.data), strict=True)
        if options.picture == "worst":
            tiles = [
                sheet.render_tile(
                    paths[index], landmarks[index], f"{errors[index]:.1f} {paths[index].name}"
                )
                for index in np.argsort(errors)[::-1][: sheet.TILE_COUNT]
            ]
            sheet.write_sheet(tiles, output)
            return
        auc = metrics.compute_curve_auc(errors)
        failure_rate = metrics.compute_failure_rate(errors)
        print(f"{name}: AUC {auc:.3f}, failure rate {failure_rate:.2f}%")
        axes.ecdf(errors, label=name)
    axes.set(
        xlim=(0, metrics.FAILURE_NME_THRESHOLD),
        xlabel=f"NME, {unit} (%)",
        ylabel=f"Fraction of {options.test_set}'s faces",
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(buffer := io.BytesIO(), format=options.out.suffix[1:] or None, dpi=110)
    output.write(buffer.getvalue())


if __name__ == "__main__":
    main()
