"""Random numbers that depend on what they are for, never on what was drawn before."""

import hashlib
import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor

VALUES_PER_BLOCK = 16384


def keyed_seed(seed: int, stream: str, counter: int = 0) -> int:
    # The CPU generator keeps 32 bits of a seed. Adding the counter, where hashing it would
    # sometimes collide, keeps all the draws of one stream distinct.
    digest = hashlib.blake2b(f"{seed}/{stream}".encode(), digest_size=4).digest()
    return (int.from_bytes(digest, "little") + counter) % 2**32


def keyed_generator(seed: int, stream: str, counter: int = 0) -> Generator:
    return Generator().manual_seed(keyed_seed(seed, stream, counter))


def standard_normal(shape: tuple[int, ...], generator: Generator) -> Tensor:
    return torch.randn(shape, generator=generator)


def draw_rows(
    draw: Callable[[tuple[int, ...], Generator], Tensor],
    shape: tuple[int, ...],
    rows: range,
    seed: int,
    stream: str,
) -> Tensor:
    """Rows of an endless random table. Row i is the same whichever rows are asked with it."""
    block_rows = max(1, VALUES_PER_BLOCK // math.prod(shape))
    first, last = rows.start // block_rows, (rows.stop - 1) // block_rows
    blocks = [
        draw((block_rows, *shape), keyed_generator(seed, stream, block))
        for block in range(first, last + 1)
    ]
    offset = rows.start - first * block_rows
    return torch.cat(blocks)[offset : offset + len(rows)]


class RowNoise:
    """Fresh Gaussian noise at each call, keyed by sample number and not by batch."""

    def __init__(self, seed: int, first_row: int) -> None:
        self.seed = seed
        self.first_row = first_row
        self.calls = 0

    def __call__(self, like: Tensor) -> Tensor:
        self.calls += 1
        rows = range(self.first_row, self.first_row + len(like))
        noise = draw_rows(standard_normal, like.shape[1:], rows, self.seed, f"noise {self.calls}")
        return noise.to(like)
