"""The paper's three sets of labelled images as bandits."""

from typing import Literal

from bandit_envs.checks import check_choice
from bandit_envs.datasets import cifar, mnist, not_mnist
from bandit_envs.labelled import Encoding, LabelledBandit
from bandit_envs.readers.examples import Examples
from bandit_envs.readers.files import PathLike


class MnistBandit(LabelledBandit):
    """Name the digit. `split="sample"` is 5,000 images inside the package.

    Observation: a `BlockSpace` (10, 10, 1, 28, 28), or the image alone as the context.
    Action: a digit.
    Reward: 1 for the right digit, else 0.
    """

    def __init__(
        self,
        *,
        split: mnist.Split = "train",
        data_dir: PathLike | None = None,
        observation: Encoding = "blocks",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        examples = Examples(*mnist.load_mnist(split, data_dir), classes=range(10))
        super().__init__(examples, observation, rounds, render_mode)


class NotMnistBandit(LabelledBandit):
    """Name the letter.

    Observation: a `BlockSpace` (10, 10, 1, 28, 28), or the image alone as the context.
    Action: a letter, 0 for A.
    Reward: 1 for the right letter, else 0.
    """

    def __init__(
        self,
        *,
        data_dir: PathLike | None = None,
        observation: Encoding = "blocks",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        examples = Examples(*not_mnist.load_not_mnist(data_dir), classes=not_mnist.LETTERS)
        super().__init__(examples, observation, rounds, render_mode)


class Cifar10Bandit(LabelledBandit):
    """Name the photo's class, or with the paper's three arms its group: 0-3, 4-7 or 8-9.

    Observation: a `BlockSpace` (arms, arms, 3, 32, 32), or the image alone as the context.
    Action: a class or group.
    Reward: 1 for the right one, else 0.
    """

    def __init__(
        self,
        *,
        split: cifar.Split = "train",
        arms: Literal[3, 10] = 3,
        data_dir: PathLike | None = None,
        observation: Encoding = "blocks",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_choice("arms", arms, (3, 10))
        images, labels = cifar.load_cifar10(split, data_dir)
        group = 4 if arms == 3 else 1
        classes = [", ".join(cifar.CLASSES[i : i + group]) for i in range(0, 10, group)]
        examples = Examples(images, labels // group, classes)
        super().__init__(examples, observation, rounds, render_mode)
