"""Makes the next batch, its assignment problem included, while this one trains."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from driftlab.process import Batch


class OneStepAhead:
    def __init__(self, make: Callable[[int], Batch], device: torch.device) -> None:
        self.make, self.device = make, device
        # On a stream of its own, the batch's copies do not wait for the training step to finish.
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self.pool = ThreadPoolExecutor(1)
        self.upcoming: dict[int, Future[Batch]] = {}

    def __call__(self, step: int) -> Batch:
        current = self.upcoming.get(step) or self.pool.submit(self._finished, step)
        self.upcoming = {step + 1: self.pool.submit(self._finished, step + 1)}
        return current.result()

    def _finished(self, step: int) -> Batch:
        if self.stream is None:
            return self.make(step)
        torch.cuda.set_device(self.device)  # both are settings of this thread alone
        torch.cuda.set_stream(self.stream)
        batch = self.make(step)
        self.stream.synchronize()
        for tensor in batch.tensors():  # its memory is not to be reused while the step reads it
            tensor.record_stream(torch.cuda.default_stream(self.device))
        return batch
