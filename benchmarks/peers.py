"""The peers' networks and losses, from their own packages, and the one loop that trains them."""

import copy
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from driftlab.runtime import hardware

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Loss = Callable[[nn.Module, Tensor], Tensor]


def torchcfm_unet() -> nn.Module:
    from torchcfm.models.unet.unet import UNetModelWrapper

    options = {"attention_resolutions": "16", "num_head_channels": 64, "dropout": 0.1}
    return UNetModelWrapper((3, 32, 32), 128, 2, [1, 2, 2, 2], **options)


def diffusers_unet(
    size: int = 32,
    widths: tuple[int, ...] = (128, 256, 256, 256),
    attention: int = 1,
    **options: object,
) -> nn.Module:
    """By default the 35.7M network. `attention` is the level that has it."""
    from diffusers import UNet2DModel

    kinds = ["Attn" * (level == attention) for level in range(len(widths))]
    return UNet2DModel(
        sample_size=size,
        block_out_channels=widths,
        down_block_types=[f"{kind}DownBlock2D" for kind in kinds],
        up_block_types=[f"{kind}UpBlock2D" for kind in reversed(kinds)],
        **options or {"attention_head_dim": 64, "dropout": 0.1},
    )


def cfm_loss() -> Loss:
    from torchcfm.conditional_flow_matching import ConditionalFlowMatcher

    matcher = ConditionalFlowMatcher(sigma=0.0)

    def loss(network: nn.Module, data: Tensor) -> Tensor:
        t, x, velocity = matcher.sample_location_and_conditional_flow(torch.randn_like(data), data)
        return (network(t, x) - velocity).square().mean()

    return loss


def ddpm_loss() -> Loss:
    from diffusers import DDPMScheduler

    scheduler = DDPMScheduler()

    def loss(network: nn.Module, data: Tensor) -> Tensor:
        noise, index = torch.randn_like(data), torch.randint(1000, (len(data),), device=data.device)
        x = scheduler.add_noise(data, noise, index)
        return (network(x, index).sample - noise).square().mean()

    return loss


def random_batches(items: Tensor, size: int) -> Iterator[Tensor]:
    while True:
        yield from items[torch.randperm(len(items))].split(size)[: len(items) // size]


@dataclass
class Loop:
    """Adam with clipping and an EMA, as both peers' recipes have it.

    `tuned` adds what we have: bf16 where it is native, channels-last memory, fused Adam, a batched
    EMA and our allocator settings.
    """

    network: nn.Module
    loss: Loss
    lr: float = 2e-4
    tuned: bool = False
    bf16: bool = True

    def __post_init__(self) -> None:
        self.network.to(DEVICE)
        if self.tuned:
            self.network.to(hardware.choose_device(), memory_format=torch.channels_last)
            if DEVICE.type == "cpu":
                hardware.keep_freed_memory()
        self.bf16 = self.bf16 and self.tuned and hardware.has_native_bf16(DEVICE)
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.pairs = list(self.average.parameters()), list(self.network.parameters())
        self.optimizer = torch.optim.Adam(self.pairs[1], self.lr, fused=self.tuned or None)
        self.steps = 0

    def autocast(self) -> torch.autocast:
        return torch.autocast(DEVICE.type, torch.bfloat16, enabled=self.bf16)

    def step(self, data: Tensor) -> Tensor:
        with self.autocast():
            value = self.loss(self.network, data.to(DEVICE, non_blocking=True))
        value.backward()
        nn.utils.clip_grad_norm_(self.pairs[1], 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.steps += 1
        weight = min(20 / self.steps, 1)  # at its published length, the EMA would never warm up
        with torch.no_grad():
            if self.tuned:
                torch._foreach_lerp_(*self.pairs, weight)
            else:
                for mean, current in zip(*self.pairs, strict=True):
                    mean.lerp_(current, weight)
        return value

    def run_for(
        self,
        seconds: float,
        batches: Iterator[Tensor],
        clock: Callable[[], float] = time.perf_counter,
    ) -> nn.Module:
        """With a warm-up of a twentieth, and diffusers' cosine decay. Returns the EMA."""
        started = clock()
        while (progress := (clock() - started) / seconds) < 1:
            rate = min(20 * progress, 1) * (1 + math.cos(math.pi * progress)) / 2
            self.optimizer.param_groups[0]["lr"] = self.lr * rate
            loss = self.step(next(batches))
            if self.steps % 100 == 0:  # a rate that wins a short pilot can still diverge
                print(f"Step {self.steps}, {progress:.0%}: loss {loss.item():.3g}", file=sys.stderr)
        return self.average
