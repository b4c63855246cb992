"""How many samples are copies of training items, or of their mirror images."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.dataset import chunks
from driftlab.metrics.extractors import Pixel
from driftlab.metrics.metric import Score
from driftlab.metrics.neighbours import nearest
from driftlab.metrics.tallies import Tally
from driftlab.runtime import ranks, signals
from driftlab.spaces import Space
from driftlab.spaces.canvas import plotted

CROWD = 50  # the neighbour whose distance says how dense the training set is there
PROBES = 500  # real items, by which the threshold is set
PLAIN_COPY = 0.1  # a picture so near is a copy, whatever the real ones do
QUANTILE, MARGIN = 0.05, 0.5
SHOWN = 8


class Copying(Tally):
    """A sample's nearness is its distance to the nearest training item, over that to the 50th
    (after Carlini et al. 2023). A copy has under half of what the nearest 5% of real items have.

    It compares coarse pixels, since they alone are cheap enough to have for every training item.
    """

    def __init__(self, space: Space, dataset: Dataset, device: torch.device) -> None:
        self.space, self.dataset, self.device, self.pixels = space, dataset, device, Pixel()
        self.pixels.load(space, device)
        self.rows, held_out = dataset.split
        self.training = self._features_at(self.rows)
        self.crowd = min(CROWD, max(len(self.rows) // 2, 2))

        stand_ins = self.training[: max(PROBES - len(held_out), 0)]  # each set against the others
        real = self._nearness(stand_ins, skip=1)[0]
        if len(held_out):
            real = torch.cat([real, self._nearness(self._features_at(held_out[:PROBES]))[0]])
        # Real sets hold duplicates, which would pull the threshold down to nothing. In many
        # dimensions the fresh items crowd near 1, and in few the cut must lie close to 0.
        least = PLAIN_COPY if space.holds_pictures else 0.0
        fresh = real[real > max(float(real.quantile(0.9)) ** 2 / 2, least)]
        self.threshold = max(MARGIN * float(fresh.quantile(QUANTILE)) if len(fresh) else 0, least)
        by_chance = fresh if space.holds_pictures else real  # counts do repeat by chance
        self.share_of_real = int((by_chance < self.threshold).sum()) / max(len(by_chance), 1)
        self.copies = 0
        self.closest: list[tuple[float, np.ndarray, int]] = []

    def add(self, rows: range, items: Tensor, features: Tensor) -> None:
        nearness, neighbours = self._nearness(self._features(items))
        self.copies += int((nearness < self.threshold).sum())
        self.closest += [
            (float(nearness[i]), items[i].cpu().numpy().copy(), int(neighbours[i]))
            for i in nearness.argsort(stable=True)[:SHOWN].tolist()
        ]
        self.closest = _least(self.closest)

    def report(self, score: Score) -> None:
        copies, closest = zip(*ranks.gather(lambda: (self.copies, self.closest)), strict=True)
        score.values["copied_share"] = sum(copies) / score.protocol["num_samples"]
        score.details["copying"] = {"threshold": self.threshold, "real_share": self.share_of_real}
        score.closest = self._picture(_least([entry for mine in closest for entry in mine]))

    def _features(self, items: Tensor) -> Tensor:
        signals.raise_if_stopped()
        features = self.pixels(items.to(self.device))
        return features if self.space.is_spatial else features.double()  # points can lie very near

    def _features_at(self, rows: np.ndarray) -> Tensor:
        first = self._features(self.dataset.take(rows[:1]))
        features = first.new_empty(len(rows), first.shape[1])
        for part in chunks(self.dataset.items[: len(rows)]):
            features[part] = self._features(self.dataset.take(rows[part]))
        return features

    def _nearness(self, features: Tensor, skip: int = 0) -> tuple[Tensor, Tensor]:
        """With the number of the nearest training item, once `skip` nearer ones are left out."""
        if not len(features):
            return torch.empty(0), torch.empty(0)
        views = [features]
        if self.space.is_spatial:
            views.append(features.unflatten(1, (-1, self.pixels.size[-1])).flip(2).flatten(1))
        count = min(self.crowd + skip, len(self.training))
        distances, numbers = nearest(torch.stack(views), self.training, count)
        nearness = (distances[:, skip] + 1e-6) / (distances[:, -1] + 1e-6)
        return nearness.cpu(), numbers[:, skip].cpu()

    def _picture(self, closest: list[tuple[float, np.ndarray, int]]) -> Image.Image:
        neighbours = self.dataset.take(self.rows[[number for *_, number in closest]]).numpy()

        def draw(grid: Any) -> None:
            for (above, below), (nearness, sample, _), neighbour in zip(
                grid.T, closest, neighbours, strict=True
            ):
                self.space.draw(above, sample, neighbours)
                self.space.draw(below, neighbour, neighbours)
                above.set_title(
                    f"{'copy' if nearness < self.threshold else 'new'} (nearness {nearness:.2f})"
                )
                below.set_title("training item")

        return plotted(2, len(closest), (1.35, 1.5), draw)


def _least(entries: list[Any]) -> list[Any]:
    return sorted(entries, key=lambda entry: entry[0])[:SHOWN]
