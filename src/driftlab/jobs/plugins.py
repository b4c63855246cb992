"""The stock parts of Lightning that we replace, each behind its own interface."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.strategies import DDPStrategy
from torch.nn.parallel import DistributedDataParallel

from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import atomic
from driftlab.storage.migrations import migrate_training_state


class CheckpointFiles(TorchCheckpointIO):
    """Lightning's own saves through the system's temporary folder, and hides some failures."""

    def __init__(self, steps_per_epoch: int) -> None:
        self.steps_per_epoch = steps_per_epoch

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        try:
            with atomic(Path(path)) as temporary:
                with temporary.open("wb") as file:
                    torch.save(checkpoint, file)
                unsafe = torch.serialization.get_unsafe_globals_in_checkpoint(temporary)
                require(
                    not unsafe,
                    f"A callback or the objective saves {', '.join(unsafe)}, which could not be "
                    "loaded again. Its state may hold only tensors and plain Python values.",
                )
        except (OSError, RuntimeError) as error:
            cause = error.__context__ or error  # torch wraps the disk's own error
            raise DriftlabError(
                f"Saving {path} failed ({cause}). The last save is intact."
            ) from error

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        migrate_training_state(checkpoint)
        self._set_position(checkpoint["loops"]["fit_loop"], checkpoint["global_step"])
        return checkpoint

    def _set_position(self, loop: dict[str, Any], step: int) -> None:
        """Lightning's counters depend on the hook that saved them. The step alone should tell."""

        def count(ready: int, started: int, completed: int) -> dict[str, int]:
            return {
                "ready": ready,
                "started": started,
                "processed": started,
                "completed": completed,
            }

        epoch, batch = divmod(step, self.steps_per_epoch)
        # As Lightning finds them when a batch has just ended, and an epoch is about to start.
        epochs = count(epoch + 1, epoch, epoch)
        loop["epoch_progress"] = {"total": epochs, "current": dict(epochs)}
        loop["epoch_loop.state_dict"] = {"_batches_that_stepped": step - 1}
        loop["epoch_loop.batch_progress"] = {
            "total": count(step, step, step - 1),
            "current": count(batch, batch, batch - 1),
            "is_last_batch": False,
        }
        optimizer = loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]
        optimizer["step"]["total"] = {"ready": step, "completed": step}


class CurrentStreamDDP(DDPStrategy):
    """Lightning builds DDP on a side stream, and every backward pass then waits across streams."""

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = options

    def configure_ddp(self) -> None:
        devices = self.determine_ddp_device_ids()
        self.model = DistributedDataParallel(self.model, devices, **self.options)
