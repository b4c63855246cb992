"""Our mathematics against diffusers and torchcfm."""

import diffusers
import pytest
import torch
from torchcfm import conditional_flow_matching as torchcfm

from driftlab import process as p
from driftlab import samplers as s

TRAILING = {"timestep_spacing": "trailing"}
UNCLIPPED = {"clip_sample": False, **TRAILING}
PAIRS = {
    "ddpm": (s.DDPM, {}, diffusers.DDPMScheduler, UNCLIPPED),
    "ddpm_large": (
        s.DDPM,
        {"variance": "large"},
        diffusers.DDPMScheduler,
        {"variance_type": "fixed_large", **UNCLIPPED},
    ),
    "ddim": (s.DDIM, {}, diffusers.DDIMScheduler, UNCLIPPED),
    "ddim_eta": (s.DDIM, {"eta": 0.6}, diffusers.DDIMScheduler, UNCLIPPED),
    "dpmpp": (s.DPMPlusPlus, {}, diffusers.DPMSolverMultistepScheduler, TRAILING),
    "unipc": (s.UniPC, {}, diffusers.UniPCMultistepScheduler, TRAILING),
    "unipc3": (
        s.UniPC,
        {"order": 3},
        diffusers.UniPCMultistepScheduler,
        {"solver_order": 3, **TRAILING},
    ),
}
PATH = p.linear_betas()


def noise_predictor(x, time, label=None):
    """Plausible enough to keep samples at unit scale, and far from linear."""
    alpha, sigma = PATH.at(float(time[0]))
    return sigma * x + 0.5 * alpha * sigma * (2 * x.roll(1, 1)).sin()


@pytest.mark.parametrize("steps", [5, 10, 50])
@pytest.mark.parametrize("name", PAIRS)
def test_samplers_match_diffusers(name, steps):
    ours, our_options, theirs, their_options = PAIRS[name]
    scheduler, generator = theirs(**their_options), torch.Generator().manual_seed(1)
    scheduler.set_timesteps(steps)
    start = x = torch.randn(4, 3, 4, 4)
    for index in scheduler.timesteps:
        is_last = index == scheduler.timesteps[-1]
        step_options = {"generator": generator} if name.startswith("dd") else {}
        step_options |= {"eta": 0.6} if name == "ddim_eta" else {}
        step = scheduler.step(
            noise_predictor(x, (index[None] + 1) / 1000), index, x, **step_options
        )
        # On this grid diffusers adds the large variance to the finished sample, and we do not.
        x = step.pred_original_sample if is_last and name == "ddpm_large" else step.prev_sample

    generator.manual_seed(1)
    result = ours(steps=steps, grid="uniform", **our_options).sample(
        p.NetworkDenoiser(noise_predictor, PATH, p.Noise()),
        start,
        lambda like: torch.randn(like.shape, generator=generator),
    )
    torch.testing.assert_close(result, x, atol=1e-4, rtol=1e-4)


def test_cosine_path_and_v_target_match_diffusers():
    scheduler = diffusers.DDPMScheduler(beta_schedule="squaredcos_cap_v2")
    x0, x1, index = torch.randn(50, 3), torch.randn(50, 3), torch.randint(1000, (50,))
    batch, path = p.Batch(x0, x1, (index.double() + 1) / 1000), p.cosine_betas()
    close = {"atol": 1e-4, "rtol": 0}
    torch.testing.assert_close(
        path.interpolate(*batch[:3])[0], scheduler.add_noise(x0, x1, index), **close
    )
    torch.testing.assert_close(
        p.V().value(path, batch), scheduler.get_velocity(x0, x1, index), **close
    )


@pytest.mark.parametrize(
    ("path", "matcher"),
    [
        (p.Linear(), torchcfm.ConditionalFlowMatcher(0.0)),
        (p.Linear(0.05), torchcfm.TargetConditionalFlowMatcher(0.05)),
        (p.Trigonometric(), torchcfm.VariancePreservingConditionalFlowMatcher(0.0)),
    ],
)
def test_paths_match_torchcfm_with_time_reversed(path, matcher):
    data, noise, t = torch.randn(50, 3), torch.randn(50, 3), 0.01 + 0.98 * torch.rand(50)
    their_x = matcher.sample_xt(noise, data, 1 - t, noise)
    their_velocity = matcher.compute_conditional_flow(noise, data, 1 - t, their_x)
    ours = path.interpolate(data, noise, t)
    torch.testing.assert_close(ours, (their_x, -their_velocity), atol=1e-4, rtol=0)
