"""Lightning's Trainer, set up for ranks that are already running."""

import logging
import os
import warnings
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from driftlab import ranks, signals
from driftlab.callbacks.checkpoints import AtomicCheckpointIO
from driftlab.console import console

STEPS_THAT_REPAY_COMPILING = 10_000


def should_compile(setting: bool | str, device: torch.device, is_images: bool, steps: int) -> bool:
    """On a CPU the convolutions take most of the step, and compiling does not change them."""
    if setting != "auto":
        return bool(setting)
    pays = device.type == "cuda" and is_images and steps >= STEPS_THAT_REPAY_COMPILING
    return pays and all(ranks.gather(lambda: _can_compile(device)))


def _can_compile(device: torch.device) -> bool:
    try:
        torch.compile(lambda x: x + 1)(torch.zeros(2, device=device))
    except RuntimeError as error:  # no C compiler, no Python headers, or too old a GPU
        console.print(f"Not compiling: {str(error).splitlines()[0]}")
        return False
    return True


def make_trainer(device: torch.device, max_steps: int, callbacks: list[Callback]) -> Trainer:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # Our batches are a function of the step, so Lightning's worries about resuming do not apply.
    warnings.filterwarnings("ignore", module="lightning")

    # Naming the environment keeps Lightning from starting processes or taking over SLURM's signals.
    options: dict[str, Any] = {"devices": 1, "plugins": [LightningEnvironment()]}
    if ranks.count() > 1:
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        options = {
            "devices": local,
            "num_nodes": ranks.count() // local,
            "plugins": [TorchElasticEnvironment()],
            # Looking for unused parameters also stops DDP from regrouping its buckets after the
            # first step. That would reorder the sums, and a resume would not be exact.
            "strategy": DDPStrategy(
                find_unused_parameters=device.type == "cpu", broadcast_buffers=False
            ),
        }
    options["plugins"].append(AtomicCheckpointIO())
    trainer = Trainer(
        accelerator=device.type,
        max_steps=max_steps,
        max_epochs=-1,
        callbacks=callbacks,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        **options,
    )
    # Lightning's SIGTERM handling saves nothing, exits with 0, can hang under DDP, and makes
    # every step wait for the GPU. It has no switch, so ours is put in its place.
    trainer._signal_connector.register_signal_handlers = signals.listen  # type: ignore[method-assign]
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
    return trainer
