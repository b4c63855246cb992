"""Nearest neighbours among features, a block at a time, so that memory stays flat."""

import torch
from torch import Tensor

NEIGHBOURS = 3
ROWS, COLUMNS = 256, 16_384  # of a block of distances


def nearest(views: Tensor, among: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The rising distances to the `count` nearest rows of `among`, and their numbers.

    `views` is (views, points, features), and a point is as near as its nearest view.
    """
    found = []
    for points in views.split(ROWS, dim=1):
        distances, numbers = [], []
        for start in range(0, len(among), COLUMNS):
            block = torch.cdist(points.flatten(0, 1), among[start : start + COLUMNS])
            block = block.unflatten(0, points.shape[:2]).amin(0)
            least = block.topk(min(count, block.shape[1]), largest=False)
            distances.append(least.values)
            numbers.append(least.indices + start)
        least = torch.cat(distances, 1).topk(count, largest=False)
        found.append((least.values, torch.cat(numbers, 1).gather(1, least.indices)))
    return torch.cat([pair[0] for pair in found]), torch.cat([pair[1] for pair in found])


def covered_share(points: Tensor, by: Tensor) -> float:
    """The share of the points within some other's distance to its third neighbour.

    That is precision for samples by real items, and recall the other way (Kynkaanniemi et al.).
    """
    points, by = points.double(), by.double()
    radii = nearest(by[None], by, NEIGHBOURS + 1)[0][:, -1]  # the nearest is the point itself
    covered = [(torch.cdist(block, by) <= radii).any(1) for block in points.split(ROWS)]
    return float(torch.cat(covered).double().mean())
