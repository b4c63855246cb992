"""The spiral and the digits: train.py at its defaults, beside a plain loop on torchcfm's networks.

The loop's training gets the time of our whole command: imports, previews and scoring included.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace

import digits_quality
import numpy as np
import spiral_quality
import torch
from harness import print_table, python
from peers import Loop, cfm_loss, random_batches
from torch import Tensor, nn
from torchcfm.models import MLP
from torchcfm.models.unet.unet import UNetModelWrapper

import driftlab
from driftlab import data
from driftlab.inference.model import Model


class PeerNetwork(nn.Module):
    """At the width of ours for the spiral, and the smallest that it can be for the digits."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        if len(shape) == 1:
            self.inner = MLP(shape[0], w=128, time_varying=True)
        else:
            self.inner = UNetModelWrapper(shape, 32, 1, [1, 1], attention_resolutions="1")

    def forward(self, time: Tensor, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return self.inner(torch.cat([x, time[:, None]], dim=1))
        return self.inner(time, x)


class InOurTime(nn.Module):
    """Which runs the other way."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, time: Tensor, condition: None = None) -> Tensor:
        return -self.network(1 - time, x)


def spiral_scores(model: Model) -> np.ndarray:
    points = model.sample(spiral_quality.DRAWS * spiral_quality.POINTS)
    return spiral_quality.relative_distances(points)


def digits_scores(model: Model) -> np.ndarray:
    return np.array(digits_quality.nearness_and_coverage(model.sample(500)))


def rows(
    name: str, batch_size: int, score: Callable[[Model], np.ndarray]
) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as run:
        seconds = python(
            "train.py", f"data={name}", f"seed={options.seed}", f"run_dir={run}"
        ).seconds
        model = driftlab.load(run)
    yield [name, "train.py", seconds, *score(model)]

    dataset, shape = getattr(data, name)(), model.space.shape
    items = model.space.encode(torch.tensor(dataset.items[dataset.split[0]], device=model.device))
    for rate in options.rates:
        torch.manual_seed(options.seed)
        loop = Loop(PeerNetwork(shape), cfm_loss(), rate, tuned=True, bf16=model.space.is_spatial)
        network = loop.run_for(seconds, random_batches(items, batch_size))
        peer = replace(model, network=InOurTime(network), dtype=torch.float32)
        yield [name, f"Adam {rate:g}, {loop.steps:,} steps", seconds, *score(peer)]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rates", type=float, nargs="+", default=[2e-3], help="the loop's")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
print_table(["Data", "Trainer", "Seconds", "W1", "Nearest"], rows("spiral", 256, spiral_scores))
print_table(
    ["Data", "Trainer", "Seconds", "Nearness", "Coverage"], rows("digits", 64, digits_scores)
)
