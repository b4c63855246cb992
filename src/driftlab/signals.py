"""A stop signal only sets a flag. The work looks at it where stopping is safe."""

import signal

from driftlab.errors import Stopped

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_received: list[int] = []


def listen() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: _received.append(received))


def stop_requested() -> bool:
    return bool(_received)


def raise_if_stopped() -> None:
    if _received:
        raise Stopped


def exit_code() -> int:
    """The shell's convention. A rank may stop for a signal that only another rank received."""
    return 128 + (_received[0] if _received else signal.SIGTERM)
