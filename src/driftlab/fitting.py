"""Fits sampler=fitted on first use, and remembers the fit."""

import hashlib
import time
from dataclasses import replace

from safetensors.torch import load_file
from torch import Tensor

from driftlab.console import progress_bar
from driftlab.drawing import Drawing
from driftlab.files import cache_directory, digest_of
from driftlab.model import Model
from driftlab.samplers.fitted import Fit, Fitted
from driftlab.samplers.trajectories import (
    Trajectories,
    accurate_solver,
    accurate_trajectories,
    fitting_count,
)
from driftlab.tensor_cache import ensure_cached

CACHE_VERSION = 2


def _identity(value: object) -> object:
    """Something for JSON that changes when the value does."""
    if isinstance(value, Tensor):
        return hashlib.sha256(value.detach().cpu().numpy().tobytes()).hexdigest()
    if hasattr(value, "__dict__"):
        public = {name: _identity(item) for name, item in vars(value).items() if name[0] != "_"}
        return [type(value).__qualname__, public]
    return repr(value)


def _model_key(model: Model) -> str:
    method, network = model.method, model.network
    pieces = [method.path, method.target, method.base, method.data_std, model.space, model.dtype]
    pieces += [model.class_counts, *network.parameters(), *network.buffers()]
    return digest_of(CACHE_VERSION, [_identity(piece) for piece in pieces])


def fit_or_recall(wanted: Drawing, sampler: Fitted) -> tuple[Fitted, dict[str, float]]:
    """The fitted sampler, and what fitting cost this time. Its noise is never sampled from."""
    model, steps, started = wanted.model, len(wanted.times()) - 1, time.perf_counter()
    rows = range(fitting_count(model.space.shape))
    drawing = Drawing(model, len(rows), sampler, guidance=wanted.guidance, stream="fitting")
    denoiser = drawing.denoiser(rows)
    folder = cache_directory(
        "solvers", digest_of(_model_key(model), float(wanted.guidance), sampler.clip)
    )

    def fit() -> dict[str, Tensor]:
        trajectories = folder / "trajectories.safetensors"  # shared by the fits of every length
        evaluations = steps
        if not trajectories.exists():
            evaluations += accurate_solver(denoiser).evaluations(denoiser)
        with progress_bar(
            "Fitting the solver", evaluations * denoiser.calls_per_evaluation
        ) as advance:
            drawing.on_call = advance
            ensure_cached(
                trajectories,
                lambda: accurate_trajectories(denoiser, drawing.starts(rows))._asdict(),
            )
            accurate = Trajectories(**load_file(trajectories, str(model.device)))
            fitted = sampler.fit(denoiser, accurate).fitted
        assert fitted is not None
        return fitted._asdict()

    stored = load_file(ensure_cached(folder / f"{steps}-steps.safetensors", fit))
    cost = {
        "fit_network_calls": drawing.tally.network_calls,
        "fit_seconds": time.perf_counter() - started,
    }
    return replace(sampler, fitted=Fit(**stored)), cost
