"""Sampling images/s at equal network calls, beside diffusers' DDIMPipeline, at 35.7M parameters."""

import argparse
import statistics
import time

import torch
from diffusers import DDIMPipeline, DDIMScheduler
from harness import median_and_range, print_table
from peer_training import diffusers_unet

from driftlab import hardware, process, samplers
from driftlab.model import Model
from driftlab.networks import UNet
from driftlab.spaces import ImageSpace


def main() -> None:
    device = hardware.choose_device()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=512 if device.type == "cuda" else 16)
    parser.add_argument("--steps", type=int, default=20 if device.type == "cuda" else 4)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    pipeline = DDIMPipeline(diffusers_unet().eval(), DDIMScheduler()).to(device)
    pipeline.set_progress_bar_config(disable=True)
    network, space = UNet((3, 32, 32)).eval().to(device), ImageSpace((3, 32, 32))
    method, sampler = (
        process.Method(process.linear_betas(), process.Noise()),
        samplers.DDIM(steps=options.steps),
    )

    def rate(who: str, dtype: torch.dtype) -> float:
        started = time.perf_counter()
        if who == "driftlab":
            Model(network, method, space, sampler, {}, device, dtype).sample(options.images)
        else:
            with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
                pipeline(options.images, num_inference_steps=options.steps, output_type="np")
        return options.images / (time.perf_counter() - started)

    dtypes = (
        [torch.bfloat16, torch.float32] if hardware.has_native_bf16(device) else [torch.float32]
    )
    rates = {(who, dtype): [] for dtype in dtypes for who in ("driftlab", "diffusers")}
    for _ in range(options.rounds + 1):  # the first round warms up
        for contestant, measured in rates.items():
            measured.append(rate(*contestant))
    default = statistics.median(rates["driftlab", dtypes[0]][1:])
    print(f"{hardware.describe(device)}, {options.images} images, {options.steps} calls each")
    print_table(
        ["Sampler", "Precision", "Images/s", "Speed-up of our default"],
        [
            [*who, median_and_range(r[1:]), default / statistics.median(r[1:])]
            for who, r in rates.items()
        ],
    )


if __name__ == "__main__":
    main()
