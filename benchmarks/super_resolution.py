"""4x super-resolution of a folder's held-out photos, beside bicubic interpolation."""

import argparse
from pathlib import Path

import numpy as np
from harness import print_table
from judging import Judge, features_of
from PIL import Image

import driftlab
from driftlab import data
from driftlab.metrics.extractors import Dinov2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos")
parser.add_argument("run", type=Path)
parser.add_argument("overrides", nargs="*")
options = parser.parse_args()


def resized(images: np.ndarray, side: int, kind: Image.Resampling) -> np.ndarray:
    return np.array([Image.fromarray(image).resize((side, side), kind) for image in images])


dataset = data.folder(options.photos, (64, 64))
coarse = resized(dataset.items, 16, Image.Resampling.BOX)
if not options.run.exists():
    pairs = {"x": dataset.items, "condition": coarse}
    driftlab.train("logger=csv", f"run_dir={options.run}", *options.overrides, data=pairs)
model, held_out = driftlab.load(options.run), dataset.split[1]  # which the run held out too
given, extractor = coarse[held_out], Dinov2()
extractor.load(model.space.plain, model.device)
judge = Judge(features_of(dataset.items[held_out], extractor, model.device))
contestants = {
    "bicubic": resized(given, 64, Image.Resampling.BICUBIC),
    "driftlab": model.sample(len(given), condition=given),
}
features = {name: [features_of(x, extractor, model.device)] for name, x in contestants.items()}
print_table(
    ["Method", "RMSE from the condition, in levels", "Kernel distance", "Less bicubic's"],
    (
        [
            name,
            float(
                np.sqrt(np.mean((resized(x, 16, Image.Resampling.BOX) - given.astype(float)) ** 2))
            ),
            float(judge.scores(features[name])[1]),
            judge.difference(features[name], features["bicubic"])[1],
        ]
        for name, x in contestants.items()
    ),
)
