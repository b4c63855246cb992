"""Times one peer's training step on the 35.7M-parameter UNet, and prints the result as JSON.

A plain name is the peer's recipe as published. NAME-tuned gives it our precision, channels-last
memory, fused Adam, a batched EMA and our allocator settings, and NAME-compiled torch.compile too.
"""

import itertools
import json
import sys
import time

import numpy as np
import peers
import torch
from peers import DEVICE
from PIL import Image
from torch import Tensor
from torchvision import transforms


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


def main(name: str, data: str, batch_size: int, warmup: int, steps: int) -> None:
    peer, _, variant = name.partition("-")
    network, loss = {
        "torchcfm": (peers.torchcfm_unet, peers.cfm_loss),
        "diffusers": (peers.diffusers_unet, peers.ddpm_loss),
    }[peer]
    loop = peers.Loop(network(), loss(), tuned=bool(variant))
    if variant == "compiled":
        loop.network.compile()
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
            value = loop.step(images)
        value.item()  # waits for the device
        return time.perf_counter() - started

    seconds_for(warmup)
    rate = steps * batch_size / seconds_for(steps)
    gpu_bytes = torch.cuda.max_memory_allocated() if DEVICE.type == "cuda" else None
    print(json.dumps({"images_per_second": rate, "peak_gpu_bytes": gpu_bytes}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
