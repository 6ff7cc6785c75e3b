"""`python -m benchmarks.performance.sdk_worker INPUT_DIRECTORY CHECKOUT`: time a checkout's SDK.

Workloads are named `MODEL.WORKLOAD`.
"""

import sys
from functools import partial
from pathlib import Path

from benchmarks.performance.timing import Workload, serve_rounds


def main() -> None:
    input_directory, checkout = map(Path, sys.argv[1:])
    sys.path.insert(0, str(checkout))
    import facealign_sdk
    from benchmarks.performance.workloads import build_workload

    if Path(facealign_sdk.__file__).parents[1] != checkout:
        sys.exit(f"{checkout} has no facealign_sdk package")

    def get_workload(name: str) -> Workload | None:
        model, _, workload_name = name.rpartition(".")
        if not (checkout / "facealign_sdk/models" / model).is_dir():
            return None
        return build_workload(workload_name, partial(facealign_sdk.Aligner, model), input_directory)

    serve_rounds(get_workload)


if __name__ == "__main__":
    main()
