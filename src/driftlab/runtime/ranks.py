"""Work shared between the processes of one job. With one process, all of it is trivial."""

import os
import socket
import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from driftlab.runtime.errors import DriftlabError, Stopped, require

Result = TypeVar("Result")
SECONDS_BETWEEN_MEETINGS = 0.5


def _is_loopback(host: str) -> bool:
    try:
        return socket.gethostbyname(host).startswith("127.")
    except OSError:
        return True  # gloo then falls back on loopback


def join(device: torch.device) -> None:
    world = os.environ.get("WORLD_SIZE", "1")
    if world == "1":
        return
    if world != os.environ["LOCAL_WORLD_SIZE"] and "GLOO_SOCKET_IFNAME" not in os.environ:
        require(
            _is_loopback(os.environ["MASTER_ADDR"]) or not _is_loopback(socket.gethostname()),
            "This node's name resolves to loopback, so the other nodes cannot reach it. Set "
            "GLOO_SOCKET_IFNAME to its network interface, such as eth0.",
        )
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


class Meetings:
    """Lets the ranks agree about twice a second. To agree at every step would hold them up."""

    def __init__(self) -> None:
        self.next_step, self.last = 0, (0, float("-inf"))

    def largest(self, step: int, *values: float) -> list[float] | None:
        """Of each value over the ranks, or None at a step with no meeting."""
        if not dist.is_initialized():
            return list(values)
        if step < self.next_step:
            return None
        now, steps = time.monotonic(), step - self.last[0]
        agreed = torch.tensor([now - self.last[1], *values], dtype=torch.float64)
        dist.all_reduce(agreed, dist.ReduceOp.MAX)
        seconds, *largest = agreed.tolist()
        self.next_step = step + int(steps * min(SECONDS_BETWEEN_MEETINGS / seconds, 2))
        self.last = step, now
        return largest
