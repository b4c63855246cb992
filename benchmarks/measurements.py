"""Signals, fields and volumes at default settings: errors against closed forms, and seconds."""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_table, summary

import driftlab

SCALES = np.array([1e3, 1e-3])  # the two channels differ a millionfold
OFFSETS = np.array([-5e3, 290.0])
KINDS = {"signals": (100,), "fields": (16, 16), "volumes": (8, 8, 8)}


def spectrum(sides: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each frequency in cycles, and its power, which falls as k^-2 and sums to 1."""
    axes = np.meshgrid(*(np.fft.fftfreq(side, 1 / side) for side in sides), indexing="ij")
    cycles = np.linalg.norm(axes, axis=0)
    power = 1 / (1 + cycles**2)
    return cycles, power / power.sum()


def gaussian_fields(count: int, sides: tuple[int, ...]) -> np.ndarray:
    axes, (_, power) = tuple(range(-len(sides), 0)), spectrum(sides)
    white = np.fft.fftn(np.random.default_rng(0).normal(size=(count, 2, *sides)), axes=axes)
    unit = np.fft.ifftn(white * np.sqrt(power * power.size), axes=axes).real
    return np.moveaxis(np.moveaxis(unit, 1, -1) * SCALES + OFFSETS, -1, 1)


def errors(samples: np.ndarray) -> list[str]:
    """The worst over channels and octaves."""
    unit = np.moveaxis((np.moveaxis(samples, 1, -1) - OFFSETS) / SCALES, -1, 0)
    cycles, power = spectrum(samples.shape[2:])
    found = np.abs(np.fft.fftn(unit, axes=range(2, unit.ndim), norm="forward")) ** 2
    octave = np.floor(np.log2(np.maximum(cycles, 0.5)))
    ratios = [
        found[:, :, octave == k].sum(2).mean(1) / power[octave == k].sum()
        for k in np.unique(octave)[1:]
    ]
    flat = unit.reshape(2, -1)
    return [f"{np.abs(x).max():.1%}" for x in (flat.mean(1), flat.std(1) - 1, np.array(ratios) - 1)]


def row(kind: str, options: argparse.Namespace) -> list[object]:
    sides = tuple(round(side * options.larger ** (1 / len(KINDS[kind]))) for side in KINDS[kind])
    with tempfile.TemporaryDirectory() as run, contextlib.redirect_stdout(io.StringIO()):
        data = gaussian_fields(options.items, sides)
        model = driftlab.train("logger=csv", f"run_dir={run}", *options.overrides, data=data)
        facts = summary(Path(run))
        if options.pictures:
            (options.pictures / f"{kind}.png").write_bytes(Path(run, "samples.png").read_bytes())
    started = time.perf_counter()
    samples = model.sample(options.samples)
    rate = options.samples / (time.perf_counter() - started)
    return [
        kind,
        sides,
        round(facts["train_seconds"]),
        round(facts["images_per_second"]),
        rate,
        *errors(samples),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    parser.add_argument("--items", type=int, default=5000)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--larger", type=float, default=1, help="times as many values in an item")
    parser.add_argument("--pictures", type=Path, help="a folder for the last previews")
    options = parser.parse_intermixed_args()
    print_table(
        ["Data", "Size", "Training seconds", "Trained/s", "Drawn/s", "Mean", "Spread", "Spectrum"],
        (row(kind, options) for kind in options.kinds),
    )
