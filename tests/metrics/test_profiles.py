import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from driftlab.metrics.profiles import compared, summed_profile


@given(st.sampled_from([(9,), (16,), (6, 11), (4, 5, 6)]))
def test_the_octaves_add_up_to_each_items_variance(sides):
    x = torch.randn(3, 2, *sides).double()
    torch.testing.assert_close(
        summed_profile(x)[:, 3:].sum(1), x.flatten(2).var(2, correction=0).sum(0)
    )


def test_a_louder_tone_shows_in_its_own_octave_alone():
    tones = torch.sin(2 * math.pi * torch.tensor([[1], [5]]) * torch.arange(32) / 32)
    real, louder = (summed_profile((tones[0] + gain * tones[1]).view(1, 1, 32)) for gain in (1, 2))
    worst, details = compared(louder, real)
    assert details["spectrum_error"][0] == pytest.approx([0, 0, 3, 0, 0], abs=1e-4)
    assert worst["spread_error"] == pytest.approx(2.5**0.5 - 1, abs=1e-4)
