"""Work shared between the processes of one job. With one process, all of it is trivial."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from driftlab.errors import DriftlabError, Stopped

Result = TypeVar("Result")


def join(device: torch.device) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        # Host tensors go through gloo, so that agreeing on a flag never waits for a GPU.
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")


def leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def is_first() -> bool:
    return not dist.is_initialized() or dist.get_rank() == 0


def share(total: int) -> range:
    """This rank's rows. The shares cover every row once, and differ by one row at most."""
    rank = dist.get_rank() if dist.is_initialized() else 0
    return range(rank * total // count(), (rank + 1) * total // count())


def pieces(rows: range, size: int) -> list[range]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def summed(values: torch.Tensor) -> torch.Tensor:
    if dist.is_initialized():
        dist.all_reduce(values)
    return values


def gather(work: Callable[[], Result]) -> list[Result]:
    """Every rank's result. If one rank fails or is stopped, all raise, and none is left waiting."""
    if not dist.is_initialized():
        return [work()]
    outcome: Any
    try:
        outcome = work()
    except (DriftlabError, Stopped, OSError) as error:
        outcome = error
    outcomes: list[Any] = [None] * count()
    dist.all_gather_object(outcomes, outcome)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes


def on_first(work: Callable[[], Result]) -> Result:
    """Run on rank 0 alone, and give its outcome to all."""
    return gather(lambda: work() if is_first() else None)[0]  # type: ignore[return-value]
