"""Sampling images/s at equal network calls, beside diffusers' DDIMPipeline, at 35.7M parameters."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from diffusers import DDIMPipeline, DDIMScheduler
from harness import QUIET, median_and_range, print_table, python, summary
from peers import diffusers_unet

import driftlab
from driftlab import samplers
from driftlab.runtime import hardware

DEVICE = hardware.choose_device()


def untrained_run(folder: Path) -> Path:
    data, run = folder / "images.npy", folder / "run"
    np.save(data, np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), dtype=np.uint8))
    settings = "method=ddpm data=array data.batch_size=2 model=large optim=adam trainer.max_steps=1"
    python("train.py", *settings.split(), *QUIET, f"data.path={data}", f"run_dir={run}")
    return run


def rates(run: Path, images: int, steps: int, rounds: int) -> dict[tuple[str, str], list[float]]:
    precisions = ["bf16", "32"] if hardware.has_native_bf16(DEVICE) else ["32"]
    models = {precision: driftlab.load(run, precision=precision) for precision in precisions}
    pipeline = DDIMPipeline(diffusers_unet().eval(), DDIMScheduler()).to(DEVICE)
    pipeline.set_progress_bar_config(disable=True)
    batch_size = models["32"].batch_size

    def command(precision: str, count: int) -> float:
        """By its own clock, which leaves out loading, and includes its first, cold batch."""
        with tempfile.TemporaryDirectory() as out:
            settings = [
                f"sampler.steps={steps}",
                f"trainer.precision={precision}",
                f"run_dir={out}",
            ]
            python("sample.py", f"ckpt={run}", "sampler=ddim", f"num_samples={count}", *settings)
            return summary(Path(out))["sample_seconds"]

    def library(precision: str, count: int) -> float:
        started = time.perf_counter()
        models[precision].sample(count, samplers.DDIM(steps=steps))
        return time.perf_counter() - started

    def peer(precision: str, count: int) -> float:
        started = time.perf_counter()
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=precision == "bf16"):
            for done in range(0, count, batch_size):
                pipeline(min(batch_size, count - done), num_inference_steps=steps, output_type="np")
        return time.perf_counter() - started

    for precision in precisions:  # to warm up
        library(precision, batch_size)
        peer(precision, batch_size)
    contestants = {"sample.py": command, "Model.sample": library, "DDIMPipeline": peer}
    measured = {(name, precision): [] for precision in precisions for name in contestants}
    for _ in range(rounds):
        for (name, precision), values in measured.items():
            values.append(images / contestants[name](precision, images))
    return measured


def main() -> None:
    on_gpu = DEVICE.type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=8192 if on_gpu else 32)
    parser.add_argument("--steps", type=int, default=20 if on_gpu else 6)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measured = rates(untrained_run(Path(folder)), **vars(options))

    median = {key: statistics.median(values) for key, values in measured.items()}
    print(f"{hardware.describe(DEVICE)}, {options.images} images, {options.steps} calls each")
    print_table(
        ["Sampler", "Precision", "Images/s", "Over the pipeline in float32", "At equal precision"],
        (
            [
                name,
                precision,
                median_and_range(values),
                median[name, precision] / median["DDIMPipeline", "32"],
                median[name, precision] / median["DDIMPipeline", precision],
            ]
            for (name, precision), values in measured.items()
        ),
    )


if __name__ == "__main__":
    main()
