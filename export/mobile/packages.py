"""`python -m export.mobile.packages`: rewrite the graphs inside the three app packages."""

import argparse
from pathlib import Path

from export.mobile.graphs import GraphBuilder
from facealign_sdk.io.files import write_atomically
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.session import SessionFactory

PACKAGES_DIRECTORY = Path(__file__).parents[2] / "packages"
PACKAGED_MODEL_NAMES = "default", "fast", "mesh"
# Each package's tools need its own copy. Git stores equal files once.
_MODEL_DIRECTORIES = (
    "web/models",
    "android/src/main/resources/facealign/models",
    "ios/Sources/FaceAlign/Models",
)


def build_package_files() -> dict[Path, bytes]:
    """Return the contents that each package's graphs must have."""
    files: dict[Path, bytes] = {}
    for name in PACKAGED_MODEL_NAMES:
        # In WebAssembly int8 is no faster, and it is further from the SDK's results.
        graph = GraphBuilder(load_model(name, SessionFactory("fp32"))).build_app_graph()
        paths = (
            PACKAGES_DIRECTORY / directory / f"{name}.onnx" for directory in _MODEL_DIRECTORIES
        )
        files |= dict.fromkeys(paths, graph.SerializeToString())
    return files


def main() -> None:
    argparse.ArgumentParser("python -m export.mobile.packages", description=__doc__).parse_args()
    for path, contents in build_package_files().items():
        write_atomically(path, contents)
        print(f"wrote {path} ({len(contents) / 1000:,.0f} kB)")


if __name__ == "__main__":
    main()
