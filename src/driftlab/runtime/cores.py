"""How many cores a job may use."""

import os


def usable_cores() -> int:
    """Those that a scheduler has allotted, which may be few of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
