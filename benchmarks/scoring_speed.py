"""FID of samples already drawn, beside torch-fidelity on PNG files, with the reference cached."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torch_fidelity
from harness import median_and_range, print_table, random_inception_weights
from PIL import Image

from driftlab import process, samplers
from driftlab.data import Dataset
from driftlab.inference.model import Model
from driftlab.metrics import FidQuality
from driftlab.runtime import hardware
from driftlab.spaces import ImageSpace

DEVICE = hardware.choose_device()


def pngs(images: np.ndarray, folder: Path) -> str:
    folder.mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{index}.png")
    return str(folder)


def rows(count: int, weights: str, folder: Path, rounds: int) -> list[list[object]]:
    random = np.random.default_rng(0)
    real, fake = (
        random.integers(top, size=(count, 32, 32, 3), dtype=np.uint8) for top in (256, 150)
    )
    space, method = ImageSpace((3, 32, 32)), process.Method(process.Linear())
    model = Model(torch.nn.Identity(), method, space, samplers.Euler(), device=DEVICE)
    files = {
        "input1": pngs(fake, folder / f"fake{count}"),
        "input2": pngs(real, folder / f"real{count}"),
    }

    def ours() -> float:
        metric = FidQuality(weights=weights, num_samples=count, periodic_samples=count)
        metric.prepare(model, Dataset(real, num_train=count))
        score = metric.score(model, [torch.from_numpy(fake)], count)
        return next(iter(score.values.values()))

    def theirs() -> float:
        return torch_fidelity.calculate_metrics(
            **files,
            input2_cache_name=f"real{count}",
            cache_root=str(folder),
            feature_extractor_weights_path=weights,
            fid=True,
            cuda=DEVICE.type == "cuda",
            verbose=False,
        )["frechet_inception_distance"]

    scorers = {"driftlab": ours, "torch-fidelity": theirs}
    scores, seconds = {}, {name: [] for name in scorers}
    for _ in range(rounds + 1):  # the first round fills the caches
        for name, scorer in scorers.items():
            started = time.perf_counter()
            scores[name] = scorer()
            seconds[name].append(time.perf_counter() - started)
    own = statistics.median(seconds["driftlab"][1:])
    return [
        [
            count,
            name,
            median_and_range(s[1:]),
            statistics.median(s[1:]) / own,
            f"{scores[name]:.6g}",
        ]
        for name, s in seconds.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--images", type=int, nargs="+", default=[50_000] if DEVICE.type == "cuda" else [16, 160]
    )
    parser.add_argument("--weights", help="Inception's; by default they are random")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRIFTLAB_CACHE"] = folder
        weights = options.weights or str(random_inception_weights(Path(folder, "inception.pth")))
        print(hardware.describe(DEVICE))
        print_table(
            ["Images", "Scorer", "Seconds", "Our speed-up", "FID"],
            (row for n in options.images for row in rows(n, weights, Path(folder), options.rounds)),
        )


if __name__ == "__main__":
    main()
