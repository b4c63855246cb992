"""TensorBoard, with previews."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from PIL import Image


class TensorBoard(TensorBoardLogger):
    def __init__(self, save_dir: str = ".", **options: Any) -> None:
        defaults: dict[str, Any] = {
            "name": "tensorboard",
            "version": "",
            "default_hp_metric": False,
        }
        super().__init__(save_dir, **defaults | options)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        super().log_metrics(metrics, None if step is None else step + 1)

    @rank_zero_only
    def log_image(self, key: str, images: list[str], step: int) -> None:
        self.experiment.add_image(key, np.array(Image.open(images[0])), step + 1, dataformats="HWC")
