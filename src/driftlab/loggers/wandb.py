"""W&B, made so that no trouble with its server costs a run."""

import inspect
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.fabric.loggers.logger import rank_zero_experiment
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from driftlab.runtime.console import console
from driftlab.runtime.errors import require
from driftlab.runtime.options import Flag, Positive

STEP_AXIS = "trainer/global_step"


class Wandb(WandbLogger):
    """Any other option goes to `wandb.init`."""

    def __init__(
        self,
        save_dir: str = ".",
        name: str | None = None,
        id: str | None = None,
        group: str | None = None,
        job_type: str | None = None,
        project: str = "driftlab",
        offline: Flag = False,
        upload_model: Flag = False,
        timeout_seconds: Positive = 30,
        prefix: str = "",
        **options: Any,
    ) -> None:
        os.environ.setdefault("WANDB_SILENT", "true")
        import wandb  # slow to import

        for option in options.keys() - inspect.signature(wandb.init).parameters.keys():
            hint = " Use logger.upload_model." if option == "log_model" else ""
            require(False, f"logger.{option} is not an option of wandb.init.{hint}")
        super().__init__(name, save_dir, id=id, project=project, prefix=prefix)
        if isinstance(options.get("tags"), str):
            options["tags"] = [options["tags"]]
        self.upload_model, self.mode = upload_model, options.pop("mode", "offline" * offline)
        settings = {"console": "off", "save_code": False, **options.pop("settings", {})}
        self.settings: dict[str, Any] = {
            "init_timeout": timeout_seconds,
            "finish_timeout": timeout_seconds,
        } | settings
        identity = {"name": name, "id": id, "group": group, "job_type": job_type}
        # Resuming offline too makes a synced run one history.
        self.options = {
            "project": project,
            "dir": save_dir,
            "resume": "allow",
            **identity,
            **options,
        }
        self.run: Any = None

    @property
    @rank_zero_experiment
    def experiment(self) -> Any:
        if self.run is None:
            self._start()
        return self.run

    @rank_zero_only
    def log_hyperparams(self, params: Any) -> None:
        if self.run is None:
            self.options |= {"config": params, "allow_val_change": True}
        super().log_hyperparams(params)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        super().log_metrics(metrics, None if step is None else step + 1)

    @rank_zero_only
    def log_export(self, path: Path) -> None:
        if self.upload_model:
            self.experiment.log_model(path)

    def finalize(self, status: str) -> None:
        import wandb

        try:
            if self.run is not None:
                self.run.finish(exit_code=int(status != "success"))
        except Exception:
            wandb.teardown()  # its service has died, and the next run needs a new one
            raise

    def _start(self) -> None:
        import wandb

        def start(mode: Any) -> Any:
            settings = wandb.Settings(**self.settings)
            return wandb.init(mode=mode, settings=settings, **self.options)

        try:
            mode = self.mode or wandb.setup().settings.mode
            if mode == "online" and not wandb.login(prompt=False, verify=False):
                mode = "offline"
            self.run = start(mode)
        except Exception as error:  # wandb raises many kinds, for a bad key as for a dead server
            console.print(f"W&B cannot be used, so this run is kept offline ({error}).")
            wandb.teardown()  # or the first attempt keeps hold of the run's id
            self.run = start("offline")
        self.run.define_metric(STEP_AXIS, hidden=True)
        self.run.define_metric("*", step_metric=STEP_AXIS)
        if self.run.offline:
            folder = shlex.quote(str(Path(self.run.dir).parent))
            console.print(f"W&B is offline. To upload this run: wandb sync {folder}")
        elif not self.run.disabled:
            console.print(f"W&B: {self.run.url}")
