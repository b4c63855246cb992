"""Training images/s on the 35.7M-parameter UNet: train.py and its peers in turn, on CPU or GPU."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from ceiling import DEVICE, flop_per_second, timing_parser
from harness import median_and_range, print_table, python, seconds_per_step

from driftlab.runtime import hardware

FLOP_PER_IMAGE = 3 * 12.4e9  # of the peers' network, forward and backward


def ours(method: str, data: Path, options: argparse.Namespace) -> tuple[float, float]:
    """As data=cifar10 sets it up, and with the choices that a full-length run would make."""
    overrides = [
        *f"method={method} data=array data.flip=true model=large optim=adam".split(),
        *f"data.batch_size={options.batch_size} optim.horizon=400000 checkpoint.keep=0".split(),
        f"data.path={data}",
    ]
    seconds, memory = seconds_per_step(overrides, options.warmup, options.steps)
    return options.batch_size / seconds, memory


def peer(name: str, data: Path, options: argparse.Namespace) -> tuple[float, float]:
    finished = python(
        "benchmarks/peer_training.py", name, data, options.batch_size, options.warmup, options.steps
    )
    result = json.loads(finished.output.splitlines()[-1])
    return result["images_per_second"], (result["peak_gpu_bytes"] or 0) / 2**20 or finished.peak_mib


def main() -> None:
    parser = timing_parser(__doc__, batch_size=128, warmup=1, steps=3)
    everyone = ["cfm", "otcfm", "torchcfm", "torchcfm-tuned", "diffusers-tuned"]
    parser.add_argument("--only", nargs="+", default=everyone, help="the first is the one compared")
    options = parser.parse_args()

    limit = flop_per_second() / FLOP_PER_IMAGE
    results = {name: [] for name in options.only}
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "images.npy")
        np.save(
            data, np.random.default_rng(0).integers(0, 256, (50_000, 32, 32, 3), dtype=np.uint8)
        )
        for _ in range(options.rounds):
            for name, measured in results.items():
                measured.append((ours if name in ("cfm", "otcfm") else peer)(name, data, options))

    print(f"{hardware.describe(DEVICE)}, batch {options.batch_size}, ceiling {limit:.3g} images/s")
    median = {name: statistics.median(rate for rate, _ in runs) for name, runs in results.items()}
    print_table(
        ["Trainer", "Images/s", f"Speed-up of {options.only[0]}", "Share of ceiling", "Peak MiB"],
        [
            [
                name,
                median_and_range([rate for rate, _ in runs]),
                median[options.only[0]] / median[name],
                f"{median[name] / limit:.0%}",
                round(max(memory for _, memory in runs)),
            ]
            for name, runs in results.items()
        ],
    )


if __name__ == "__main__":
    main()
