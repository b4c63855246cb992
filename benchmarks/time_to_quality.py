"""Minutes to a sample quality on a folder of photos: train.py beside diffusers and a release.

Every contestant gets one thread, and its minutes are CPU time, so two may run side by side. Ours
are those of the whole command. Results are kept in the folder, so an interrupted run continues.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import peers
import torch
from diffusers import DDIMScheduler, DDPMScheduler
from harness import QUIET, ROOT, print_table
from judging import Judge, features_of, kept
from torch import Tensor

import driftlab
from driftlab import data, process, samplers
from driftlab.loggers.csv import read_rows
from driftlab.metrics import Score
from driftlab.metrics.copying import Copying
from driftlab.metrics.extractors import Dinov2
from driftlab.spaces.pixels import ImageSpace, image_grid

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("photos", type=Path)
parser.add_argument("--size", type=int, default=128)
parser.add_argument("--minutes", type=float, default=30, help="the rivals'")
parser.add_argument("--peer", nargs="*", default=["32,4,1e-3"], help="WIDTH,BATCH,RATE to try")
parser.add_argument("--pilot", type=float, default=1, help="minutes for each, if there are several")
parser.add_argument("--ours", nargs="*", default=["2.5"], help="MINUTES[,OVERRIDE,...]")
parser.add_argument("--released", type=Path, help="a checkout of version 0.1.0")
parser.add_argument("--batches", nargs="+", default=["4"], help="its batch sizes to try")
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
parser.add_argument("--samples", type=int, default=100)
parser.add_argument("--calls", type=int, default=20)
options = parser.parse_args()
torch.set_num_threads(1)
DATASET = data.folder(options.photos, (options.size,) * 2, channels=3)
SPACE = ImageSpace((3, options.size, options.size))
Result = dict[str, Tensor]
PILOT_SEED = 99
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


def judged(name: str, images: Tensor, seconds: float) -> Result:
    image_grid(images[:36].numpy()).save(options.out / f"{name}.png")
    features = features_of(images, extractor(), peers.DEVICE)
    return {"features": features, "minutes": torch.tensor(seconds / 60)}


def pilot_photos() -> tuple[Tensor, ...]:
    """Pilots are judged by their loss on these, with the same noise. None is held out."""
    torch.manual_seed(0)
    return SPACE.encode(DATASET.take(DATASET.split[0][:96])).to(peers.DEVICE).split(8)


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


def peer_pilot(setting: str) -> Tensor:
    loop = trained_peer(setting, options.pilot, PILOT_SEED)
    with torch.no_grad(), loop.autocast():
        return torch.stack([loop.loss(loop.average, x) for x in pilot_photos()]).mean()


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


def peer(setting: str, seed: int) -> Result:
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


def train(checkout: Path, overrides: list[str], seed: int) -> tuple[Path, float]:
    """Gives the run directory, and the seconds of the whole command."""
    run = options.out / re.sub(r"[^\w.]+", "-", f"run {' '.join(overrides)} {seed=}")
    shutil.rmtree(run, ignore_errors=True)  # an interrupted one
    arguments = ["data=folder", f"data.path={options.photos}", f"data.size={options.size}"]
    arguments += ["logger=csv", *overrides, f"{seed=}", f"run_dir={run}"]
    with tempfile.TemporaryDirectory() as empty_cache:  # so that decoding the photos counts
        own = {"PYTHONPATH": f"{checkout}/src", "DRIFTLAB_CACHE": empty_cache}
        before = sum(os.times()[2:4])
        subprocess.run(
            [sys.executable, checkout / "train.py", *arguments],
            env=os.environ | own | {"OMP_NUM_THREADS": "1"},
            check=True,
            stdout=subprocess.DEVNULL,
        )
    return run, sum(os.times()[2:4]) - before


def judged_run(run: Path, seconds: float) -> Result:
    sampler = samplers.Automatic(nfe=options.calls)
    images = torch.from_numpy(driftlab.load(run).sample(options.samples, sampler))
    check, score = Copying(SPACE, DATASET, peers.DEVICE), Score({}, {"num_samples": len(images)})
    check.add(range(len(images)), images, images)
    check.report(score)
    score.closest.save(options.out / f"{run.name}-closest.png")
    return judged(run.name, images, seconds) | {"copies": torch.tensor(check.copies)}


def ours(setting: str, seed: int) -> Result:
    minutes, *overrides = setting.split(",")
    limit = f"+trainer.max_time={{seconds:{round(60 * float(minutes))}}}"
    return judged_run(*train(ROOT, ["metrics=none", limit, *overrides], seed))


def trained_release(batch_size: str, minutes: float, seed: int) -> tuple[Path, float]:
    """It takes no time limit, so its pace is timed first. It is spared previews and scores."""
    overrides = [*QUIET, f"data.batch_size={batch_size}"]

    def seconds_per_step() -> Tensor:
        steps = ["trainer.log_every=2", "trainer.max_steps=12"]
        rows = read_rows(train(options.released, [*overrides, *steps], 0)[0] / "metrics.csv")
        return torch.tensor(rows[12]["speed/train_seconds"] - rows[2]["speed/train_seconds"]) / 10

    steps = int(60 * minutes / kept(options.out / f"pace-{batch_size}.pt", seconds_per_step))
    return train(options.released, [*overrides, f"trainer.max_steps={steps}"], seed)


def release_pilot(batch_size: str) -> Tensor:
    denoiser = driftlab.load(trained_release(batch_size, options.pilot, PILOT_SEED)[0]).denoiser
    batches = (
        process.Batch(x, torch.randn_like(x), torch.rand(len(x)).double()) for x in pilot_photos()
    )
    with torch.no_grad():
        return torch.cat([process.flow_matching_loss(denoiser, each) for each in batches]).mean()


def release(batch_size: str, seed: int) -> Result:
    return judged_run(*trained_release(batch_size, options.minutes, seed))


def best_of(settings: list[str], pilot: Callable[[str], Tensor]) -> str:
    if len(settings) == 1:
        return settings[0]
    losses = {s: float(kept(options.out / f"pilot-{s}.pt", partial(pilot, s))) for s in settings}
    print(f"The pilots' losses: {losses}", flush=True)
    return min(losses, key=losses.get)


def main() -> None:
    options.out.mkdir(parents=True, exist_ok=True)
    results = {}

    def enter(trainer: str, make: Callable[[str, int], Result], setting: str) -> None:
        name = f"{trainer} {setting}".replace("/", "-")
        results[name] = [
            kept(options.out / f"{name}-{seed}.pt", partial(make, setting, seed))
            for seed in options.seeds
        ]

    if options.peer:
        enter("diffusers", peer, best_of(options.peer, peer_pilot))
    if options.released:
        enter("0.1.0 at batch", release, best_of(options.batches, release_pilot))
    for setting in options.ours:
        enter("ours", ours, setting)

    sets = {name: [run["features"] for run in runs] for name, runs in results.items()}
    print_table(
        ["Trainer", "Minutes", "Kernel distance, by seed", "Less row 1's, 95% interval", "Copies"],
        (
            [
                name,
                max(float(run["minutes"]) for run in runs),
                ", ".join(f"{judge().scores([x])[1]:.3g}" for x in sets[name]),
                judge().difference(sets[name], next(iter(sets.values())))[1],
                ", ".join(str(int(run["copies"])) for run in runs if "copies" in run),
            ]
            for name, runs in results.items()
        ),
    )


if __name__ == "__main__":
    main()
