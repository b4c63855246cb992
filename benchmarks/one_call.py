"""MeanFlow beside cfm and reflow at equal training time, and autoguidance at equal calls.

Time is the processor's, on one thread, so that other jobs do not count.
"""

import argparse
import contextlib
import io
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from harness import QUIET, print_table, summary
from lightning.pytorch.callbacks import timer
from mnist_quality import Judge
from spiral_quality import DRAWS, POINTS, relative_distances

import driftlab
from driftlab.inference.model import Model
from driftlab.samplers import Euler, MeanFlow, Midpoint

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("data", choices=["spiral", "mnist"])
parser.add_argument("overrides", nargs="*")
parser.add_argument("--root", default="data")
parser.add_argument("--seconds", type=float, default=60)
parser.add_argument("--pairs", type=int, default=20_000, help="for reflow")
parser.add_argument("--guidance", type=float, default=1.5)
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
parser.add_argument("--only", nargs="+", default=["cfm", "reflow", "meanflow"])
options = parser.parse_intermixed_args()
torch.set_num_threads(1)
timer.time = SimpleNamespace(monotonic=time.process_time)  # the clock of trainer.max_time
JUDGE = Judge(options.root) if options.data == "mnist" else None


def trained(run: Path, seed: int, seconds: float, *overrides: str) -> Model:
    if not (run / "summary.json").exists():
        data = [f"data={options.data}", f"data.root={options.root}", *options.overrides]
        length = ["trainer.max_steps=1000000", f"+trainer.max_time={{seconds:{seconds}}}"]
        with contextlib.redirect_stdout(io.StringIO()):
            driftlab.train(
                *QUIET, *data, *length, *overrides, "logger=csv", f"{seed=}", f"run_dir={run}"
            )
    return driftlab.load(run)


def judged(model: Model, seed: int, sampler: object, **how: object) -> str:
    if JUDGE:
        return JUDGE.verdict(model.sample(1000, sampler, seed=seed, **how), np.zeros(1000))[1]
    points = model.sample(DRAWS * POINTS, sampler, seed=seed, **how)
    return ", ".join(f"{distance:.2f}" for distance in relative_distances(points))


def cfm(run: Path, seed: int) -> Iterator[tuple[str, str]]:
    model = trained(run, seed, options.seconds)
    yield "Euler, 10 calls", judged(model, seed, Euler(steps=10))
    yield "midpoint, 20 calls", judged(model, seed, Midpoint(nfe=20))
    guided = {"guide": driftlab.load(run / "guide.safetensors"), "guidance": options.guidance}
    yield "the same with autoguidance", judged(model, seed, Midpoint(nfe=20), **guided)


def reflow(run: Path, seed: int) -> Iterator[tuple[str, str]]:
    """Half of the time goes to cfm, and the rest to drawing the pairs and training on them."""
    teacher = trained(source := run.with_name(f"teacher-{seed}"), seed, options.seconds / 2)
    started = time.process_time()
    teacher.sample(options.pairs // 10, Euler(steps=10))
    left = options.seconds / 2 - 10 * (time.process_time() - started)
    pairs = [f"method.coupling.count={options.pairs}", "method.coupling.nfe=10"]
    model = trained(run, seed, left, "method=reflow", f"init={source}", *pairs)
    for calls in (1, 2):
        yield f"{calls} calls", judged(model, seed, Euler(steps=calls))


def meanflow(run: Path, seed: int) -> Iterator[tuple[str, str]]:
    model = trained(run, seed, options.seconds, "method=meanflow")
    for calls in (1, 2):
        yield f"{calls} calls", judged(model, seed, MeanFlow(steps=calls))


print_table(
    ["Method", "Seed", "Steps", "Sampling", "Frechet distance" if JUDGE else "W1, nearest"],
    (
        [name, seed, summary(run)["step"], *row]
        for seed in options.seeds
        for name in options.only
        for run in [options.out / f"{name}-{seed}"]
        for row in {"cfm": cfm, "reflow": reflow, "meanflow": meanflow}[name](run, seed)
    ),
)
