"""The field's basic claims, put to the test through ordinary sweeps. Run it again to continue."""

import argparse
import subprocess
import sys
from pathlib import Path

from harness import ROOT
from matplotlib.figure import Figure
from PIL import Image

METHODS = ["ddpm", "ddpm_x0", "ddpm_prev", "cfm", "otcfm", "cfm_vp", "sbcfm", "meanflow"]
EULER_STEPS = [1, 2, 5, 50]
FLOWS = ["cfm_vp", "cfm", "otcfm", "reflow", "sbcfm"]


def sweep(script: str, directory: Path, options: str, *more: str) -> None:
    command = [sys.executable, ROOT / script, "-m", *options.split(), *more, f"run_dir={directory}"]
    if code := subprocess.run(command).returncode:
        sys.exit(code)


def poster(folder: Path, steps: list[int]) -> None:
    """The samples of the straightness sweep: a column a method, and a row a number of steps."""
    figure = Figure(figsize=(12.5, 2.6 * len(steps)), layout="constrained")
    for row, count in zip(figure.subplots(len(steps), len(FLOWS)), steps, strict=True):
        for column, axes in enumerate(row):
            job = column * len(EULER_STEPS) + EULER_STEPS.index(count)
            axes.imshow(Image.open(folder / "straightness" / str(job) / "samples.png"))
            axes.set_title(f"{FLOWS[column]}, {count} Euler steps", fontsize=11)
            axes.set_axis_off()
    figure.savefig(folder / "flows.png", dpi=110)


def main(folder: Path, training: list[str], pairs: int) -> None:
    sweep("train.py", folder / "methods", f"method={','.join(METHODS)}", *training)
    run = {name: folder / "methods" / str(number) for number, name in enumerate(METHODS)}
    sweep(
        "train.py",
        folder / "reflow",
        f"method=reflow method.coupling.count={pairs}",
        f"init={run['cfm']}",
    )
    run["reflow"] = folder / "reflow" / "0"
    sweep("train.py", folder / "annulus", "method=cfm method/base=annulus", *training)

    def compare(name: str, methods: list[str], options: str) -> None:
        runs = ",".join(str(run[method]) for method in methods)
        sweep("sample.py", folder / name, f"metrics=pixel ckpt={runs} {options}")

    # Uniform grids, on which the claims were first made.
    few = "sampler.grid=uniform sampler.steps=3,5,10,50"
    compare("ddpm", ["ddpm"], f"sampler=ddpm sampler.variance=small,large {few}")
    compare("ddim", ["ddpm"], f"sampler=ddim {few}")
    compare("targets", ["ddpm_x0", "ddpm_prev"], "sampler=ddim sampler.steps=50")
    compare(
        "straightness",
        FLOWS,
        f"sampler=euler sampler.grid=uniform sampler.steps={','.join(map(str, EULER_STEPS))}",
    )
    compare("one-call", ["meanflow"], "sampler.steps=1,2,5")
    poster(folder, [2, 50])
    print("Reports:", *sorted(folder.glob("*/report.html")), folder / "flows.png", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("training", nargs="*", default=["data=spiral", "trainer.max_steps=1500"])
    parser.add_argument("--pairs", type=int, default=10_000, help="for reflow")
    main(**vars(parser.parse_args()))
