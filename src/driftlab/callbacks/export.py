"""Makes every checkpoint of a run a whole model, and exports an early one and the last."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from torch import Tensor

from driftlab.runtime import ranks
from driftlab.storage import formats
from driftlab.storage.directory import RunDirectory
from driftlab.storage.saved_model import Header, SavedModel

GUIDE_AT = 8  # autoguidance takes the model as it was an eighth of the way through


class Export(Callback):
    def __init__(self, header: Header, base_points: Tensor | None) -> None:
        self.header, self.base_points = header, base_points

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.awaits_guide = not self._is_past_guide(trainer.global_step - 1, module)

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint |= formats.checkpoint_extras(self.header, self.base_points, trainer.global_step)
        checkpoint.pop("hyper_parameters", None)  # the header has them, as plain values
        checkpoint["has_ended"] = trainer.should_stop

    def on_train_batch_start(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if self.awaits_guide and self._is_past_guide(trainer.global_step, module):
            self.awaits_guide, path = False, RunDirectory(trainer.default_root_dir).guide
            ranks.on_first(lambda: None if path.exists() else self._write(path, trainer, module))

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        path = RunDirectory(trainer.default_root_dir).export
        ranks.on_first(lambda: self._write(path, trainer, module))
        for logger in trainer.loggers:
            if hasattr(logger, "log_export"):
                logger.log_export(path)

    @staticmethod
    def _is_past_guide(step: int, module: Any) -> bool:
        return step >= module.optimization.horizon / GUIDE_AT

    def _write(self, path: Path, trainer: Trainer, module: Any) -> None:
        header = replace(self.header, step=trainer.global_step)
        weights = module.averaged.network.state_dict()
        formats.write_export(path, SavedModel(header, weights, self.base_points))
