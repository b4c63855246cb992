"""Tries and times the network before step 1, so that what would fail later fails now."""

import copy
import time
from collections.abc import Callable
from dataclasses import replace

import torch

from driftlab.inference.model import Model
from driftlab.inference.series import SampleSeries
from driftlab.objectives import Optimization
from driftlab.runtime import ranks
from driftlab.runtime.console import console
from driftlab.runtime.errors import DriftlabError
from driftlab.runtime.hardware import wait_for
from driftlab.samplers import Automatic

ITEMS_THAT_REPAY_COMPILING = 1_000_000  # passed through the network, forward or backward
LOOP_SECONDS = 1e-3  # of a step, for its batch, Lightning and the callbacks


def compiling_pays(setting: bool | str, model: Model, items: int) -> bool:
    """On a CPU the convolutions take most of the time, and compiling does not change them."""
    if setting != "auto":
        return bool(setting)
    on_gpu = model.device.type == "cuda"
    return on_gpu and model.space.is_spatial and items >= ITEMS_THAT_REPAY_COMPILING


def tried(trial: Callable[[bool], float], compile: bool, insist: bool) -> tuple[float, bool]:
    """What `trial(compile)` returns on the slowest rank, and whether compiling worked on all."""

    def attempt() -> float | None:
        try:
            return trial(True)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # no C compiler, too old a GPU, or a fault of the compiler's
            reason = f"Compiling failed ({str(error).strip().splitlines()[0]})"
            if insist:
                raise DriftlabError(f"{reason}. Pass trainer.compile=false.") from error
            console.print(f"{reason}, so the job goes on without it.")
            return None

    if compile:
        console.print("Compiling the network, which takes a minute or two.")
        if all(seconds := ranks.gather(attempt)):
            return max(filter(None, seconds)), True
    return max(ranks.gather(lambda: trial(False))), False


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    """Of one call, after the first, which pays for start-up."""
    calls = 10 if device.type == "cuda" else 1
    for _ in range(calls // 3 or 1):
        work()
    wait_for(device)
    started = time.perf_counter()
    for _ in range(calls):
        work()
    wait_for(device)
    return (time.perf_counter() - started) / calls


def network_call(model: Model, rows: int) -> Callable[[], torch.Tensor]:
    spaces = model.conditions.spaces.items()
    given = {name: space.decode(torch.zeros(1, *space.shape)).numpy() for name, space in spaces}
    series = SampleSeries(model, model.sampler, condition=given)
    denoiser, x = series.counted(series.conditions(range(rows))), series.starts(range(rows))
    t = torch.full((rows,), denoiser.t_max, dtype=torch.float64, device=model.device)
    return lambda: denoiser.predict(x, t)


def seconds_per_step(model: Model, optimization: Optimization, rows: int, compile: bool) -> float:
    """On a copy of the network. A CPU tries only a few rows, since its time is in proportion."""
    network = copy.deepcopy(model.network)
    optimizer = optimization.optimizer(network)
    tried_rows = min(
        rows, model.batch_size if model.device.type == "cpu" else model.max_batch_size or rows
    )
    stand_in = replace(model, network=network, sampler=Automatic(), compiles=compile)
    call = network_call(replace(stand_in, max_batch_size=tried_rows), tried_rows)

    def backward() -> None:
        optimizer.zero_grad()
        call().square().mean().backward()

    passes = _seconds(backward, model.device) * rows / tried_rows
    return passes + _seconds(optimizer.step, model.device) + LOOP_SECONDS


@torch.no_grad()
def seconds_per_call(model: Model, count: int, compile: bool) -> float:
    """For each item, in the largest batch that drawing `count` samples takes."""
    network = copy.deepcopy(model.network).eval().requires_grad_(False)
    stand_in = replace(model, network=network, compiles=compile)
    rows = min(model.batch_size, count)
    return _seconds(network_call(stand_in, rows), model.device) / rows
