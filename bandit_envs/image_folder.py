"""A folder of class folders of pictures as a bandit."""

from bandit_envs.labelled import Encoding, LabelledBandit
from bandit_envs.readers import pictures
from bandit_envs.readers.class_folders import read_class_folders
from bandit_envs.readers.files import PathLike


class ImageFolderBandit(LabelledBandit):
    """Name the class folder that a picture came from.

    Observation: the picture (3, size, size), as a `ContextSpace`.
    Action: a folder directly under `root`, in sorted order.
    Reward: 1 for the right folder, else 0.
    """

    def __init__(
        self,
        root: PathLike,
        size: int = pictures.SIZE,
        *,
        observation: Encoding = "context",
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.paths, examples = read_class_folders(root, size)
        super().__init__(examples, observation, rounds, render_mode)
