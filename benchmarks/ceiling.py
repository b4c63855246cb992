"""How near the transformers train to the speed of a large matrix product, through train.py."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from harness import median_and_range, print_table, seconds_per_step
from hydra.utils import instantiate
from torch.utils.flop_counter import FlopCounterMode

from driftlab.jobs.instantiation import choice
from driftlab.runtime import hardware

DEVICE = hardware.choose_device()
SHAPES = {"transformer": (3, 128, 128), "transformer_s": (4, 32, 32)}  # pixels, and like latents


def flop_per_second() -> float:
    """Of a large matrix product, at the precision that training picks."""
    dtype = torch.bfloat16 if hardware.has_native_bf16(DEVICE) else torch.float32
    size, best = 8192 if DEVICE.type == "cuda" else 2048, 0.0
    matrix = torch.randn(size, size, device=DEVICE, dtype=dtype)
    for _ in range(10):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = max(best, 2 * size**3 / (time.perf_counter() - started))
    return best


def flop_per_image(model: str, shape: tuple[int, ...]) -> int:
    """The network's products, forward and backward. The optimiser's do not count as work done."""
    config = choice("model", "transformer") | choice("model", model)
    config.pop("defaults", None)
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network = instantiate(config, shape)
        network(torch.zeros(1, *shape), torch.zeros(1)).sum().backward()
    return counter.get_total_flops()


def images_per_second(model: str, options: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "items.npy")
        items = np.random.default_rng(0).integers(0, 256, (1000, *SHAPES[model]), dtype=np.uint8)
        np.save(data, items if items.shape[1] == 3 else items.astype(np.float32) / 7)
        overrides = ["data=array", f"data.path={data}", "data.layout=nchw", f"model={model}"]
        overrides += [f"data.batch_size={options.batch_size}", "checkpoint.keep=0"]
        return options.batch_size / seconds_per_step(overrides, options.warmup, options.steps)[0]


def timing_parser(about: str, batch_size: int, warmup: int, steps: int) -> argparse.ArgumentParser:
    """`warmup` and `steps` are for a CPU. A GPU's steps are short, so it takes many."""
    on_gpu = DEVICE.type == "cuda"
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--batch-size", type=int, default=batch_size)
    parser.add_argument("--warmup", type=int, default=20 if on_gpu else warmup)
    parser.add_argument("--steps", type=int, default=100 if on_gpu else steps)
    parser.add_argument("--rounds", type=int, default=3)
    return parser


def main() -> None:
    options = timing_parser(__doc__, batch_size=32, warmup=2, steps=4).parse_args()
    limit, rows = flop_per_second(), []
    for model, shape in SHAPES.items():
        rates = [images_per_second(model, options) for _ in range(options.rounds)]
        cost = flop_per_image(model, shape)
        share = statistics.median(rates) * cost / limit
        rows.append([model, shape, cost / 1e9, median_and_range(rates), f"{share:.0%}"])
    print(f"{hardware.describe(DEVICE)}, batch {options.batch_size}, {limit / 1e9:.0f} GFLOP/s")
    print_table(["Model", "Items", "GFLOP an item", "Items/s", "Share of the ceiling"], rows)


if __name__ == "__main__":
    main()
