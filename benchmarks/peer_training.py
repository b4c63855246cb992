"""Times one peer's training step on the 35.7M-parameter UNet, and prints the result as JSON.

A plain name is the peer's recipe as published. NAME-tuned gives it our precision, channels-last
memory, fused Adam, a batched EMA and our allocator settings, and NAME-compiled torch.compile too.
"""

import copy
import itertools
import json
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision import transforms

from driftlab.runtime import hardware

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Loss = Callable[[Tensor], Tensor]


class Photos(torch.utils.data.Dataset):
    """Serves an array the way that torchvision serves CIFAR-10."""

    def __init__(self, path: str) -> None:
        self.images = np.load(path)
        self.transform = transforms.Compose(
            [
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(0.5, 0.5),
            ]
        )

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Tensor:
        return self.transform(Image.fromarray(self.images[index]))


def torchcfm() -> tuple[nn.Module, Loss]:
    from torchcfm.conditional_flow_matching import ConditionalFlowMatcher
    from torchcfm.models.unet.unet import UNetModelWrapper

    network = UNetModelWrapper(
        (3, 32, 32),
        128,
        2,
        [1, 2, 2, 2],
        attention_resolutions="16",
        num_head_channels=64,
        dropout=0.1,
    )
    matcher = ConditionalFlowMatcher(sigma=0.0)

    def loss(images: Tensor) -> Tensor:
        t, x, velocity = matcher.sample_location_and_conditional_flow(
            torch.randn_like(images), images
        )
        return (network(t, x) - velocity).square().mean()

    return network, loss


def diffusers() -> tuple[nn.Module, Loss]:
    from diffusers import DDPMScheduler

    network, scheduler = diffusers_unet(), DDPMScheduler()

    def loss(images: Tensor) -> Tensor:
        noise, index = torch.randn_like(images), torch.randint(1000, (len(images),), device=DEVICE)
        return (
            (network(scheduler.add_noise(images, noise, index), index).sample - noise)
            .square()
            .mean()
        )

    return network, loss


def diffusers_unet() -> nn.Module:
    from diffusers import UNet2DModel

    return UNet2DModel(
        sample_size=32,
        block_out_channels=(128, 256, 256, 256),
        down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=64,
        dropout=0.1,
    )


def main(name: str, data: str, batch_size: int, warmup: int, steps: int) -> None:
    peer, _, variant = name.partition("-")
    network, loss = {"torchcfm": torchcfm, "diffusers": diffusers}[peer]()
    network.to(DEVICE)
    if variant:
        network.to(hardware.choose_device(), memory_format=torch.channels_last)
        if DEVICE.type == "cpu":
            hardware.keep_freed_memory()
    use_bf16 = bool(variant) and hardware.has_native_bf16(DEVICE)
    current, average = network.state_dict(), copy.deepcopy(network).state_dict()
    if variant == "compiled":
        network.compile()
    optimizer = torch.optim.Adam(network.parameters(), 2e-4, fused=bool(variant) or None)
    loader = torch.utils.data.DataLoader(
        Photos(data),
        batch_size,
        shuffle=True,
        num_workers=4,
        drop_last=True,
        persistent_workers=True,
        pin_memory=bool(variant) and DEVICE.type == "cuda",
    )
    batches = itertools.chain.from_iterable(itertools.repeat(loader))

    def seconds_for(count: int) -> float:
        started = time.perf_counter()
        for images in itertools.islice(batches, count):
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=use_bf16):
                value = loss(images.to(DEVICE, non_blocking=True))
            value.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if variant:
                torch._foreach_lerp_(list(average.values()), list(current.values()), 1e-4)
            else:
                for key, weights in network.state_dict().items():
                    average[key].lerp_(weights, 1e-4)
        value.item()  # waits for the device
        return time.perf_counter() - started

    seconds_for(warmup)
    rate = steps * batch_size / seconds_for(steps)
    gpu_bytes = torch.cuda.max_memory_allocated() if DEVICE.type == "cuda" else None
    print(json.dumps({"images_per_second": rate, "peak_gpu_bytes": gpu_bytes}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
