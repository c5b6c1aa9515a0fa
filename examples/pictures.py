"""From a folder of photos to a saved agent that ranks pictures it has never seen.

    python examples/pictures.py FOLDER_OF_CLASS_FOLDERS

Visitors are simulated: each class folder has a hidden click rate. Needs the timm extra.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import agents
import bandit_envs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos")
parser.add_argument("--rounds", type=int, default=10_000)
parser.add_argument("--out", type=Path, default=Path("runs/pictures"))
options = parser.parse_args()

paths = bandit_envs.find_pictures(options.photos)
pictures = bandit_envs.load_pictures(paths)
classes = np.array([Path(path).relative_to(options.photos).parts[0] for path in paths])
unseen = np.arange(len(paths)) % 5 == 0

env = gym.make("VisualAdsBandit-v0", x=pictures[~unseen], y=classes[~unseen], rounds=options.rounds)
agent = agents.make(
    "cnn-ts", env.observation_space, env.action_space, seed=0, backbone="resnet18.a1_in1k"
)
episode = agents.run_episode(env, agent, seed=0)
print(f"{episode.rewards.sum():.0f} clicks in {options.rounds:,} rounds")
agent.save(options.out / "agent.safetensors")

agent = agents.load(options.out / "agent.safetensors")
new, new_classes = pictures[unseen], classes[unseen]
ranking = agent.rank(new, k=len(new), explore=False)
predicted = agent.scores(new).mean
true_rate = dict(zip(env.unwrapped.classes, env.unwrapped.class_rates[0], strict=True))

shown = min(8, len(new))
sheet = Figure(figsize=(1.5 * shown, 4.4), layout="constrained")
rows = {"Preferred": ranking[:shown], "Avoided": ranking[-shown:]}
for row, (title, chosen) in zip(sheet.subfigures(2), rows.items(), strict=True):
    row.suptitle(f"{title}, of {len(new)} new pictures (predicted / true click rate)")
    for axes, i in zip(row.subplots(1, shown, squeeze=False)[0], chosen, strict=True):
        axes.imshow(new[i].transpose(1, 2, 0))
        axes.set_title(f"{predicted[i]:.0%} / {true_rate[new_classes[i]]:.0%}", size="medium")
        axes.axis("off")
sheet.savefig(options.out / "contact_sheet.jpg")
print(f"Wrote {options.out / 'contact_sheet.jpg'}")
