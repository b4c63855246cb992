"""Trains every method for a few steps, and draws with every sampler that suits each."""

import contextlib
import io
import sys

from harness import QUIET, ROOT, print_table

import driftlab

TUNING = {"reflow": ["method.coupling.count=64"], "consistency": []}
SAMPLERS = sorted({file.stem for file in ROOT.glob("configs/sampler/*")} - {"trained", "ddpm_1000"})
METHODS = sorted({file.stem for file in ROOT.glob("configs/method/*.yaml")} - TUNING.keys())


def row(method: str) -> list[str]:
    options = [*QUIET, "logger=csv", f"method={method}", f"run_dir={sys.argv[1]}/{method}"]
    options += [f"init={sys.argv[1]}/cfm", *TUNING[method]] if method in TUNING else []
    with contextlib.redirect_stdout(io.StringIO()):
        model = driftlab.train(*options, "data.conditional=true", "trainer.max_steps=5")
        outcomes = {True: [], False: []}
        for name in SAMPLERS:
            sampler = model.sampler_named(name)
            if name == "fitted" and method != "cfm" and model.device.type == "cpu":
                continue  # a fit is slow there
            sampler = sampler if name == "dopri5" else type(sampler)(steps=3)
            suits = not model.denoiser.lacks.keys() & set(sampler.needs)
            if suits:
                assert model.sample(2, sampler, guidance=2).shape == (2, 8, 8, 1)
            outcomes[suits].append(name)
    return [method, ", ".join(outcomes[True]), ", ".join(outcomes[False])]


print_table(["Method", "Drew with", "Does not suit"], map(row, [*METHODS, *TUNING]))
