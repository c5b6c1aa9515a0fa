"""A small ResNet for one-channel images, as a network of your own.

python train.py --env MnistBandit-v0 --set network=examples.resnet:resnet
"""

from torch import Tensor, nn


class Block(nn.Module):
    """Halves the image's sides."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride=2, padding=1),
            nn.GroupNorm(4, outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
            nn.GroupNorm(4, outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu()


def resnet() -> nn.Module:
    """From (N, 1, H, W) to (N, 32, H/4, W/4). The agent adds its own head."""
    return nn.Sequential(Block(1, 16), Block(16, 32))
