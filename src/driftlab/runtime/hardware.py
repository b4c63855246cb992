"""Choices that depend on the machine."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from driftlab.runtime.errors import DriftlabError, require

DTYPES = {"32": torch.float32, "bf16": torch.bfloat16}


def gpu_count(accelerator: str) -> int:
    count = 0 if accelerator == "cpu" else torch.cuda.device_count()
    require(count or accelerator in ("auto", "cpu"), "A GPU was asked for, and none was found.")
    try:
        if count:
            torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        raise DriftlabError(
            f"This machine has GPUs, but its driver cannot run torch {torch.__version__}, which is "
            f"built for CUDA {torch.version.cuda}. Update the driver, or install the wheel for the "
            "CUDA version that nvidia-smi shows (cu126 for 12.6), as pytorch.org/get-started "
            "describes. To use the CPU, pass trainer=cpu."
        ) from error
    return count


def choose_device(accelerator: str = "auto") -> torch.device:
    """This rank's device."""
    index, count = int(os.environ.get("LOCAL_RANK", 0)), gpu_count(accelerator)
    if not count:
        return torch.device("cpu")
    require(index < count, f"trainer.devices asks for more GPUs than the {count} found.")
    torch.cuda.set_device(index)
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", index)


def keep_freed_memory() -> None:
    """By default glibc gives large blocks back, and every CPU step then faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_max = ctypes.CDLL(None).mallopt, -1, -4
        mallopt(trim_threshold, -1)  # never shrink the heap
        mallopt(mmap_max, 0)  # and take every block from it


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def choose_precision(precision: str | int, device: torch.device, is_spatial: bool) -> str:
    """A key of DTYPES. Vectors keep float32: bf16 would blur them, for little gain."""
    if precision == "auto":
        return "bf16" if is_spatial and has_native_bf16(device) else "32"
    return str(precision).split("-")[0]


@contextmanager
def true_float32() -> Iterator[None]:
    """By default, float32 convolutions on a recent GPU keep only ten bits (TF32)."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads)"
