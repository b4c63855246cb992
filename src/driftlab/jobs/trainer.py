"""Lightning's Trainer, set up for ranks that are already running."""

import logging
import os
import warnings
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from driftlab.jobs.instantiation import build, construct
from driftlab.jobs.plugins import CheckpointFiles, CurrentStreamDDP
from driftlab.runtime import ranks, signals
from driftlab.runtime.errors import require
from driftlab.storage.config_tree import Config, without

OUR_OPTIONS = ("accelerator", "devices", "precision", "compile", "log_every", "micro_batch_size",
    "max_time")  # fmt: skip
STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false")
# Lightning's advice on these does not apply: a batch is a function of the step.
NOT_OUR_WORRIES = (
    "You're resuming from a checkpoint that ended before",
    "The number of training batches",
    "Trying to infer the `batch_size`",
    "GPU available but not used",
    "Found .* in eval mode",
    ".*LeafSpec",
    "`torch.jit.script` is deprecated",  # torch's own forward-mode rules still use it
    "`broadcast_buffers` is deprecated",  # its successor is not in torch 2.11
)


def make_trainer(
    settings: Config,
    device: torch.device,
    steps_per_epoch: int,
    callbacks: list[Callback],
    loggers: list[Logger],
    **defaults: Any,
) -> Trainer:
    """`settings` is the config's trainer section, whose other flags reach the Trainer."""
    for name in ("lightning.pytorch.utilities.rank_zero", "lightning.fabric",
        "lightning.pytorch.accelerators"):  # fmt: skip
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in NOT_OUR_WORRIES:
        warnings.filterwarnings("ignore", message)

    # Naming the environment keeps Lightning from starting processes or taking over SLURM's signals.
    local = int(os.environ["LOCAL_WORLD_SIZE"]) if ranks.count() > 1 else 1
    environment = TorchElasticEnvironment() if ranks.count() > 1 else LightningEnvironment()
    trainer = construct(
        Trainer,
        without(settings, *OUR_OPTIONS, "strategy"),
        "trainer",
        accelerator=device.type,
        devices=local,
        num_nodes=ranks.count() // local,
        strategy=_strategy(settings.get("strategy", "auto"), device),
        plugins=[environment, CheckpointFiles(steps_per_epoch)],
        callbacks=callbacks,
        logger=loggers,
        max_epochs=-(-settings["max_steps"] // steps_per_epoch),
        log_every_n_steps=settings["log_every"],
        num_sanity_val_steps=0,
        inference_mode=False,  # its tensors cannot be cached for a later backward pass
        enable_progress_bar=any(isinstance(callback, ProgressBar) for callback in callbacks),
        enable_model_summary=False,
        enable_autolog_hparams=False,
        use_distributed_sampler=False,
        **defaults,
    )
    # Lightning's SIGTERM handling saves nothing, exits with 0, can hang under DDP, and makes
    # every step wait for the GPU. It has no switch, so ours is put in its place.
    trainer._signal_connector.register_signal_handlers = signals.listen
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None
    return trainer


def _strategy(asked: str | Config, device: torch.device) -> DDPStrategy | str:
    built = asked if isinstance(asked, str) else build(asked, "trainer.strategy")
    require(
        built in STRATEGIES or isinstance(built, DDPStrategy),
        f"trainer.strategy={asked} is refused: driftlab starts the ranks itself, and its average "
        f"and checkpoints need whole weights on each. Use DDP: {', '.join(STRATEGIES)}.",
    )
    if ranks.count() == 1:
        return "auto"
    if isinstance(built, DDPStrategy):
        return built
    # Looking for unused parameters also stops DDP from regrouping its buckets after the first
    # step. That would reorder the sums, and a resume on a CPU would not be exact.
    find_unused = built.endswith("true") or (device.type == "cpu" and not built.endswith("false"))
    return CurrentStreamDDP(find_unused_parameters=find_unused, broadcast_buffers=False)
