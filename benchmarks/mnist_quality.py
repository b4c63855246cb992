"""MNIST samples as judged by a classifier that shares no code with the model."""

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from harness import print_table
from sklearn.neural_network import MLPClassifier

import driftlab
from driftlab import samplers
from driftlab.data import mnist
from driftlab.metrics.distances import covariance_factor, frechet_distance


class Judge:
    def __init__(self, root: str) -> None:
        dataset = mnist(root)
        (train, test), self.labels = dataset.split, dataset.labels
        self.classifier = MLPClassifier((256, 64), max_iter=6, random_state=0)
        self.classifier.fit(dataset.items[train].reshape(len(train), -1) / 255, self.labels[train])
        self.real, self.real_labels = dataset.items[test], self.labels[test]
        features = self.features(dataset.items[train])
        self.reference = features.mean(0), covariance_factor(features.T.cov())

    def features(self, images: np.ndarray) -> torch.Tensor:
        x = images.reshape(len(images), -1) / 255
        for weights, bias in zip(
            self.classifier.coefs_[:2], self.classifier.intercepts_, strict=False
        ):
            x = np.maximum(x @ weights + bias, 0)
        return torch.tensor(x)

    def verdict(self, images: np.ndarray, labels: np.ndarray) -> list[object]:
        """The share that show the digit asked for, and a Frechet distance with its error."""
        right = self.classifier.score(images.reshape(len(images), -1) / 255, labels)
        features, random = self.features(images), np.random.default_rng(0)
        resampled = [features[random.integers(len(images), size=len(images))] for _ in range(100)]
        first, *others = (
            frechet_distance(f.mean(0), f.T.cov(), *self.reference) for f in [features, *resampled]
        )
        return [f"{right:.1%}", f"{first:.1f} ± {np.std(others):.1f}"]


def rows(judge: Judge, cases: list[str], count: int) -> Iterator[list[object]]:
    yield ["real test images", *judge.verdict(judge.real[:count], judge.real_labels[:count])]
    for case in cases:
        run, sampler, steps, *guidance = case.split(":")
        images = driftlab.load(run).sample(
            count,
            getattr(samplers, sampler)(steps=int(steps)),
            label=range(10),
            guidance=float(*guidance or [1]),
        )
        yield [case, *judge.verdict(images, np.arange(count) % 10)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="+", help="RUN:Sampler:steps[:guidance], of conditional runs"
    )
    parser.add_argument("--root", default="data")
    parser.add_argument("--samples", type=int, default=500)
    options = parser.parse_args()
    print_table(
        ["Samples", "Right digit", "Frechet distance"],
        rows(Judge(options.root), options.cases, options.samples),
    )
