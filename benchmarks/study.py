"""The field's basic claims, put to the test through ordinary sweeps. Run it again to continue."""

import subprocess
import sys
from pathlib import Path

from harness import ROOT

METHODS = ["ddpm", "ddpm_x0", "ddpm_prev", "edm", "cfm", "otcfm", "cfm_vp"]


def sweep(script: str, directory: Path, options: str, *more: str) -> None:
    command = [sys.executable, ROOT / script, "-m", *options.split(), *more, f"run_dir={directory}"]
    if code := subprocess.run(command).returncode:
        sys.exit(code)


def main(folder: Path, *training: str) -> None:
    """`training` is more options for train.py, such as another dataset."""
    sweep("train.py", folder / "methods", f"data=spiral method={','.join(METHODS)}", *training)
    run = {name: folder / "methods" / str(number) for number, name in enumerate(METHODS)}
    sweep(
        "train.py",
        folder / "reflow",
        f"method=reflow init={run['cfm']} method.coupling.count=10000",
    )
    sweep("train.py", folder / "annulus", "data=spiral method=cfm method/base=annulus", *training)

    run["reflow"] = folder / "reflow" / "0"

    def compare(name: str, methods: str, options: str) -> None:
        runs = ",".join(str(run[method]) for method in methods.split())
        sweep("sample.py", folder / name, f"ckpt={runs} metrics=pixel {options}")

    compare(
        "few-steps-ddpm",
        "ddpm",
        "sampler=ddpm sampler.variance=small,large sampler.steps=3,5,10,50",
    )
    compare("few-steps-ddim", "ddpm", "sampler=ddim sampler.steps=3,5,10,50")
    compare("targets", "ddpm_x0 ddpm_prev", "sampler=ddim sampler.steps=50")
    compare("straightness", "cfm_vp cfm otcfm reflow", "sampler=euler sampler.steps=1,2,5,50")
    print("Reports:", *sorted(folder.glob("*/report.html")), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
