"""Time and peak memory as the image folder and the number of samples grow tenfold."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import print_table, python
from PIL import Image

QUICK = [
    "logger=csv",
    "model=tiny",
    "data.size=64",
    "data.batch_size=8",
    "trainer.max_steps=2",
    "metrics=none",
]
QUICK += ["preview.num_samples=0", "held_out.num_items=0"]


def add_photos(folder: Path, numbers: range) -> None:
    random = np.random.default_rng(numbers.start)
    for number in numbers:
        (folder / str(number % 100)).mkdir(parents=True, exist_ok=True)
        blur = Image.fromarray(random.integers(0, 256, (6, 8, 3), dtype=np.uint8)).resize((128, 96))
        blur.save(folder / str(number % 100) / f"{number}.jpg")


def measurements(scratch: Path) -> Iterator[list[object]]:
    photos = [*QUICK, "data=folder", f"data.path={scratch / 'photos'}"]
    for numbers in (range(10_000), range(10_000, 100_000)):
        add_photos(scratch / "photos", numbers)
        for state in ("first use", "cached"):
            done = python("train.py", *photos, f"run_dir={tempfile.mkdtemp(dir=scratch)}")
            yield [f"{numbers.stop:,} images, {state}", round(done.seconds), round(done.peak_mib)]

    # A very small network, so that what grows is not hidden behind it.
    small = [
        "data.size=32",
        "model.channels=4",
        "model.multipliers=[1,1,1]",
        f"run_dir={scratch / 'model'}",
    ]
    np.save(
        scratch / "images.npy",
        np.random.default_rng(0).integers(0, 256, (5000, 32, 32, 3), dtype=np.uint8),
    )
    python("train.py", *QUICK, "data=array", f"data.path={scratch / 'images.npy'}", *small)
    for count in (5_000, 50_000):
        options = f"sampler.nfe=2 metrics=pixel batch_size=128 num_samples={count}".split()
        done = python(
            "sample.py", f"ckpt={scratch / 'model'}", *options, f"run_dir={scratch / str(count)}"
        )
        yield [f"{count:,} samples, scored", round(done.seconds), round(done.peak_mib)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRIFTLAB_CACHE"] = f"{folder}/cache"
        print_table(["Job", "Seconds", "Peak MiB"], measurements(Path(folder)))
