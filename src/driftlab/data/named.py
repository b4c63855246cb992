"""The standard image datasets, through torchvision."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from driftlab.data.dataset import Dataset
from driftlab.runtime.errors import DriftlabError

DOWNLOAD_TIMEOUT_SECONDS = 60
IDX_FILES = (
    "train-images-idx3-ubyte, train-labels-idx1-ubyte, t10k-images-idx3-ubyte and "
    "t10k-labels-idx1-ubyte"
)


def _load(source: Callable[..., Any], root: Path, by_hand: str) -> Dataset:
    try:  # without a lock, as a dataset already on disk may be read-only
        train, test = source(root, train=True), source(root, train=False)
    except (RuntimeError, OSError):
        socket.setdefaulttimeout(DOWNLOAD_TIMEOUT_SECONDS)
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / ".download.lock"):
                train, test = source(root, train=True, download=True), source(root, train=False)
        except (RuntimeError, OSError) as error:
            raise DriftlabError(
                f"{source.__name__} is not in {root}, and its download failed "
                f"({' '.join(str(error).split())[-200:]}).\n"
                f"Set data.root to the folder that has it, or {by_hand}."
            ) from error
        finally:
            socket.setdefaulttimeout(None)
    images = np.concatenate([np.asarray(train.data), np.asarray(test.data)])
    labels = np.concatenate([np.asarray(train.targets), np.asarray(test.targets)])
    items = images if images.ndim == 4 else images[..., None]
    return Dataset(items, labels, list(train.classes), num_train=len(train))


def cifar10(root: str) -> Dataset:
    from torchvision.datasets import CIFAR10  # slow to import

    by_hand = f"unpack {CIFAR10.url} so that {root}/cifar-10-batches-py exists"
    return _load(CIFAR10, Path(root), by_hand)


def mnist(root: str) -> Dataset:
    from torchvision.datasets import MNIST

    return _load(MNIST, Path(root), f"put {IDX_FILES} in {root}/MNIST/raw")


def fashion_mnist(root: str) -> Dataset:
    from torchvision.datasets import FashionMNIST

    return _load(FashionMNIST, Path(root), f"put {IDX_FILES} in {root}/FashionMNIST/raw")
