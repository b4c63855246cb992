"""What the user sees in the terminal. Only rank 0 speaks."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

SECONDS_BETWEEN_LINES = 20  # in a log file, where a bar cannot be redrawn
UNITS = {"months": 2.63e6, "days": 86400, "hours": 3600, "minutes": 60}

console = Console(
    markup=False,  # users' names and paths are printed as they are
    emoji=False,
    highlight=False,
    soft_wrap=True,
    quiet=os.environ.get("RANK", "0") != "0",
)


def duration(seconds: float) -> str:
    unit, size = next((unit for unit in UNITS.items() if seconds >= 1.2 * unit[1]), ("seconds", 1))
    return f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}"


@contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount, note)`."""
    columns = (
        title,
        BarColumn(20),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False),
    )
    started = last_line = time.monotonic()
    first = done
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task("", total=total, completed=done)

        def advance(amount: int = 1, note: str = "") -> None:
            nonlocal done, last_line
            done, now = done + amount, time.monotonic()
            status = f"{note}{duration((now - started) * (total - done) / (done - first))} left"
            bar.update(task, completed=done, description=status)
            if not console.is_terminal and now - last_line > SECONDS_BETWEEN_LINES:
                console.print(f"{title} {done}/{total}, {status}")
                last_line = now

        yield advance
