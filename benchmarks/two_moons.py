"""The two-moons posterior of sbibm (Lueckmann et al. 2021), beside sbi where it is installed.

The folder holds simulations.npz (x, condition) and reference.npz, with five observations and
2,000 draws from the true posterior of each. The score is the accuracy with which a classifier
tells samples from those draws, so 0.5 is perfect. Both sides get one thread.
"""

import argparse
import contextlib
import importlib.util
import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from harness import print_table
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

import driftlab

Posterior = Callable[[np.ndarray, int], np.ndarray]


def ours(pairs: dict[str, np.ndarray], seed: int) -> Posterior:
    with tempfile.TemporaryDirectory() as run:
        model = driftlab.train(
            "logger=csv", f"run_dir={run}", f"{seed=}", *options.overrides, data=pairs
        )
    return lambda observation, count: model.sample(count, condition=observation)


def spline_flow(pairs: dict[str, np.ndarray], seed: int) -> Posterior:
    from sbi.inference import NPE
    from sbi.utils import BoxUniform

    torch.manual_seed(seed)
    with tempfile.TemporaryDirectory() as logs, contextlib.chdir(logs):
        inference = NPE(BoxUniform(-torch.ones(2), torch.ones(2)), "nsf", show_progress_bars=False)
        theta, x = (torch.tensor(pairs[key]).float() for key in ("x", "condition"))
        inference.append_simulations(theta, x).train()
    posterior = inference.build_posterior()
    return lambda observation, count: posterior.sample(
        (count,), torch.tensor(observation).float(), show_progress_bars=False
    ).numpy()


def accuracy(samples: np.ndarray, truth: np.ndarray) -> float:
    both = (np.concatenate([samples, truth]) - truth.mean(0)) / truth.std(0)
    classifier = MLPClassifier((20, 20), max_iter=10_000, random_state=0)
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_score(classifier, both, np.arange(len(both)) < len(samples), cv=folds).mean()


def row(train: Callable[..., Posterior], seed: int) -> list[object]:
    reference = np.load(options.folder / "reference.npz")
    observations, truths = reference["observations"], reference["posteriors"]
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        posterior = train(dict(np.load(options.folder / "simulations.npz")), seed)
    seconds = time.process_time() - started
    scores = [accuracy(posterior(x, len(t)), t) for x, t in zip(observations, truths, strict=True)]
    return [train.__name__, seed, seconds, float(np.mean(scores))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    options = parser.parse_intermixed_args()
    torch.set_num_threads(1)
    trainers = [ours, spline_flow] if importlib.util.find_spec("sbi") else [ours]
    print_table(
        ["Method", "Seed", "CPU seconds", "Accuracy"],
        (row(train, seed) for seed in options.seeds for train in trainers),
    )
