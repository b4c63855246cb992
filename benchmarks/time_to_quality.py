"""Minutes to a sample quality on a folder of photos: train.py beside diffusers' DDPM recipe.

Every contestant gets one thread, and its minutes are CPU time, so two may run side by side. Ours
are those of the whole command. Results are kept in the folder, so an interrupted run continues.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import peers
import torch
from diffusers import DDIMScheduler, DDPMScheduler
from harness import ROOT, print_table
from judging import Judge, features_of, kept
from torch import Tensor

import driftlab
from driftlab import data, samplers
from driftlab.metrics.extractors import Dinov2
from driftlab.spaces.pixels import ImageSpace, image_grid

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("photos", type=Path)
parser.add_argument("--size", type=int, default=128)
parser.add_argument("--minutes", type=float, default=30, help="the peer's")
parser.add_argument("--peer", nargs="+", default=["32,4,1e-3"], help="WIDTH,BATCH,RATE to try")
parser.add_argument("--pilot", type=float, default=1, help="minutes for each, if there are several")
parser.add_argument("--ours", nargs="+", default=["2.5"], help="MINUTES[,OVERRIDE,...]")
parser.add_argument("--released", nargs="*", default=[], help="CHECKOUT,OVERRIDE,...")
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
parser.add_argument("--samples", type=int, default=100)
parser.add_argument("--calls", type=int, default=20)
parser.add_argument("--only", choices=["peer", "others"])
options = parser.parse_args()
torch.set_num_threads(1)
DATASET = data.folder(options.photos, (options.size,) * 2, channels=3)
SPACE = ImageSpace((3, options.size, options.size))
SCHEDULERS = {"DDPM": DDPMScheduler(), "DDIM": DDIMScheduler()}


@cache
def extractor() -> Dinov2:
    chosen = Dinov2()
    chosen.load(SPACE, peers.DEVICE)
    return chosen


@cache
def judge() -> Judge:
    held_out = DATASET.take(DATASET.split[1])
    return Judge(
        kept(options.out / "real.pt", lambda: features_of(held_out, extractor(), peers.DEVICE))
    )


def judged(name: str, images: Tensor, seconds: float) -> dict[str, Tensor]:
    image_grid(images[:36].numpy()).save(options.out / f"{name}.png")
    features = features_of(images, extractor(), peers.DEVICE)
    return {"features": features, "minutes": torch.tensor(seconds / 60)}


def trained_peer(setting: str, minutes: float, seed: int) -> peers.Loop:
    width, batch_size, rate = map(float, setting.split(","))
    torch.manual_seed(seed)
    widths = tuple(int(width) * factor for factor in (1, 1, 2, 2, 4, 4))
    network = peers.diffusers_unet(options.size, widths, 4, norm_num_groups=8)
    loop = peers.Loop(network, peers.ddpm_loss(), rate, tuned=True)
    batches = peers.random_batches(DATASET.take(DATASET.split[0]), int(batch_size))
    if minutes:
        loop.run_for(60 * minutes, map(SPACE.encode, batches), time.process_time)
    return loop


def pilot_loss(setting: str) -> Tensor:
    loop = trained_peer(setting, options.pilot, 99)
    torch.manual_seed(0)
    with torch.no_grad(), loop.autocast():
        batches = SPACE.encode(DATASET.take(DATASET.split[0][:96])).to(peers.DEVICE).split(8)
        return torch.stack([loop.loss(loop.average, batch) for batch in batches]).mean()


@torch.no_grad()
def peer_samples(loop: peers.Loop, name: str, count: int) -> Tensor:
    scheduler, images = SCHEDULERS[name], []
    scheduler.set_timesteps(options.calls)
    for x in torch.randn(count, *SPACE.shape, device=peers.DEVICE).split(4):
        for t in scheduler.timesteps:
            with loop.autocast():
                noise = loop.average(x, t).sample.float()
            x = scheduler.step(noise, t, x).prev_sample
        images.append(SPACE.decode(x).cpu())
    return torch.cat(images)


def peer(setting: str, seed: int) -> dict[str, Tensor]:
    """A briefly trained model draws mere noise under some schedulers, so it gets its best."""
    loop = trained_peer(setting, 0, seed)
    path = options.out / f"peer-weights-{setting}-{seed}.pt"
    weights = kept(path, lambda: trained_peer(setting, options.minutes, seed).average.state_dict())
    loop.average.load_state_dict(weights)
    screened = {}
    for name in SCHEDULERS:
        trial = judged(f"peer-{seed}-{name}", peer_samples(loop, name, 8), 0)
        screened[name] = float(judge().scores([trial["features"]])[1])
    print(f"The schedulers' distances: {screened}", flush=True)
    images = peer_samples(loop, min(screened, key=screened.get), options.samples)
    return judged(f"peer-{seed}", images, 60 * options.minutes)


def command(name: str, checkout: Path, overrides: list[str], seed: int) -> dict[str, Tensor]:
    run = options.out / f"{name}-{seed}"
    source = ["data=folder", f"data.path={options.photos}", f"data.size={options.size}"]
    with tempfile.TemporaryDirectory() as empty_cache:  # so that decoding the photos counts
        own = {
            "PYTHONPATH": f"{checkout}/src",
            "OMP_NUM_THREADS": "1",
            "DRIFTLAB_CACHE": empty_cache,
        }
        arguments = [
            *source,
            "metrics=none",
            "logger=csv",
            *overrides,
            f"{seed=}",
            f"run_dir={run}",
        ]
        before = sum(os.times()[2:4])
        subprocess.run(
            [sys.executable, checkout / "train.py", *arguments],
            env=os.environ | own,
            check=True,
            stdout=subprocess.DEVNULL,
        )
    seconds = sum(os.times()[2:4]) - before
    images = driftlab.load(run).sample(options.samples, samplers.Automatic(nfe=options.calls))
    return judged(run.name, torch.from_numpy(images), seconds)


def main() -> None:
    options.out.mkdir(parents=True, exist_ok=True)
    results = {}

    def enter(name: str, make: object, *arguments: object) -> None:
        results[name] = [
            kept(options.out / f"{name}-{seed}.pt", lambda seed=seed: make(*arguments, seed))
            for seed in options.seeds
        ]

    if options.only != "others":
        losses = {
            setting: float(
                kept(options.out / f"pilot-{setting}.pt", lambda s=setting: pilot_loss(s))
            )
            for setting in options.peer * (len(options.peer) > 1)
        }
        print(f"The pilots' losses: {losses}", flush=True)
        best = min(options.peer, key=losses.get)
        enter(f"diffusers {best}", peer, best)
    if options.only != "peer":
        for checkout, *overrides in (text.split(",") for text in options.released):
            name = " ".join(["released", *overrides])
            enter(
                name, command, name.replace(" ", "_").replace("=", "-"), Path(checkout), overrides
            )
        for minutes, *overrides in (text.split(",") for text in options.ours):
            name, limit = (
                " ".join(["ours", minutes, *overrides]),
                f"+trainer.max_time={{minutes:{minutes}}}",
            )
            enter(
                name,
                command,
                name.replace(" ", "_").replace("=", "-").replace("/", "-"),
                ROOT,
                [limit, *overrides],
            )

    sets = {name: [run["features"] for run in runs] for name, runs in results.items()}
    print_table(
        ["Trainer", "Minutes", "Kernel distance, by seed", "Less the first row's, 95% interval"],
        (
            [
                name,
                max(float(run["minutes"]) for run in runs),
                ", ".join(f"{judge().scores([x])[1]:.3g}" for x in sets[name]),
                judge().difference(sets[name], next(iter(sets.values())))[1],
            ]
            for name, runs in results.items()
        ),
    )


if __name__ == "__main__":
    main()
