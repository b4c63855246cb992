import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from driftlab.networks import MLP, UNet
from driftlab.objectives import Optimization
from driftlab.objectives.muon import orthogonalize


@given(st.integers(2, 12), st.integers(30, 40), st.booleans())
def test_orthogonalize_keeps_the_singular_vectors(rows, columns, tall):
    matrix = torch.randn((columns, rows) if tall else (rows, columns))
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    core = u.T @ orthogonalize([matrix[None]])[0][0] @ vh.T
    torch.testing.assert_close(core, torch.eye(rows), atol=0.35, rtol=0)


def test_muon_follows_torchs_own():
    ours, theirs = torch.nn.Linear(48, 32, bias=False), torch.nn.Linear(48, 32, bias=False)
    theirs.load_state_dict(ours.state_dict())
    start = ours.weight.detach().clone()
    optimizers = (
        Optimization(lr=0.01, horizon=9, muon=True).optimizer(
            torch.nn.ModuleList([ours, MLP((2,))])
        ),
        torch.optim.Muon(
            theirs.parameters(), lr=0.01, weight_decay=0, adjust_lr_fn="match_rms_adamw"
        ),
    )
    for gradient in torch.randn(3, 32, 48):
        for layer, optimizer in zip((ours, theirs), optimizers, strict=True):
            layer.weight.grad = gradient.clone()
            optimizer.step()
    assert (ours.weight - theirs.weight).norm() < 0.05 * (
        ours.weight - start
    ).norm()  # theirs is bf16


def test_the_learning_rate_warms_up_holds_and_decays():
    rate = Optimization(lr=2.0, horizon=100, warmup_steps=4, decay_fraction=0.2).rate_factor
    assert [rate(step) for step in (0, 3, 80, 90, 99)] == pytest.approx([0.25, 1, 1, 0.5, 0.05])


def test_muon_issues_under_200_operations_on_the_large_unet():
    class Counting(TorchDispatchMode):
        operations = 0

        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            self.operations += not operation.is_view
            return operation(*args, **kwargs or {})

    with torch.device("meta"):
        optimizer = Optimization(lr=1, horizon=9, muon=True).optimizer(UNet((3, 32, 32)))
    group = optimizer.param_groups[1]
    for weight in group["params"]:
        weight.grad = torch.zeros_like(weight)
    optimizer._muon_step(group)
    with Counting() as counted:
        optimizer._muon_step(group)
    assert 0 < counted.operations < 200


@given(st.integers(1, 3), st.floats(1e-12, 1e6))
def test_the_gram_form_is_the_plain_iteration_at_any_rank_and_scale(rank, scale):
    matrices = [scale * torch.randn(2, 16, rank) @ torch.randn(2, rank, 40), torch.randn(3, 70, 16)]
    for found, x in zip(orthogonalize(matrices), matrices, strict=True):
        x = x.double() / x.double().norm(dim=(1, 2), keepdim=True)
        for _ in range(5):
            gram = x @ x.mT
            x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x
        assert (found - x).norm() < 0.05 * x.norm()
