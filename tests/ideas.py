"""What a researcher might add: objectives and callbacks that use Lightning's habits."""

import lightning
import numpy as np
import torch

from driftlab.objectives import FlowMatching


class Learned(FlowMatching):
    """With a parameter and a frozen module of its own."""

    def __init__(self, pull=1.0, **shared):
        super().__init__(**shared)
        self.save_hyperparameters()
        self.offset = torch.nn.Parameter(torch.randn(()))
        self.frozen = torch.nn.Linear(2, 2).requires_grad_(False)

    def loss(self, denoiser, batch):
        self.log("offset", self.offset)
        self.log("train/time", batch.t.mean())
        return super().loss(denoiser, batch) + self.hparams.pull * (self.offset - 5) ** 2


class OwnOptimizer(FlowMatching):
    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), lr=0.08, momentum=0.5)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]  # by epoch


class Manual(FlowMatching):
    def __init__(self, **shared):
        super().__init__(**shared)
        self.automatic_optimization = False


class Epochs(lightning.Callback):
    ended = []  # noqa: RUF012

    def on_train_epoch_end(self, trainer, module):
        Epochs.ended.append((trainer.current_epoch, trainer.global_step))


class Unloadable(lightning.Callback):
    def state_dict(self):
        return {"best": np.float64(1)}
