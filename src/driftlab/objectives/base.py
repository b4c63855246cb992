"""What every objective shares: the step on the global batch, and the held-out loss."""

import warnings
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from driftlab.inference.model import Model
from driftlab.objectives.optimization import Optimization
from driftlab.process import Batch, NetworkDenoiser
from driftlab.runtime import ranks
from driftlab.runtime.errors import require
from driftlab.runtime.randomness import keyed_seed
from driftlab.runtime.stopwatch import Stopwatch


class Objective(LightningModule):
    """A subclass defines `loss`. One `training_step` is one update, however its batch is split."""

    def __init__(
        self,
        model: Model,
        optimization: Optimization,
        seed: int = 0,
        micro_batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.model = model
        self.averaged = model  # what is evaluated and exported. The EMA callback replaces it.
        self.network = model.network
        self.method, self.denoiser = model.method, model.denoiser
        self.optimization = optimization
        self.seed = seed
        self.micro_batch_size = micro_batch_size
        self.stopwatch = Stopwatch(model.device)
        self.gradient_norm = torch.zeros((), device=model.device)  # of the last update, unclipped
        self._schedule: torch.optim.lr_scheduler.LambdaLR | None = None
        self._has_accumulated = self._is_on_held_out = False

    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        """One value for each item."""
        raise NotImplementedError

    def weighted_loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        loss, weighting = self.loss(denoiser, batch), self.method.weighting
        require(
            loss.shape == batch.t.shape or (loss.ndim == 0 and weighting is None),
            f"loss must return one value for each of the {len(batch.t)} items, and returned shape "
            f"{tuple(loss.shape)}.",
        )
        loss = loss.expand(len(batch.t))  # a mean counts for each item
        return loss if weighting is None else loss * weighting(denoiser, batch.t).to(loss)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]

        def share_of_loss(rows: range) -> Tensor:
            self._seed_dropout(f"dropout {data.my_rows.start + rows.start}", self.global_step)
            total = self.weighted_loss(self.denoiser, batch.take(rows)).sum()
            return total * (ranks.count() / data.batch_size)  # DDP averages over the ranks

        *earlier, last = self._micro_batches(batch)
        self._has_accumulated = bool(earlier)
        if not earlier:
            return share_of_loss(last)
        # DDP starts to listen when this method returns, so it exchanges the gradients only once.
        self.zero_grad()
        total = torch.zeros((), device=self.device)
        for loss in map(share_of_loss, earlier):
            loss.backward()
            total += loss.detach()
        return total + share_of_loss(last)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._is_on_held_out = True
        self._seed_dropout(f"held out {self.global_rank}", batch_idx)
        for rows in self._micro_batches(batch):
            loss = self.weighted_loss(self.averaged.denoiser, batch.take(rows)).mean()
            self.log("held_out_loss", loss, batch_size=len(rows))
        self._is_on_held_out = False

    def log(self, name: str, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        """`loss` also runs on held-out items. What it logs there gets a curve of its own."""
        if self._is_on_held_out:
            if not name.startswith(("eval/", "val")):
                name = f"eval/{name.removeprefix('train/')}"
            options |= {"on_step": False, "on_epoch": True, "sync_dist": True}
        super().log(name, *arguments, **options)

    def configure_optimizers(self) -> Any:
        in_network = set(self.network.parameters())
        own = [p for p in self.parameters() if p.requires_grad and p not in in_network]
        optimizer = self.optimization.optimizer(self.network, own)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda _: self.optimization.rate_factor(self.global_step)
        )
        scheduler = {"scheduler": self._schedule, "interval": "step"}
        return {"optimizer": optimizer, "lr_scheduler": scheduler}

    def on_train_start(self) -> None:
        if any(config.scheduler is self._schedule for config in self.trainer.lr_scheduler_configs):
            assert self._schedule
            with warnings.catch_warnings(action="ignore"):
                self._schedule.step()  # a checkpoint's rate is stale if the horizon has moved

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Any) -> None:
        if not self._has_accumulated:
            optimizer.zero_grad()

    def configure_gradient_clipping(self, optimizer: Any, *_: Any, **__: Any) -> None:
        trained = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        limit = self.optimization.clip_norm or torch.inf
        self.gradient_norm = torch.nn.utils.clip_grad_norm_(trained, limit, foreach=True)

    def _micro_batches(self, batch: Batch) -> list[range]:
        return ranks.pieces(range(len(batch.t)), self.micro_batch_size or len(batch.t))

    def _seed_dropout(self, stream: str, counter: int) -> None:
        seed = keyed_seed(self.seed, stream, counter)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
