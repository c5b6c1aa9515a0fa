"""A picture's light, place, size and tilt: just what distortions hide from the network."""

import torch
import torch.nn.functional as F
from torch import nn

from agents.models.moments import add_rows

SIZE = 9
ENOUGH = 1000  # So many pictures fix the means and spreads.
# A number that varies less than this is damped, as it would only help to learn pictures by heart.
LEAST_SPREAD = 0.08


class Outline(nn.Module):
    """Adds to the hidden layer what it learns from nine numbers of the undistorted picture."""

    mean: torch.Tensor
    variance: torch.Tensor
    powers: torch.Tensor
    border: torch.Tensor

    def __init__(self, shape: tuple[int, ...], hidden: int) -> None:
        super().__init__()
        self.shape, self.weight = shape, nn.Parameter(torch.zeros(hidden, SIZE))
        self.count = 0
        self.register_buffer("mean", torch.zeros(SIZE))
        self.register_buffer("variance", torch.zeros(SIZE))
        y, x = torch.cartesian_prod(*(torch.linspace(-1, 1, side) for side in shape[1:])).T
        border = (torch.maximum(x.abs(), y.abs()) == 1).float()
        powers = torch.stack([torch.ones_like(x), x, y, x * x, y * y, x * y], dim=1)
        self.register_buffer("powers", powers / len(x), persistent=False)
        self.register_buffer("border", border[:, None] / border.sum(), persistent=False)

    def measure(self, pictures: torch.Tensor) -> torch.Tensor:
        """From (M, D) flat pictures, (M, 9): three colours, the ink, its centre and covariance.

        Ink is how far a pixel is from the mean of the border.
        """
        channels = pictures.unflatten(1, (self.shape[0], -1))
        grey = channels.mean(1)
        ink, sums = ((grey - grey @ self.border).abs() @ self.powers).split([1, 5], dim=1)
        centre, second = (sums / (ink + 1e-6)).split([2, 3], dim=1)
        covariance = second - torch.cat([centre.square(), centre.prod(1, keepdim=True)], dim=1)
        colours = F.adaptive_avg_pool1d(channels.mean(2), 3)
        return torch.cat([colours, ink, centre, covariance], dim=1)

    def note(self, pictures: torch.Tensor) -> None:
        if self.count < ENOUGH:
            self.count += len(pictures)
            add_rows(self.mean, self.variance, self.count, self.measure(pictures))

    def get_extra_state(self) -> int:
        return self.count

    def set_extra_state(self, state: int) -> None:
        self.count = state

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        gain = self.variance.clamp(min=0).sqrt() / (self.variance + LEAST_SPREAD**2)
        return F.linear(((self.measure(pictures) - self.mean) * gain).clamp(-5, 5), self.weight)
