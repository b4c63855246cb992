"""From signals, images or volumes to tokens and back, and where each token lies."""

import math
from functools import reduce
from itertools import chain, product

import torch
from torch import Tensor, nn


def patch_size(sides: tuple[int, ...], max_tokens: int) -> int:
    """The smallest power of 2 that gives no more tokens."""
    patch = 1
    while math.prod(-(-side // patch) for side in sides) > max_tokens:
        patch *= 2
    return patch


def to_tokens(x: Tensor, patch: int) -> Tensor:
    """(batch, channels, ...) becomes (batch, tokens, values). The far edges are padded."""
    dimensions = x.ndim - 2
    padding = [amount for side in x.shape[:1:-1] for amount in (0, -side % patch)]
    x = nn.functional.pad(x, padding) if any(padding) else x
    for axis in range(2, 2 + dimensions):
        x = x.unfold(axis, patch, patch)
    return x.movedim(1, dimensions + 1).flatten(1, dimensions).flatten(2)


def from_tokens(tokens: Tensor, shape: tuple[int, ...], patch: int) -> Tensor:
    """Each token paints twice its patch along every axis, so that neighbours blend with no seam.

    It holds a whole patch for each of its corners, since long runs of memory are quick to add.
    """
    channels, *sides = shape
    grid = [-(-side // patch) for side in sides]
    corners = tokens.unflatten(1, grid).chunk(2 ** len(sides), dim=-1)
    paddings = product([(0, 1), (1, 0)], repeat=len(sides))
    placed = (
        nn.functional.pad(corner, [0, 0, *chain(*reversed(padding))])
        for corner, padding in zip(corners, paddings, strict=True)
    )
    x = reduce(torch.add, placed).unflatten(-1, [channels, *[patch] * len(sides)])
    across, within = range(1, len(sides) + 1), range(len(sides) + 2, x.ndim)
    x = x.permute(0, len(sides) + 1, *chain(*zip(across, within, strict=True)))
    x = x.reshape(len(x), channels, *(count * patch for count in x.shape[2::2]))
    return x[(..., *(slice(patch // 2, patch // 2 + side) for side in sides))].contiguous()


def rotary_angles(grid: list[int], head_channels: int) -> Tensor:
    """(tokens, head_channels / 2). Each axis turns its own share of the pairs (Su et al.)."""
    pairs = head_channels // 2 // len(grid)
    places = torch.cartesian_prod(*(torch.arange(float(size)) for size in grid)).view(-1, len(grid))
    angles = (places[..., None] * 100 ** -(torch.arange(pairs) / pairs)).flatten(1)
    return nn.functional.pad(angles, (0, head_channels // 2 - angles.shape[1]))
