"""Makes every checkpoint of a run a whole model, and exports the last."""

from dataclasses import replace
from typing import Any

from lightning import Callback, Trainer
from torch import Tensor

from driftlab.runtime import ranks
from driftlab.storage import formats
from driftlab.storage.directory import RunDirectory
from driftlab.storage.saved_model import Header, SavedModel


class Export(Callback):
    def __init__(self, header: Header, base_points: Tensor | None) -> None:
        self.header, self.base_points = header, base_points

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint |= formats.checkpoint_extras(self.header, self.base_points, trainer.global_step)
        checkpoint.pop("hyper_parameters", None)  # the header has them, as plain values
        checkpoint["has_ended"] = trainer.should_stop

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        path = RunDirectory(trainer.default_root_dir).export
        header = replace(self.header, step=trainer.global_step)
        saved = SavedModel(header, module.averaged.network.state_dict(), self.base_points)
        ranks.on_first(lambda: formats.write_export(path, saved))
        for logger in trainer.loggers:
            if hasattr(logger, "log_export"):
                logger.log_export(path)
