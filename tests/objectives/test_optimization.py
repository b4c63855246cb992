import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from driftlab.networks import MLP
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
