"""The loss and the gradient under bf16 and compilation, against float32 eager ones."""

import sys

import torch
from harness import print_table

from driftlab import process
from driftlab.networks import UNet
from driftlab.runtime import hardware

DEVICE = hardware.choose_device()
TOLERANCE = 0.05


@hardware.true_float32()
def loss_and_gradient(dtype: torch.dtype, compile: bool) -> tuple[torch.Tensor, torch.Tensor]:
    call = torch.compile(network) if compile else network
    loss = process.flow_matching_loss(method.denoiser(call, dtype), batch).mean()
    gradients = torch.autograd.grad(loss, list(network.parameters()))
    return loss.detach(), torch.cat([gradient.flatten() for gradient in gradients])


torch.manual_seed(0)
shape, method = (3, 32, 32), process.Method(process.Linear())
network = UNet(shape) if DEVICE.type == "cuda" else UNet(shape, 0, 16, (1, 2), 1)
with torch.no_grad():
    for parameter in network.to(DEVICE).parameters():  # off the zeros, so that every layer matters
        parameter += 0.01 * torch.randn_like(parameter)
batch = method.batch(method.denoiser(network), torch.rand(16, *shape, device=DEVICE) * 2 - 1)

loss, gradient = loss_and_gradient(torch.float32, False)
errors = {}
for name, compile in {"bf16": False, "bf16, compiled": True}.items():
    fast_loss, fast_gradient = loss_and_gradient(torch.bfloat16, compile)
    errors[name] = (
        float((fast_loss - loss).abs() / loss),
        float((fast_gradient - gradient).norm() / gradient.norm()),
    )
print_table(
    ["Path", "Relative error of the loss", "Of the gradient"],
    ([name, *values] for name, values in errors.items()),
)
sys.exit(not all(error < TOLERANCE for values in errors.values() for error in values))
