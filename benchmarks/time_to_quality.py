"""Minutes of training to a sample quality: train.py beside torchcfm's recipe, on one network.

Each side trains a fixed number of steps, and its minutes are those steps at its measured pace,
for which the sides take turns. Results are kept in the folder, so an interrupted run continues.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from harness import QUIET, median_and_range, print_table, python, seconds_per_step
from judging import Judge, features_of, kept

import driftlab
from driftlab.jobs import building
from driftlab.metrics.extractors import Dinov2
from driftlab.storage import formats

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("overrides", nargs="+", help="for train.py: the data, model and method")
parser.add_argument("--peer-steps", type=int, default=600)
parser.add_argument("--peer-rates", type=float, nargs="+", default=[2e-4, 2e-3])
parser.add_argument("--steps", type=int, nargs="+", default=[500], help="ours")
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
parser.add_argument("--samples", type=int, default=2000)
parser.add_argument("--calls", type=int, default=10)
parser.add_argument("--rounds", type=int, default=3, help="of timing")
options = parser.parse_intermixed_args()


def ours(steps: int, seed: int) -> Path:
    run = options.folder / f"ours-{steps}-{seed}"
    if not (run / "summary.json").exists():
        place = f"resume={run}" if (run / "config.yaml").exists() else f"run_dir={run}"
        python(
            "train.py", *options.overrides, *QUIET, f"trainer.max_steps={steps}", f"{seed=}", place
        )
    return run


def peer(rate: float, seed: int) -> Path:
    run = options.folder / f"peer-{rate}-{options.peer_steps}-{seed}"
    if not run.exists():
        plain_loop(run, options.peer_steps, "--lr", rate, "--seed", seed)
    return run


def plain_loop(run: Path, steps: int, *arguments: object) -> float:
    finished = python("benchmarks/plain_loop.py", ours(1, 0), run, "--steps", steps, *arguments)
    return float(finished.output.split()[-1])


def paces() -> torch.Tensor:
    """Seconds a step, as (rounds, the peer and ours)."""
    with tempfile.TemporaryDirectory() as folder:
        return torch.tensor(
            [
                [plain_loop(Path(folder), 6), seconds_per_step(options.overrides, 8, 16)[0]]
                for _ in range(options.rounds)
            ]
        )


@cache
def extractor() -> Dinov2:
    chosen, model = Dinov2(), driftlab.load(ours(1, 0))
    chosen.load(model.space, model.device)
    return chosen


def real_features() -> torch.Tensor:
    dataset = building.build_dataset(formats.read_model(str(ours(1, 0))).header.config["data"])
    held_out = dataset.items[dataset.split[1][: options.samples]]
    return features_of(held_out, extractor(), driftlab.load(ours(1, 0)).device)


def sample_features(run: Path) -> torch.Tensor:
    def make() -> torch.Tensor:
        model = driftlab.load(run)
        images = model.sample(options.samples, replace(model.sampler, nfe=options.calls))
        return features_of(images, extractor(), model.device)

    return kept(run / f"dinov2-{options.samples}-{options.calls}.pt", make)


def main() -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    judge = Judge(kept(options.folder / f"dinov2-{options.samples}.pt", real_features))
    peers = {
        f"Adam {rate:g}": [sample_features(peer(rate, seed)) for seed in options.seeds]
        for rate in options.peer_rates
    }
    own = {
        steps: [sample_features(ours(steps, seed)) for seed in options.seeds]
        for steps in options.steps
    }
    peer_pace, our_pace = kept(options.folder / "paces.pt", paces).T / 60
    peer_minutes = (options.peer_steps * peer_pace).tolist()

    def row(name: str, minutes: list[float], sets: list[torch.Tensor]) -> list[object]:
        by_seed = zip(*(judge.scores([x]) for x in sets), strict=True)
        cells = [", ".join(f"{score:.4g}" for score in scores) for scores in by_seed]
        speed_up = statistics.median(peer_minutes) / statistics.median(minutes)
        return [name, median_and_range(minutes), speed_up, *cells]

    print_table(
        ["Trainer", "Minutes", "Speed-up", "Frechet, by seed", "Kernel, by seed"],
        [
            *(row(name, peer_minutes, sets) for name, sets in peers.items()),
            *(row(f"Ours, {n} steps", (n * our_pace).tolist(), sets) for n, sets in own.items()),
        ],
    )
    print_table(
        ["Difference, 95% paired bootstrap", "Frechet", "Kernel"],
        (
            [f"Ours at {steps} steps, less {name}", *judge.difference(sets, theirs)]
            for steps, sets in own.items()
            for name, theirs in peers.items()
        ),
    )


if __name__ == "__main__":
    main()
