import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from driftlab.spaces import ImageSpace, space_of


@given(arrays(np.uint8, (2, 3, 4, 2)))
def test_images_survive_encoding(images):
    space, items = ImageSpace((2, 3, 4)), torch.tensor(images)
    assert torch.equal(space.decode(space.encode(items)), items)


@given(st.floats(-1e12, 1e12), st.floats(1e-3, 1e9))
def test_vectors_of_any_scale_and_offset_survive_encoding(offset, scale):
    items = np.column_stack([offset + scale * np.linspace(-1, 1, 50), np.full(50, 0.25)])
    space = space_of(items, np.arange(50))
    encoded = space.encode(torch.tensor(items))
    assert encoded.std(0, correction=0).tolist() == pytest.approx([1, 0], abs=0.01)
    assert np.abs(space.decode(encoded).numpy() - items).max() <= 0.07 * scale + 1e-15 * abs(offset)


@given(st.integers(0, 99), st.floats(1e3, 1e30))
def test_one_wild_value_does_not_squash_the_bulk(seed, wild):
    items = np.random.default_rng(seed).normal(size=(5000, 2))
    items[0, 1] = wild
    space, items = space_of(items, np.arange(5000)), torch.tensor(items)
    encoded = space.encode(items)
    assert encoded[1:].std(0).min() > 0.5 and space.tails[0] is None
    torch.testing.assert_close(space.decode(encoded).double(), items, atol=1e-5, rtol=1e-4)
    slope = (space.encode(items + 1e-2) - space.encode(items - 1e-2))[1:].double() / 2e-2
    torch.testing.assert_close(space.log_volume(items[1:]), -slope.log().sum(1), atol=1e-3, rtol=0)
