"""No logger's failure stops training or a save."""

from collections.abc import Callable
from typing import Any

from lightning.pytorch.loggers import Logger

from driftlab.runtime.console import console

WRITING_METHODS = ("log_metrics", "log_image", "log_hyperparams", "log_export", "log_table",
    "save", "finalize")  # fmt: skip


def shielded(logger: Logger) -> Logger:
    """The same logger, which now reports its first failure and lets the run go on."""
    failures = 0

    def guard(method: Callable[..., None]) -> Callable[..., None]:
        def guarded(*arguments: Any, **options: Any) -> None:
            nonlocal failures
            try:
                method(*arguments, **options)
            except Exception as error:
                failures += 1
                if failures == 1:
                    console.print(f"The {type(logger).__name__} logger failed: {error!r}")

        return guarded

    for name in WRITING_METHODS:
        if hasattr(logger, name):
            setattr(logger, name, guard(getattr(logger, name)))
    return logger
