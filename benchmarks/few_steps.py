"""sampler=fitted beside diffusers' schedulers on google/ddpm-cifar10-32, from the same noise.

Results are kept in the given folder, so that an interrupted run continues.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import diffusers
import numpy as np
import torch
from harness import print_table
from judging import Judge, features_of, kept

import driftlab
from driftlab.data import cifar10
from driftlab.inference.series import SampleSeries
from driftlab.metrics.extractors import Dinov2
from driftlab.samplers import Fitted, UniPC

NAME = "google/ddpm-cifar10-32"
SCHEDULERS = {
    "UniPC-2": (diffusers.UniPCMultistepScheduler, {}),
    "UniPC-3": (diffusers.UniPCMultistepScheduler, {"solver_order": 3}),
    "UniPC-3, Karras": (
        diffusers.UniPCMultistepScheduler,
        {"solver_order": 3, "use_karras_sigmas": True},
    ),
    "DPM-Solver++ 2M": (diffusers.DPMSolverMultistepScheduler, {}),
    "DEIS-3": (diffusers.DEISMultistepScheduler, {"solver_order": 3}),
}
SCREENING_IMAGES = 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--images", type=int, default=64)
parser.add_argument("--root", help="of CIFAR-10, for the DINOv2 comparison")
parser.add_argument("--scored", type=int, default=256, help="samples for that comparison")
parser.add_argument("--real", type=int, default=2000, help="test images for it")
parser.add_argument("--calls", type=int, nargs="+", default=[5, 10, 20], help="it takes the first")
options = parser.parse_args()
model = driftlab.load(NAME)
exact_model = driftlab.load(NAME, precision="32")
generator = torch.Generator().manual_seed(0)
NOISE = torch.cat([torch.randn(64, 3, 32, 32, generator=generator) for _ in range(64)])


def solved(name: str, count: int, solve: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    path = options.folder / f"{name}.pt"
    done = torch.load(path) if path.exists() else NOISE[:0]
    while len(done) < count:
        batch = NOISE[len(done) : min(len(done) + 16, count)].to(model.device)
        done = torch.cat([done, solve(batch).cpu()])
        torch.save(done, path)
    return done[:count]


def theirs(name: str, calls: int, count: int) -> torch.Tensor:
    def solve(x: torch.Tensor) -> torch.Tensor:
        kind, settings = SCHEDULERS[name]
        scheduler = kind(**settings)
        scheduler.set_timesteps(calls)
        for index in scheduler.timesteps:
            x = scheduler.step(model.network.unet(x, index).sample, index, x).prev_sample
        return x

    return solved(f"{name} {calls}", count, solve)


def ours(calls: int, count: int) -> torch.Tensor:
    series = SampleSeries(model, Fitted(nfe=calls))
    print(f"The fit for {calls} calls took {series.prepare()} network calls on single images.")
    return solved(
        f"fitted {calls}", count, partial(series.sampler.sample, series.denoiser(range(1)))
    )


def error(images: torch.Tensor) -> float:
    solve = partial(UniPC(steps=100, order=3).sample, exact_model.denoiser)
    return float(
        (images - solved("reference", len(images), solve)).square().flatten(1).mean(1).sqrt().mean()
    )


@cache
def best_scheduler(calls: int) -> str:
    return min(SCHEDULERS, key=lambda name: error(theirs(name, calls, SCREENING_IMAGES)))


def error_rows() -> Iterator[list[object]]:
    for calls in options.calls:
        name = best_scheduler(calls)
        peer, fitted = (
            error(theirs(name, calls, options.images)),
            error(ours(calls, options.images)),
        )
        yield [calls, name, peer, fitted, fitted / peer]


def quality_rows() -> Iterator[list[object]]:
    extractor, dataset = Dinov2(), cifar10(options.root)
    extractor.load(model.space, model.device)

    def features(name: str, items: np.ndarray | torch.Tensor) -> torch.Tensor:
        path = options.folder / f"features of {len(items)} {name}.pt"
        return kept(path, partial(features_of, items, extractor, model.device))

    judge = Judge(features("real", dataset.items[dataset.split[1][: options.real]]))
    name, decode, calls = best_scheduler(10), model.space.decode, options.calls[0]
    peer = [features(f"{name} 10", decode(theirs(name, 10, options.scored)))]
    fitted = [features(f"fitted {calls}", decode(ours(calls, options.scored)))]
    yield [f"{name}, 10 calls", *(f"{score:.4g}" for score in judge.scores(peer))]
    yield [f"fitted, {calls} calls", *(f"{score:.4g}" for score in judge.scores(fitted))]
    yield ["difference, 95% paired bootstrap", *judge.difference(fitted, peer)]


options.folder.mkdir(parents=True, exist_ok=True)
with torch.no_grad():
    print_table(["Calls", "Best scheduler", "Its error", "Fitted", "Ratio"], list(error_rows()))
    if options.root:
        print_table(["Sampler", "Frechet distance", "Kernel distance"], list(quality_rows()))
