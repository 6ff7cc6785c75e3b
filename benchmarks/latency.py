"""`python -m benchmarks.latency`: time each workload beside the peers that are installed.

Times are in milliseconds. `speedup.*` is a peer's time over ours; a lower `cost.*` is better.
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.performance.inputs import save_inputs
from benchmarks.performance.peers import DLIB_MODEL, PEERS
from benchmarks.performance.protocol import ProtocolOptions, measure_latency
from benchmarks.performance.timing import pin_to_one_core
from benchmarks.performance.workloads import CORE_WORKLOADS, EXTRA_WORKLOADS
from facealign_sdk.model.loader import list_bundled_models


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.latency", description=__doc__)
    add = parser.add_argument
    add("--model", default="default", help="timed on every workload, and profiled")
    add("--other-models", nargs="*", default=list_bundled_models(), help="timed on 640x480 frames")
    add("--workloads", nargs="+", default=[], choices=CORE_WORKLOADS + EXTRA_WORKLOADS)
    add("--data", type=Path, metavar="ROOT", help="time 40 faces of 300-W, not the sample portrait")
    add("--rounds", type=int, default=15)
    add(
        "--dlib",
        type=Path,
        default=DLIB_MODEL if DLIB_MODEL.exists() else None,
        help="its 68-point model",
    )
    add("--pfld", type=Path, help="pfld.onnx")
    add("--yunet", type=Path, help="YuNet's ONNX file")
    add("--mediapipe", type=Path, metavar="PYTHON", help="a Python that has mediapipe 0.10.21")
    add("--baseline", type=Path, metavar="CHECKOUT", help="also time the SDK of another checkout")
    add("--json", type=Path, metavar="FILE", help="also save the results")
    arguments = parser.parse_args()
    options = ProtocolOptions(
        model=arguments.model,
        other_models=arguments.other_models,
        workloads=arguments.workloads,
        round_count=arguments.rounds,
        peer_paths={peer: path for peer in PEERS if (path := getattr(arguments, peer))},
        mediapipe_python=arguments.mediapipe,
        baseline_checkout=arguments.baseline,
    )
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as directory:
        save_inputs(Path(directory), arguments.data)
        results = measure_latency(options, Path(directory))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))
    for name, value in results.items():
        print(f"{name:56}{value:10.3f}")


if __name__ == "__main__":
    main()
