"""The training step that every objective shares."""

from contextlib import nullcontext
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.strategies import ParallelStrategy
from torch import Tensor

from driftlab import ranks
from driftlab.errors import DriftlabError
from driftlab.model import Model
from driftlab.objectives.optimizer import Optimization
from driftlab.process import Batch, NetworkDenoiser
from driftlab.randomness import keyed_seed


class Objective(LightningModule):
    """One call of `training_step` is one update on the global batch, however it is split."""

    def __init__(
        self,
        model: Model,
        optimization: Optimization,
        seed: int = 0,
        micro_batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network = model.network
        self.method, self.denoiser = model.method, model.denoiser
        self.optimization = optimization
        self.seed = seed
        self.micro_batch_size = micro_batch_size
        self.unread: list[Tensor] = []  # (loss, gradient norm) of each step, still on the device
        self.unlogged: list[list[float]] = []  # the same, once read

    def loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        """One value a sample."""
        raise NotImplementedError

    def weighted_loss(self, denoiser: NetworkDenoiser, batch: Batch) -> Tensor:
        loss, weighting = self.loss(denoiser, batch), self.method.weighting
        return loss if weighting is None else loss * weighting(denoiser, batch.t).to(loss)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimization.optimizer(self.network)

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        optimizer: Any = self.optimizers()
        rows = ranks.share(len(batch.t))
        micro_batches = ranks.pieces(rows, self.micro_batch_size or len(rows))
        total = torch.zeros((), device=self.device)
        for micro_batch in micro_batches:
            self._seed_dropout(micro_batch)
            with nullcontext() if micro_batch is micro_batches[-1] else self._no_gradient_sync():
                losses = self.weighted_loss(self.denoiser, batch.take(micro_batch))
                loss = losses.sum() / len(batch.t)
                self.manual_backward(loss * ranks.count())  # DDP averages over ranks
            total += loss.detach()
        clip_norm = self.optimization.clip_norm or torch.inf
        norm = torch.nn.utils.clip_grad_norm_(self.parameters(), clip_norm, foreach=True)
        for group in optimizer.optimizer.param_groups:
            group["lr"] = self.optimization.learning_rate(self.global_step)
        optimizer.step()
        optimizer.zero_grad()
        self.unread.append(torch.stack([total, norm / ranks.count()]))

    def check_finite(self) -> None:
        """Read the steps since the last call. Only here does training wait for the device."""
        if not self.unread:
            return
        values = ranks.summed(torch.stack(self.unread).cpu())
        self.unread = []
        if len(bad := (~values.isfinite()).nonzero()):
            step = self.global_step - len(values) + 1 + int(bad[0, 0])
            raise DriftlabError(
                f"The loss or its gradient is not finite at step {step}. The last good checkpoint "
                "is kept. A lower optim.lr usually helps."
            )
        self.unlogged += values.tolist()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["unlogged"] = self.unlogged

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.unlogged = checkpoint["unlogged"]

    def _seed_dropout(self, rows: range) -> None:
        seed = keyed_seed(self.seed, f"dropout {rows.start}", self.global_step)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)

    def _no_gradient_sync(self) -> Any:
        strategy = self.trainer.strategy
        is_parallel = isinstance(strategy, ParallelStrategy)
        return strategy.block_backward_sync() if is_parallel else nullcontext()  # type: ignore[attr-defined]
