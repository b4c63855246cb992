"""A pretend GPU, which proves where tensors are placed and nothing about speed or rounding.

All tensors really live on the CPU. A mark on a tensor's storage says that it is "on the GPU", and
a TorchFunctionMode carries the marks through every call and applies CUDA's rules to them.
"""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
READS = {"item", "tolist", "__float__", "__int__", "__bool__", "__index__", "__format__"}
MAY_MIX = {"copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type"}
waits = Counter()  # for which a real training thread would stand still


def _storage(tensor):
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):  # as under torch.func.jvp
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def is_marked(tensor):
    return getattr(_storage(tensor), "is_on_gpu", False)


def marked(tensor):
    _storage(tensor).is_on_gpu = True
    return tensor


def _is_cuda(device):
    return isinstance(device, str | torch.device) and str(device).startswith("cuda")


def _wait(name):
    if threading.current_thread() is threading.main_thread():
        waits[name] += 1


def _move(tensor, name, args, kwargs):
    """Tensor.to, .cpu and .cuda."""
    source, given = is_marked(tensor), [*args, *kwargs.values()]
    places = [v for v in given if isinstance(v, str | torch.device | Tensor)]
    target = name == "cuda" or (name == "to" and source)
    if places:
        target = is_marked(places[0]) if isinstance(places[0], Tensor) else _is_cuda(places[0])
    if name == "to":
        args, kwargs = tree_map_only((str, torch.device), lambda _: CPU, (args, kwargs))
        tensor = tensor.to(*args, **kwargs)
    if source != target:
        _wait("copy to the GPU" if target else "copy to the host")
        tensor = tensor.clone()
    return marked(tensor) if target else tensor


class Placement(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__" and is_marked(args[0]):
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if (attribute := getattr(function.__self__, "__name__", "")) in answers:
                return answers[attribute]
        if name in ("to", "cpu", "cuda"):
            return _move(args[0], name, args[1:], kwargs)
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)

        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        is_on_gpu = any(map(is_marked, tensors))
        if is_on_gpu:
            is_mixed = any(t.ndim and t.numel() and not is_marked(t) for t in tensors)
            in_place = name.endswith("_") and not name.endswith("__")
            writes_host = in_place and not is_marked(tensors[0]) and tensors[0].ndim
            if name == "copy_":
                return function(*args, **kwargs)
            if (is_mixed and name not in MAY_MIX) or writes_host or name in ("numpy", "__array__"):
                raise RuntimeError(f"{name} mixes the GPU and the host.")
            if name in READS:
                _wait(name)
        if kwargs.get("device") is not None:
            is_on_gpu, kwargs["device"] = _is_cuda(kwargs["device"]), CPU
            if is_on_gpu and name in ("tensor", "as_tensor"):
                _wait("copy to the GPU")
                return marked(function(*args, **kwargs).clone())
        if is_on_gpu and kwargs.get("generator"):
            raise RuntimeError(f"{name} draws on the GPU from a generator of the host.")
        result = function(*args, **kwargs)
        return tree_map_only(Tensor, marked, result) if is_on_gpu and name != "size" else result


@contextmanager
def pretend_cuda():
    import driftlab.jobs.training  # noqa: F401 (nothing should be imported under the patches)

    def nothing(*_, **__):
        return None

    def by_device(*arguments, group=torch._C._group_tensors_by_device_and_dtype):
        return {(CUDA, dtype): lists for (_, dtype), lists in group(*arguments).items()}

    card = SimpleNamespace(total_memory=2**36, major=9, minor=0)
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (2**36, 2**36),
        "device_count": 1,
        "current_device": 0,
        "max_memory_allocated": 0,
        "get_device_name": "Pretend GPU",
        "get_device_properties": card,
        "get_device_capability": (9, 0),
        "get_rng_state_all": [],
        "get_rng_state": None,
        "Stream": SimpleNamespace(synchronize=nothing),
    }
    idle = ("_lazy_init", "set_device", "set_stream", "default_stream", "empty_cache", "init",
        "manual_seed", "set_rng_state", "set_rng_state_all")  # fmt: skip
    patches = {
        **{f"torch.cuda.{name}": lambda *_, a=a, **__: a for name, a in answers.items()},
        **{f"torch.cuda.{name}": nothing for name in idle},
        "torch.cuda.synchronize": lambda *_: _wait("synchronize"),
        "torch.accelerator.current_accelerator": nothing,
        "torch.Tensor.record_stream": nothing,
        "torch._C._cuda_clearCublasWorkspaces": nothing,
        "torch._C._group_tensors_by_device_and_dtype": by_device,
        "driftlab.data.prefetch.ThreadPoolExecutor": partial(
            ThreadPoolExecutor, initializer=lambda: Placement().__enter__()
        ),
    }
    with ExitStack() as stack, Placement():
        for name, replacement in patches.items():
            stack.enter_context(mock.patch(name, replacement, create=True))
        yield
