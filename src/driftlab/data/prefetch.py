"""Makes the next batch, its assignment problem included, while this one trains."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

from driftlab.process import Batch


def one_step_ahead(
    make: Callable[[int], Batch], steps: Iterator[int], device: torch.device
) -> Iterator[Batch]:
    # On a stream of its own, the batch's copies do not wait for the training step to finish.
    stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def finished(step: int) -> Batch:
        if stream is None:
            return make(step)
        torch.cuda.set_device(device)  # both are settings of this thread alone
        torch.cuda.set_stream(stream)
        batch = make(step)
        stream.synchronize()
        for field in batch:
            if field is not None:  # its memory is not to be reused while the step reads it
                field.record_stream(torch.cuda.default_stream(device))
        return batch

    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(finished, next(steps))
        for step in steps:
            current, upcoming = upcoming, pool.submit(finished, step)
            yield current.result()
