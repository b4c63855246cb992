"""What a step of the 35.7M UNet asks of the host: operations issued, and waits for the device.

Operations are counted on the CPU in eager mode, with views left out. Waits are counted on the
tests' pretend GPU. Neither depends on the batch size.
"""

import contextlib
import io
import sys
import tempfile
import time
from collections import Counter
from typing import Any

import numpy as np
import torch
from harness import QUIET, ROOT, print_table
from lightning import Callback, Trainer
from torch.utils._python_dispatch import TorchDispatchMode

import driftlab
from driftlab.process import Gaussian
from driftlab.runtime.randomness import draw_rows

sys.path.append(str(ROOT / "tests"))
import pretend_cuda


class Count(TorchDispatchMode, Callback):
    """Of the third step."""

    operations: Counter[str] = Counter()  # noqa: RUF012
    waits = 0

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        Count.operations[self.phase] += not operation.is_view and operation.namespace == "aten"
        return operation(*args, **kwargs or {})

    def on_train_batch_start(self, trainer: Trainer, module: Any, *_: Any) -> None:
        self.phase = "passes"
        if trainer.global_step == 2:
            Count.operations.clear()
            pretend_cuda.waits.clear()
            self.__enter__()
        if trainer.global_step == 3:
            self.__exit__(None, None, None)
            Count.waits = pretend_cuda.waits.total()

    def on_before_optimizer_step(self, *_: Any) -> None:
        self.phase = "update"


def step_cost(optimizer: str) -> list[object]:
    images = np.zeros((4, 32, 32, 3), np.uint8)
    options = [*QUIET, "logger=csv", "model=large", f"optim={optimizer}", "data.batch_size=1"]
    options += ["trainer.max_steps=4", "checkpoint.keep=0", "+callbacks.n._target_=__main__.Count"]
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        pretend_cuda.pretend_cuda(),
    ):
        driftlab.train(*options, f"run_dir={folder}", data=images)
    return [optimizer, Count.operations["passes"], Count.operations["update"], Count.waits]


def noise_milliseconds(rows: int) -> float:
    started = time.perf_counter()
    for step in range(20):
        draw_rows(Gaussian().sample, (3, 32, 32), range(step * rows, (step + 1) * rows), 0, "")
    return (time.perf_counter() - started) * 1000 / 20


if __name__ == "__main__":
    columns = ["Optimiser", "Forward and backward", "Clipping, update and EMA", "Waits"]
    print_table(columns, map(step_cost, ["adam", "muon"]))
    torch.set_num_threads(1)
    print_table(
        ["Global batch", "Ranks", "Milliseconds of noise on each rank"],
        ([1024, ranks, noise_milliseconds(1024 // ranks)] for ranks in (1, 8)),
    )
