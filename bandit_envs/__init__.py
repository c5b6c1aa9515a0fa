"""Contextual bandits as Gymnasium environments. Importing the package registers them."""

import gymnasium as gym

from bandit_envs import checkup, wrappers
from bandit_envs.catalogue import Catalogue
from bandit_envs.datasets.cifar import load_cifar10
from bandit_envs.datasets.mnist import load_mnist
from bandit_envs.datasets.not_mnist import load_not_mnist
from bandit_envs.readers.catalogues import read_catalogue
from bandit_envs.readers.pictures import find_pictures, load_pictures
from bandit_envs.spaces import ArmSpace, BlockSpace, ContextSpace, ItemSpace

__all__ = [
    "ENVIRONMENTS",
    "ArmSpace",
    "BlockSpace",
    "Catalogue",
    "ContextSpace",
    "ItemSpace",
    "checkup",
    "find_pictures",
    "load_cifar10",
    "load_mnist",
    "load_not_mnist",
    "load_pictures",
    "read_catalogue",
    "wrappers",
]

# Entry points are strings, so that an environment's libraries load only when it is made.
ENVIRONMENTS = {
    "MnistBandit-v0": "bandit_envs.public_images:MnistBandit",
    "NotMnistBandit-v0": "bandit_envs.public_images:NotMnistBandit",
    "Cifar10Bandit-v0": "bandit_envs.public_images:Cifar10Bandit",
    "YelpBandit-v0": "bandit_envs.yelp:YelpBandit",
    "SyntheticBandit-v0": "bandit_envs.synthetic:SyntheticBandit",
    "WheelBandit-v0": "bandit_envs.wheel:WheelBandit",
    "ArrayBandit-v0": "bandit_envs.labelled:ArrayBandit",
    "ImageFolderBandit-v0": "bandit_envs.image_folder:ImageFolderBandit",
    "VisualAdsBandit-v0": "bandit_envs.visual_ads:VisualAdsBandit",
    "CatalogueBandit-v0": "bandit_envs.catalogue_bandit:CatalogueBandit",
    "TableBandit-v0": "bandit_envs.table_bandit:TableBandit",
    "RewardTableBandit-v0": "bandit_envs.reward_table:RewardTableBandit",
    "RatingsBandit-v0": "bandit_envs.ratings_bandit:RatingsBandit",
}

for _id, _entry_point in ENVIRONMENTS.items():
    gym.register(_id, _entry_point)
