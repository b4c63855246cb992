"""A stop signal only sets a flag. The work looks at it where stopping is safe."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from driftlab.runtime.errors import Stopped

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_received: list[int] = []


def listen() -> None:
    if threading.current_thread() is threading.main_thread():  # no other gets signals
        for number in STOP_SIGNALS:
            signal.signal(number, lambda received, _: _received.append(received))


@contextmanager
def handed_back() -> Iterator[None]:
    """For a job inside someone's program, whose own handlers are to work again afterwards."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        _received.clear()
        for number, handler in handlers.items():
            if signal.getsignal(number) is not handler:
                signal.signal(number, handler)


def stop_requested() -> bool:
    return bool(_received)


def raise_if_stopped() -> None:
    if _received:
        raise Stopped


def exit_code() -> int:
    """The shell's convention. A rank may stop for a signal that only another rank received."""
    return 128 + (_received[0] if _received else signal.SIGTERM)
