"""Closed forms that several test files share."""

import torch

from driftlab import process as p

PATHS = {
    "linear": p.Linear(),
    "linear_sigma_min": p.Linear(0.01),
    "trigonometric": p.Trigonometric(),
    "vp_linear": p.linear_betas(),
    "vp_cosine": p.cosine_betas(),
    "gaussian_diffusion": p.VarianceExploding(power=0.5),
    "edm": p.VarianceExploding(power=1.0),
}
TARGETS = {
    "noise": p.Noise(),
    "x0": p.Data(),
    "v": p.V(),
    "velocity": p.Velocity(),
    "previous": p.PreviousStep(1e-3),
}


def standardised_mixture():
    """Unequal weights and spreads, with mean 0 and variance 1 on the line."""
    weights, means, stds = torch.tensor([[0.3, 0.7], [-1.5, 0.7], [0.2, 0.3]]).double()
    means = means - weights @ means
    scale = (weights @ (means**2 + stds**2)).sqrt()
    return p.GaussianMixture(means[:, None] / scale, stds / scale, weights)


def gaussian(std=1.0, dimension=1):
    return p.GaussianMixture(torch.zeros(1, dimension), std)


def normal_quantiles(count):
    """A standard normal sample with no sampling error to speak of."""
    return torch.special.ndtri((torch.arange(count).double() + 0.5) / count)[:, None]


def perfect_denoiser(mixture, path, target):
    """A NetworkDenoiser whose network gives the exact conditional mean of its target."""
    exact = p.ExactDenoiser(mixture, path)

    def network(x, time, label):
        t = time[0].double()
        if path.explodes:
            t = path.t_min ** (1 - t)
        scale_in, skip, scale_out = 1, 0, 1
        if denoiser.preconditioned:
            scale_in, skip, scale_out = denoiser.karras_scalings(t)
        x = x / scale_in
        (a, b), (x0, x1) = target.coefficients(path, t), exact.endpoints(x, t)
        return (a * x0 + b * x1 - skip * x) / scale_out

    denoiser = p.NetworkDenoiser(network, path, target)
    return denoiser


class Arc(p.Path):
    """A curved path that is not of the alpha-sigma form: it bulges sideways, in the plane."""

    def interpolate(self, x0, x1, t):
        t = p.per_sample(t, x0)
        chord = x1 - x0
        sideways = torch.stack([-chord[:, 1], chord[:, 0]], dim=1)
        return x0 + t * chord + t * (1 - t) * sideways, chord + (1 - 2 * t) * sideways


def mixture_to_inpaint(seed, size=4, components=8):
    """A mixture, one of its points, the half of it to redraw, and that half's true conditional."""
    generator = torch.Generator().manual_seed(seed)
    mixture = p.GaussianMixture(0.95 * torch.randn(components, size, generator=generator), 0.3)
    known, redraw = mixture.sample(1, generator).float(), torch.arange(size) >= size // 2
    seen = p.GaussianMixture(mixture.means[:, ~redraw], 0.3)
    weights = seen.log_joint(known[:, ~redraw], 1.0, 0.0).softmax(1)[0]
    return mixture, known, redraw, p.GaussianMixture(mixture.means[:, redraw], 0.3, weights)
