"""One region's count, given a negative binomial prior and a discrete Laplace measurement."""

import numpy as np
from scipy.special import gammaln

from veilgrid.core.arrays import Array, Floats
from veilgrid.core.privacy.measurements import noise_variance

_STEPS = np.arange(12)
_NEAR_MEASUREMENT = np.array([-7, -4, -2, -1, 0, 1, 2, 4, 7])


def posterior(mean: Floats, variance: Floats, noisy: Array, scale: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and variance, summed over whole counts near the prior and near the measurement."""
    mean, noisy, scale = mean[:, None], noisy[:, None], scale[:, None]
    variance = np.maximum(variance[:, None], 1.001 * mean)
    reach = 3.5 * np.sqrt(variance)
    low, high = np.sqrt((mean - reach).clip(0)), np.sqrt(mean + reach + 2 * variance / mean)
    near_prior = np.maximum((low + (high - low) * (_STEPS / _STEPS[-1])) ** 2, low**2 + _STEPS)
    steps = np.rint(_NEAR_MEASUREMENT * (0.7 * scale).clip(0.8))
    near_measurement = np.maximum(noisy + steps, 0)
    counts = np.sort(np.rint(np.hstack([near_prior, near_measurement])), axis=1)
    gaps = np.diff(counts, axis=1, prepend=counts[:, :1] - 1, append=counts[:, -1:] + 1)

    shape = mean**2 / (variance - mean)
    log_prior = gammaln(counts + shape) - gammaln(counts + 1) + counts * np.log1p(-mean / variance)
    prior_mean, _ = _moments(counts, log_prior, gaps)
    # The likelihood dies away within a few scales, so no point may stand for a longer stretch.
    gaps = np.minimum(gaps, 2.5 * scale + 1)
    after, spread = _moments(counts, log_prior - np.abs(counts - noisy) / scale, gaps)
    # A weak measurement moves the mean by less than the coarse sum errs, so take that error out.
    after += (mean[:, 0] - prior_mean) * np.minimum(spread / variance[:, 0], 1)
    return after.clip(1e-9), spread


def gaussian_reading(mean: Floats, variance: Floats, noisy: Array, scale: Floats) -> tuple[Floats, Floats]:
    """A value and a variance with which Gaussian arithmetic moves the mean as the measurement does.

    Laplace noise has a sharp peak, so about a count that is nearly known it says twice as much as its
    variance suggests.
    """
    # Under a long-tailed prior a rare large noise would pass for a large count, and spoil averages.
    variance = np.where(variance > 4 * scale**2, variance, np.minimum(variance, mean + 0.5 * mean**2))
    noise = noise_variance(scale) * (1 - np.exp(-1.3 * np.sqrt(variance) / scale) / 2) + 1e-6
    after, _ = posterior(mean, variance, noisy, scale)
    return mean + (after - mean) * (1 + noise / variance), noise


def _moments(counts: Floats, log_weights: Floats, gaps: Floats) -> tuple[Floats, Floats]:
    weights = np.exp((log_weights - log_weights.max(1, keepdims=True)).clip(-60)) * (
        gaps[:, 1:] + gaps[:, :-1]
    )
    mass = np.einsum("ij->i", weights)
    mean = np.einsum("ij,ij->i", weights, counts) / mass
    return mean, np.einsum("ij,ij->i", weights, (counts - mean[:, None]) ** 2) / mass
