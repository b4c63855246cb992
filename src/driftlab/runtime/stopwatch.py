"""The clock of training, which leaves out evaluating and saving."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from driftlab.runtime.hardware import wait_for


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.counted = 0.0
        self.started: float | None = None

    @property
    def seconds(self) -> float:
        return self.counted + (0 if self.started is None else time.perf_counter() - self.started)

    def start(self) -> None:
        self.counted, self.started = self.seconds, time.perf_counter()

    def stop(self) -> None:
        wait_for(self.device)  # the steps that are still queued count
        self.counted, self.started = self.seconds, None

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.stop()
        yield
        self.start()
