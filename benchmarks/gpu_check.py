"""Checks this machine before a long run, and writes one report to attach to a bug report.

Without a GPU it runs the same checks at a small size on the CPU.
"""

import argparse
import importlib.util
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from harness import QUIET, ROOT, python, random_inception_weights, summary
from safetensors.torch import load_file

from driftlab.metrics.extractors import Inception
from driftlab.runtime import hardware
from driftlab.runtime.console import duration
from driftlab.runtime.cores import usable_cores
from driftlab.runtime.errors import DriftlabError

GPUS = hardware.gpu_count("auto")
SHORT_RUN = [*QUIET, "logger=csv", "trainer.precision=32", "optim=adam", "optim.lr=1e-3"]


class Skipped(Exception):
    pass


def need(*packages: str) -> None:
    for package in packages:
        if not importlib.util.find_spec(package):
            raise Skipped(f"{package} is not installed.")


def numerics(folder: Path) -> str:
    return python("benchmarks/fast_paths.py").output


def methods_and_samplers(folder: Path) -> str:
    return python("benchmarks/every_choice.py", folder).output


def same_weights(folder: Path, run: str, other: str) -> str:
    mine, theirs = (
        torch.cat([w.flatten() for w in load_file(folder / name / "model.safetensors").values()])
        for name in (run, other)
    )
    gap = float((mine - theirs).norm() / theirs.norm())
    assert gap < 0.01, f"The weights differ by {gap:.2g} of their norm."
    return f"The weights differ from those of the {other} run by {gap:.2g} of their norm."


def resume_after_a_kill(folder: Path) -> str:
    options = [*SHORT_RUN, "model.dropout=0.1", "trainer.max_steps=100", "checkpoint.every_steps=9"]
    command = [sys.executable, ROOT / "train.py", *options, f"run_dir={folder}/killed"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None and not (folder / "killed/checkpoints/last.ckpt").exists():
            time.sleep(0.01)
        job.kill()
    assert job.returncode == -signal.SIGKILL, "The job ended before it could be killed."
    python("train.py", f"resume={folder}/killed")
    python("train.py", *options, f"run_dir={folder}/unbroken")
    return same_weights(folder, "killed", "unbroken")


def two_ranks(folder: Path) -> str:
    if GPUS == 1:
        raise Skipped("There is only one GPU.")
    for name, devices in {"one-rank": 1, "two-rank": 2}.items():
        options = [f"trainer.devices={devices}", "trainer.max_steps=20", f"run_dir={folder / name}"]
        python("train.py", *SHORT_RUN, *options)
    return same_weights(folder, "two-rank", "one-rank")


def default_job(folder: Path) -> str:
    need("torch_fidelity")
    try:
        weights, kind = options.weights or Inception().download(), "the real"
    except DriftlabError:
        weights, kind = random_inception_weights(folder / "inception.pth"), "random"
    data = [f"data.root={options.root}"]
    if not options.root:
        np.save(
            folder / "x.npy", np.random.default_rng(0).integers(0, 256, (2500, 32, 32, 3), "u1")
        )
        data = ["data._target_=driftlab.data.array", f"data.path={folder}/x.npy"]
    count = 1024 if GPUS else 2
    short = ["trainer.max_steps=30"] if GPUS else ["trainer.max_steps=1", "data.batch_size=2"]
    short += [] if GPUS else ["preview.num_samples=1", "held_out.num_items=2"]
    scores = [f"metrics.num_samples={count}", f"metrics.num_reference={count}"]
    job = python(
        "train.py",
        *("method=cfm", "data=cifar10", "logger=csv", "optim.horizon=400000", "checkpoint.keep=0"),
        *(*data, *short, *scores, f"metrics.weights={weights}", f"run_dir={folder}/run"),
        *([f"trainer.compile={True}"] if GPUS else []),
    )
    facts = summary(folder / "run")
    peak = facts["peak_gpu_bytes"] / 2**20 if GPUS else job.peak_mib
    return (
        f"Trained, previewed, exported and scored {count} samples with {kind} Inception weights "
        f"({facts['sampler']}, {facts['nfe']:g} network calls), in {peak:,.0f} MiB at most.\n\n"
        f"At that pace the closing score of 50,000 samples takes "
        f"{duration(facts['score_seconds'] * 50_000 / count)}."
    )


def speed(folder: Path) -> str:
    peers = {"torchcfm": ["torchcfm", "torchcfm-tuned"], "diffusers": ["diffusers-tuned"]}
    missing = [package for package in peers if not importlib.util.find_spec(package)]
    names = [name for package in peers if package not in missing for name in peers[package]]
    size = [] if GPUS else ["--batch-size", 8]
    table = python("benchmarks/training_speed.py", "--rounds", 1, *size, "--only", "cfm", *names)
    return table.output + "".join(f"\nSKIPPED: {name}, which is not installed." for name in missing)


def outcome(check: Callable[[Path], str]) -> tuple[str, str]:
    started, title = time.perf_counter(), check.__name__.replace("_", " ").capitalize()
    with tempfile.TemporaryDirectory() as folder:
        try:
            verdict, text = "passed", check(Path(folder))
        except Skipped as reason:
            verdict, text = "SKIPPED", str(reason)
        except (Exception, SystemExit) as error:
            verdict, text = "FAILED", f"```text\n{str(error)[-3000:]}\n```"
    heading = f"{title}: {verdict} ({time.perf_counter() - started:.0f} s)"
    print(heading, flush=True)
    return verdict, f"## {heading}\n\n{text.strip()}\n"


def main() -> None:
    started, device = time.perf_counter(), hardware.choose_device()
    machine = f"{GPUS} x {hardware.describe(device)}, CUDA {torch.version.cuda}."
    if not GPUS:
        machine = f"No GPU was found, so the checks ran small on the {hardware.describe(device)}."
    print(machine, flush=True)
    # What is timed runs alone. The other checks share the machine, a core each.
    os.environ["OMP_NUM_THREADS"] = "1"
    with ThreadPoolExecutor(usable_cores()) as pool:
        results = list(
            pool.map(outcome, [numerics, methods_and_samplers, resume_after_a_kill, two_ranks])
        )
    del os.environ["OMP_NUM_THREADS"]
    results += map(outcome, [default_job, speed])

    versions = f"torch {torch.__version__}, Python {platform.python_version()}"
    took = f"{usable_cores()} cores, {versions}. It took {duration(time.perf_counter() - started)}."
    report = "\n".join([f"# driftlab's GPU check\n\n{machine} {took}\n", *(t for _, t in results)])
    options.report.parent.mkdir(parents=True, exist_ok=True)
    options.report.write_text(re.sub(re.escape(str(Path.home())), "~", report))
    print(f"Report: {options.report}")
    sys.exit(any(verdict == "FAILED" for verdict, _ in results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", help="data.root, with CIFAR-10; by default the data is synthetic")
    parser.add_argument("--weights", help="Inception's; by default downloaded, or else random")
    parser.add_argument("--report", type=Path, default=Path("outputs/gpu-check.md"))
    options = parser.parse_args()
    main()
