"""Where curves and previews go besides metrics.csv. Only rank 0 opens a tracker."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftlab.console import console
from driftlab.errors import DriftlabError

STEP_AXIS = "trainer/global_step"


class Tracker:
    """Sends nothing anywhere: logger=csv."""

    def open(self, directory: Path, identity: dict[str, Any], config: dict[str, Any]) -> None:
        """`identity` has the run's `id`, `name` and `group`, which a resume keeps."""

    def log(self, step: int, values: dict[str, float]) -> None: ...

    def log_picture(self, step: int, path: Path) -> None: ...

    def log_table(self, columns: list[str], rows: list[list[Any]]) -> None: ...

    def log_export(self, path: Path) -> None: ...

    def close(self, failed: bool) -> None: ...


@dataclass
class Wandb(Tracker):
    project: str = "driftlab"
    entity: str | None = None
    offline: bool = False
    upload_model: bool = False

    def open(self, directory: Path, identity: dict[str, Any], config: dict[str, Any]) -> None:
        os.environ.setdefault("WANDB_SILENT", "true")
        import wandb  # slow to import

        def start(mode: Any) -> Any:
            return wandb.init(
                project=self.project,
                entity=self.entity,
                dir=directory,
                config=config,
                mode=mode,
                resume="allow" if mode == "online" else None,
                allow_val_change=True,
                settings=wandb.Settings(console="off", save_code=False, init_timeout=30),
                **identity,
            )

        mode = "offline" if self.offline else wandb.setup().settings.mode
        try:
            if mode == "online" and not wandb.login(prompt=False, verify=False):
                mode = "offline"
            self.run = start(mode)
        except wandb.Error as error:
            console.print(f"W&B cannot be reached, so this run is kept offline ({error}).")
            self.run = start("offline")
        self.run.define_metric(STEP_AXIS, hidden=True)
        self.run.define_metric("*", step_metric=STEP_AXIS)
        if self.run.offline:
            folder = shlex.quote(str(Path(self.run.dir).parent))
            console.print(f"W&B is offline. To upload this run: wandb sync {folder}")
        elif not self.run.disabled:
            console.print(f"W&B: {self.run.url}")

    def log(self, step: int, values: dict[str, Any]) -> None:
        self.run.log({**values, STEP_AXIS: step})

    def log_picture(self, step: int, path: Path) -> None:
        import wandb

        self.log(step, {"samples/preview": wandb.Image(str(path))})

    def log_table(self, columns: list[str], rows: list[list[Any]]) -> None:
        import wandb

        self.run.log({"eval/results": wandb.Table(list(columns), rows, allow_mixed_types=True)})

    def log_export(self, path: Path) -> None:
        if self.upload_model:
            self.run.log_model(path)

    def close(self, failed: bool) -> None:
        self.run.finish(exit_code=int(failed))


class TensorBoard(Tracker):
    def open(self, directory: Path, identity: dict[str, Any], config: dict[str, Any]) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise DriftlabError("logger=tensorboard needs: pip install tensorboard") from error
        self.writer = SummaryWriter(directory / "tensorboard")

    def log(self, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.writer.add_scalar(name, value, step)

    def log_picture(self, step: int, path: Path) -> None:
        import numpy as np
        from PIL import Image

        self.writer.add_image(
            "samples/preview", np.array(Image.open(path)), step, dataformats="HWC"
        )

    def close(self, failed: bool) -> None:
        self.writer.close()
