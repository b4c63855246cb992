"""Choices that follow from the data. Each is written into the config, so a resume repeats it."""

import math

from driftlab.inference.model import Model
from driftlab.jobs.instantiation import build, choice
from driftlab.jobs.job import Job
from driftlab.storage.config_tree import Config, is_within

SPATIAL_BATCH_SIZE = 32  # more gives fewer updates in the same time, for little gain in each
SMOOTH_TIME_SCALE = 10.0  # for a method that differentiates the network in time
WARM_UP = 0.4  # MeanFlow's
LARGEST_FOR_A_UNET = 48 * 48  # pixels. From here on, the transformer learns sooner.


def choose_model(job: Job, config: Config, space: Config) -> None:
    """For model=auto. A command that sets one of the small UNet's options keeps that UNet."""
    sides, are_measurements = space.get("shape", ())[1:], "layout" in space
    is_automatic = config["model"].pop("automatic", False)
    if is_automatic and not any(key.startswith("model.") for key in job.overrides):
        name = "mini" if are_measurements else "small" if sides else "mlp"
        if "autoencoder" in space or (name == "small" and math.prod(sides) > LARGEST_FOR_A_UNET):
            name = "transformer"
        config["model"] = choice("model", name)
        if sides and not job.sets("data.batch_size", "experiment"):
            config["data"]["batch_size"] = min(config["data"]["batch_size"], SPATIAL_BATCH_SIZE)
    is_new = not (config["init"] or job.sets("model.time_scale"))
    if is_new and config["method"].get("span_every") and "time_scale" in config["model"]:
        config["model"]["time_scale"] = SMOOTH_TIME_SCALE
    if config["method"]["objective"].get("warm_up", 0) is None:  # on vectors, it does not pay
        config["method"]["objective"]["warm_up"] = WARM_UP if sides and not config["init"] else 0.0
    if config["model"].get("spectral_skip", False) is None:
        config["model"]["spectral_skip"] = are_measurements


def adapt_method(job: Job, config: Config, model: Model) -> None:
    """Store what the network has chosen for this data, and train it as those choices need."""
    choices = getattr(model.network, "choices", {})
    config["model"] |= choices
    if (
        not choices
        or model.method.jumps
        or not model.method.coupling.uses_data
        or not model.denoiser.is_affine
    ):
        return
    wanted = {}
    # On other paths, a network that predicts noise has to learn the highest noise levels too.
    if choices["predicts_data"] or model.denoiser.default_grid == "uniform":
        wanted["times"] = choice("method/times", "log_normal") | {"mean": 0.1, "std": 0.9}
    if choices["predicts_data"]:
        wanted["weighting"] = choice("method/weighting", "velocity")
    for piece, node in wanted.items():
        is_chosen = any(is_within(key, f"method.{piece}") for key in job.overrides)
        if not is_chosen and (job.sets("method") or not config["init"]):
            config["method"][piece] = node
            setattr(model.method, piece, build(node, f"method.{piece}"))
