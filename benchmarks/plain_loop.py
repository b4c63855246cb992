"""A plain training loop with torchcfm's recipe: Adam at a constant rate, clipping and an EMA.

The warm-up and the EMA each span a twentieth of the run: at their published lengths, neither
would end. As a script, it trains the network of one of our runs afresh, and leaves an export.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from driftlab.jobs import building
from driftlab.networks import winograd
from driftlab.runtime import hardware
from driftlab.storage import formats
from driftlab.storage.directory import RunDirectory
from driftlab.storage.saved_model import SavedModel

Loss = Callable[[nn.Module, Tensor], Tensor]


def cfm_loss() -> Loss:
    from torchcfm.conditional_flow_matching import ConditionalFlowMatcher

    matcher = ConditionalFlowMatcher(sigma=0.0)

    def loss(network: nn.Module, data: Tensor) -> Tensor:
        t, x, velocity = matcher.sample_location_and_conditional_flow(torch.randn_like(data), data)
        return (network(x, 1 - t) + velocity).square().mean()  # our time runs the other way

    return loss


def ddpm_loss() -> Loss:
    from diffusers import DDPMScheduler

    scheduler = DDPMScheduler()

    def loss(network: nn.Module, data: Tensor) -> Tensor:
        noise, index = torch.randn_like(data), torch.randint(1000, (len(data),), device=data.device)
        x = scheduler.add_noise(data, noise, index)
        return (network(x, (index + 1) / 1000) - noise).square().mean()

    return loss


@dataclass
class Recipe:
    loss: Loss
    lr: float
    batch_size: int = 128
    flip: bool = False

    def train(self, network: nn.Module, items: Tensor, steps: int) -> float:
        """Leaves the EMA in the network. Returns the seconds a step, the first two left out."""
        span = max(steps / 20, 1)
        average = {key: weights.clone() for key, weights in network.state_dict().items()}
        optimizer = torch.optim.Adam(network.parameters(), self.lr)
        warmup = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda k: min((k + 1) / span, 1))
        epochs = -(-steps * self.batch_size // len(items))
        order = torch.cat([torch.randperm(len(items)) for _ in range(epochs)])
        for step, rows in enumerate(order.split(self.batch_size)[:steps]):
            if step == 2:
                started = time.perf_counter()
            data = items[rows]
            if self.flip:
                data = torch.where(torch.rand_like(data[:, :1, :1, :1]) < 0.5, data.flip(-1), data)
            value = self.loss(network, data)
            value.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            warmup.step()
            for key, weights in network.state_dict().items():
                average[key].lerp_(weights, 1 / span)
        value.item()  # waits for the device
        network.load_state_dict(average)
        return (time.perf_counter() - started) / (steps - 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("like", help="a run, for its data, method and network")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--lr", type=float, default=2e-4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    winograd.MIN_CHANNELS = math.inf  # the peer has PyTorch's own convolutions
    header, device = formats.read_model(options.like).header, hardware.choose_device()
    config = header.config
    config["seed"] = options.seed
    model = building.build_model(header, None, device, "32")
    dataset = building.build_dataset(config["data"])
    items = model.space.encode(torch.tensor(dataset.items[dataset.split[0]], device=device))
    loss = {"cfm": cfm_loss, "ddpm": ddpm_loss}[config["method"]["name"]]()

    torch.manual_seed(options.seed)
    recipe = Recipe(loss, options.lr, flip=config["data"]["flip"])
    print(recipe.train(model.network, items, options.steps))
    options.out.mkdir(parents=True, exist_ok=True)
    stored = SavedModel(replace(header, step=options.steps), model.network.state_dict(), None)
    formats.write_export(RunDirectory(options.out).export, stored)


if __name__ == "__main__":
    main()
