import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from driftlab import process
from driftlab.networks import UNet
from driftlab.networks.layers import SelfAttention, Upsample, dropout
from driftlab.networks.winograd import swap_in


def shaken(network):
    """Off the zeros that it starts from, so that every layer matters."""
    for parameter in network.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return network


def test_the_large_unet_has_torchcfms_size():
    with torch.device("meta"):
        assert sum(p.numel() for p in UNet((3, 32, 32)).parameters()) == 35_746_307


@given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3), st.sampled_from([6, 8, 20]))
def test_any_channel_count_and_size_and_no_sample_sees_another(channels, rows, columns, width):
    shape = (channels, 2 * rows, 2 * columns)
    network = shaken(UNet(shape, 3, width, (1, 2), 1, (0,), head_channels=4))
    x, time, label = torch.randn(3, *shape), torch.rand(3), torch.tensor([0, process.NO_LABEL, 2])
    output = network(x, time, label)
    assert output.shape == x.shape
    torch.testing.assert_close(output[1:2], network(x[1:2], time[1:2]), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("shape", [(2, 4, 3, 5), (4, 40, 6, 7)])  # folded, and Winograd's way
def test_upsample_is_nearest_neighbour_then_convolution(shape):
    layer, x = swap_in(Upsample(2, shape[1])), torch.randn(shape)
    doubled = torch.nn.functional.interpolate(x, scale_factor=2)
    plain = torch.nn.functional.conv2d(doubled, layer.weight, layer.bias, padding=1)
    assert (layer(x) - plain).norm() < 1e-5 * plain.norm()


@given(
    st.sampled_from([(64, 4, 4), (3, 8, 44), (1, 64, 66), (90, 7, 7), (5, 14, 11), (200, 3, 4)]),
    st.sampled_from([(40, 40), (96, 32), (33, 70)]),
    st.booleans(),
    st.booleans(),
)
def test_winograd_gives_the_plain_convolution_and_its_gradients(
    shape, sizes, channels_last, trains
):
    layer, x = (
        swap_in(torch.nn.Conv2d(*sizes, 3, padding=1)).requires_grad_(trains),
        torch.randn(shape[0], sizes[0], *shape[1:]),
    )
    x = (x.contiguous(memory_format=torch.channels_last) if channels_last else x).requires_grad_()
    fast, plain = layer(x), torch.nn.Conv2d.forward(layer, x)
    assert type(fast.grad_fn) is not type(plain.grad_fn)
    upstream, leaves = torch.randn_like(plain), [x, *(layer.parameters() if trains else ())]
    results = [(y, *torch.autograd.grad(y.add_(1), leaves, upstream)) for y in (fast, plain)]
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < 1e-5 * theirs.norm()


def test_attention_is_torchs_multi_head_attention():
    layer, x = shaken(SelfAttention(16, 4)), torch.randn(2, 16, 3, 5)
    reference = torch.nn.MultiheadAttention(16, 4, batch_first=True)
    reference.in_proj_weight, reference.in_proj_bias, reference.out_proj = (
        layer.qkv.weight,
        layer.qkv.bias,
        layer.out,
    )
    tokens = layer.norm(x).flatten(2).mT
    torch.testing.assert_close(
        layer(x), x + reference(tokens, tokens, tokens)[0].mT.reshape(x.shape)
    )


def test_dropout_drops_its_rate_and_keeps_the_mean():
    dropped = dropout(torch.ones(9, 11, 41, 43), 0.3)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def loss_and_gradient(network, batch, dtype=torch.float32):
    loss = process.flow_matching_loss(
        process.Method(process.Linear()).denoiser(network, dtype), batch
    ).mean()
    return loss, torch.cat(
        [g.flatten() for g in torch.autograd.grad(loss, list(network.parameters()))]
    )


@pytest.mark.parametrize(("fast_path", "tolerance"), [("bf16", 0.05), ("compiled", 1e-4)])
def test_fast_paths_keep_the_float32_loss_and_gradient(fast_path, tolerance):
    network = shaken(UNet((3, 4, 4), 0, 8, (1, 1), 1, ()))
    batch = process.Batch(torch.randn(8, 3, 4, 4), torch.randn(8, 3, 4, 4), torch.rand(8).double())
    loss, gradient = loss_and_gradient(network, batch)
    names = list(network.state_dict())
    if fast_path == "compiled":  # traced whole; generating C++ for it would take a minute
        network.compile(fullgraph=True, backend="aot_eager")
    fast_loss, fast_gradient = loss_and_gradient(
        network, batch, torch.bfloat16 if fast_path == "bf16" else torch.float32
    )
    assert abs(fast_loss - loss) < tolerance * loss
    assert (fast_gradient - gradient).norm() < tolerance * gradient.norm()
    assert list(network.state_dict()) == names
