"""The quantities in the paper's analysis, as plain functions of NumPy arrays."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from agents.agent import BanditAgent
from agents.models import tangent
from agents.neural.model import NeuralModel
from agents.paper.gradients import row_gradients
from agents.paper.networks import TheoryCNN


def gradients(agent: BanditAgent, arms: Any) -> np.ndarray:
    """g(x; θ)/√m at the agent's present weights, (M, d), for M arms in the per-arm layout."""
    network, offer = _network(agent), agent.layout.read(agent.layout.batch_of_one(arms))
    inputs = agent.encoder(offer.inputs[0], offer.visitors.repeat(offer.arms, 0))
    layers = row_gradients(network, network.task.tensor(inputs.rows))
    dense = torch.cat([layer.dense() for layer in layers], dim=1)
    return dense.double().cpu().numpy() / math.sqrt(agent.settings.width)


def weights(agent: BanditAgent) -> np.ndarray:
    """θ, (d,), in the order of `gradients`: with each convolution's channels last."""
    parts = [w.detach().movedim(1, -1).flatten() for w in _network(agent).parameters()]
    return torch.cat(parts).double().cpu().numpy()


def tangent_kernel(agent: BanditAgent, arms: Any) -> np.ndarray:
    """GᵀG/m, (M, M). Before the agent has learnt anything, this is the paper's CNTK."""
    g = gradients(agent, arms)
    return g @ g.T


def effective_dimension(kernel: np.ndarray, lam: float) -> float:
    """d̄ = log det(I + K/λ) / log(1 + T/λ), for the kernel of T played arms.

    >>> round(effective_dimension(np.ones((5, 5)), lam=0.5), 6)
    1.0
    """
    rounds = len(kernel)
    log_det = np.linalg.slogdet(np.eye(rounds) + kernel / lam).logabsdet
    return float(log_det) / math.log1p(rounds / lam)


def s_bar(kernel: np.ndarray, expected_rewards: np.ndarray) -> float:
    """S̄ = √(f*ᵀK⁻¹f*), the least √m‖θ* − θ0‖ that fits the true rewards (Lemma 5.1).

    >>> s_bar(np.diag([1.0, 0.25]), np.array([3.0, 2.0]))
    5.0
    """
    return math.sqrt(expected_rewards @ np.linalg.lstsq(kernel, expected_rewards)[0])


def regret_bound(rounds: int, dimension: float, lam: float, delta: float, s_bar: float) -> float:
    """Theorem 2's bound on the regret, which holds with probability 1 − δ.

    >>> regret_bound(1, dimension=0, lam=4, delta=math.exp(-4), s_bar=1)
    12.0
    """
    gain = dimension * math.log1p(rounds / lam)
    radius = math.sqrt(gain - 2 * math.log(delta) + 1) + math.sqrt(lam) * s_bar
    return 2 * math.sqrt(2 * rounds * gain + 1) * radius + 2


def exact_cntk(images: np.ndarray, depth: int = 2) -> np.ndarray:
    """The normalised infinite-width kernel that `TangentFeatures` samples, of (M, C, H, W) images.

    It follows Arora et al. 2019 over all pairs of pixels, (M, M, H, W, H, W): keep images small.
    """
    x, side = torch.as_tensor(images, dtype=torch.float64), tangent.FIRST_SIDE
    patches = F.unfold(x, side, padding=side // 2).view(*x.shape[:2], side**2, *x.shape[2:])
    patches = (patches - (1 - tangent.BRIGHTNESS) * patches.mean(2, keepdim=True)).flatten(1, 2)
    sigma = torch.einsum("acij,bckl->abijkl", patches, patches) / patches.shape[1] + tangent.BIAS**2
    theta = sigma
    for layer in range(depth):
        if layer:
            sigma = _convolve(sigma)
            theta = sigma + _convolve(theta)
        deviation = torch.einsum("aaijij->aij", sigma).sqrt()
        scale = torch.einsum("aij,bkl->abijkl", deviation, deviation)
        cosine = (sigma / scale).clamp(-1, 1)
        slope = 1 - cosine.acos() / math.pi  # 2·E[ReLU′ ReLU′]
        sigma = scale * (cosine * slope + (1 - cosine**2).sqrt() / math.pi)  # 2·E[ReLU ReLU]
        sigma, theta = _pool(sigma, tangent.pool), _pool(theta * slope, tangent.pool)
    pooled = _pool(sigma + theta, tangent.cells)
    kernel = torch.einsum("abijij->ab", pooled)
    return (kernel / kernel.diag().outer(kernel.diag()).sqrt()).numpy()


def _network(agent: BanditAgent) -> TheoryCNN:
    if agent.layout.shared:
        raise ValueError("this needs arms that are each their own input, as in SyntheticBandit-v0")
    model = agent.model
    if not (isinstance(model, NeuralModel) and isinstance(model.network, TheoryCNN)):
        raise ValueError("this needs an agent made with preset='theory'")
    return model.network


def _convolve(kernel: torch.Tensor) -> torch.Tensor:
    """The mean over the nine shifts that move both pixels alike."""
    h, w = kernel.shape[-2:]
    padded = F.pad(kernel, (1,) * 8)
    shifts = [(slice(i, i + h), slice(j, j + w)) for i in range(3) for j in range(3)]
    return torch.stack([padded[..., i, j, i, j] for i, j in shifts]).mean(0)


def _pool(kernel: torch.Tensor, pool: Any) -> torch.Tensor:
    for _ in range(2):
        kernel = pool(kernel.flatten(0, 3)).unflatten(0, kernel.shape[:4]).permute(0, 1, 4, 5, 2, 3)
    return kernel
