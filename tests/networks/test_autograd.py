"""The fast convolutions and attention are right in every mode of autograd."""

import copy

import pytest
import torch
from torch.autograd import forward_ad, functional

from driftlab.networks import UNet
from driftlab.networks.winograd import swap_in


def dual(function, x, direction):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, direction))).tangent


def by_batched_gradients(function, x, direction):
    output, probes = function(x.requires_grad_()), torch.stack([direction, -direction])
    return torch.autograd.grad(output, x, probes, is_grads_batched=True)[0][0]


MODES = {
    "double backward": lambda f, x, direction: functional.jvp(f, x, direction)[1],
    "func.jvp": lambda f, x, direction: torch.func.jvp(f, (x,), (direction,))[1],
    "dual numbers": dual,
}


@pytest.fixture(scope="module")
def functions():
    """Through the fast network, and through a plain one in float64."""
    torch.manual_seed(0)
    network = UNet((3, 16, 16), 0, 40, (1, 1), 1, ())
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    plain, fast, time = copy.deepcopy(network).double(), swap_in(network), torch.rand(2)
    return (lambda x: fast(x, time)), (lambda x: plain(x, time.double()))


@pytest.mark.parametrize("mode", MODES)
def test_a_directional_derivative_equals_finite_differences(mode, functions):
    (fast, plain), (x, direction) = functions, torch.randn(2, 2, 3, 16, 16)
    step = 1e-5 * direction.double()
    expected = (plain(x + step) - plain(x - step)) / 2e-5
    assert (MODES[mode](fast, x, direction) - expected).norm() < 1e-3 * expected.norm()


def test_batched_and_functional_gradients(functions):
    (fast, plain), (x, probe) = functions, torch.randn(2, 2, 3, 16, 16)
    expected = functional.vjp(plain, x.double(), probe.double())[1]
    for found in (torch.func.vjp(fast, x)[1](probe)[0], by_batched_gradients(fast, x, probe)):
        assert (found - expected).norm() < 1e-3 * expected.norm()
