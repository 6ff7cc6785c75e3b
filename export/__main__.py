"""`python -m export [--quantize]`"""

import argparse
import logging
import sys
from pathlib import Path

from export.mobile.files import export_mobile
from export.model_directory import export_model, read_settings
from export.parity import ParityError
from facealign_sdk import FaceAlignError
from facealign_sdk.model.loader import BUNDLED_DIRECTORY
from training.checkpoint import MODELS
from training.datasets.labels import DataError


def main() -> None:
    parser = argparse.ArgumentParser("python -m export", description="Turn checkpoints into ONNX.")
    parser.add_argument(
        "models", nargs="*", type=Path, help="checkpoint folders (default: every bundled model)"
    )
    parser.add_argument("--quantize", action="store_true", help="also write int8 files")
    parser.add_argument("--out", type=Path, help="write OUT/NAME, not into the package")
    parser.add_argument(
        "--target",
        choices=("sdk", "mobile"),
        default="sdk",
        help="mobile: one model's whole pipeline as one file, in OUT or build/mobile/NAME",
    )
    options = parser.parse_args()
    if options.target == "mobile":
        if len(options.models) > 1:
            parser.error(f"--target mobile takes one model, not {len(options.models)}")
    elif options.models and not options.out:
        parser.error("give --out for the folders that you name")
    logging.disable(logging.WARNING)  # the quantiser's advice does not apply to these graphs
    try:
        if options.target == "mobile":
            (source,) = options.models or [Path("default")]
            target = options.out or Path("build/mobile", source.resolve().name)
            for path in export_mobile(source, target, quantize=options.quantize):
                print(f"wrote {path} ({path.stat().st_size / 1000:,.0f} kB)")
            return
        sources = options.models or [
            path for path in sorted(MODELS.iterdir()) if read_settings(path).get("bundled")
        ]
        for source in sources:
            target = (options.out or BUNDLED_DIRECTORY) / source.resolve().name
            for path in export_model(source, target, quantize=options.quantize):
                print(f"wrote {path} ({path.stat().st_size / 1000:,.0f} kB)")
    except (DataError, FaceAlignError, ParityError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
