"""Each function takes a checkpoint of one released format to the next."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from agents.checkpoint.format import Tree
from agents.inputs.rounds import Inputs


def upgrade(version: int, header: Tree, state: Tree) -> tuple[Tree, Tree]:
    for migration in (_from_1, _from_2)[version - 1 :]:
        header, state = migration(header, state)
    return header, state


def _from_1(header: Tree, state: Tree) -> tuple[Tree, Tree]:
    """Version 1 had no settings for these, and played with these values."""
    implied = {"balance": 0.0, "convolutions": 1, "ensemble": 1}
    return header | {"settings": implied | header["settings"]}, state


def _from_2(header: Tree, flat: Tree) -> tuple[Tree, Tree]:
    """Version 2 stored attributes under their dotted paths. Loading drops its idle settings."""
    settings, model = header["settings"], _under(flat, ".model")
    own_backbone = header["backbone"] and "backbone" not in settings
    header = header | {"class": "", "attributes": {}, "modules": ["backbone"] * bool(own_backbone)}
    state: Tree = {"memory": _memory(model, header["layout"], settings)}
    settings["robust"] = False  # A guard must have seen all that its model has learnt.
    if "ridge.root" in model:
        state["ridge"] = _ridge(_under(model, "ridge"))
        if settings["normalise"]:
            state["ridge"] = _with_level(state["ridge"], _visitor_size(header["layout"]))
    elif "arms.length" in model:
        state["embedding"] = _embedding(_under(model, "embedding"))
        state["arms"] = [_arm(_under(model, f"arms.{i}")) for i in range(model["arms.length"])]
        state["apart"] = 0.0
        if state["embedding"].get("mean") is not None and _has_images(header):
            _add_brightness(state)
    elif "logistic" in model:
        state = _neural(model, state["memory"], header)
    agent = {"rounds": model["rewards.count"], "generator": flat[".rng"], "salt": flat[".salt"]}
    return header, agent | {"model": state, "places": None, "items": None, "features": None}


def _memory(model: Tree, layout: Tree, settings: Tree) -> Tree:
    # The history was a ring, with round t at t modulo its length.
    columns = [model[f"history.columns.{i}.values"].numpy() for i in range(3)]
    rows, heads, rewards = (np.roll(column, -model["history.seen"], axis=0) for column in columns)
    side = _visitor_size(layout)
    if settings.get("network") in ("paper", "theory") and layout["kind"] != "arms":
        side = layout["arms"] if layout["arms"] > 1 else 0  # Each row ends in its block's number.
    inputs = Inputs.of(*map(np.ascontiguousarray, np.hsplit(rows, [rows.shape[1] - side])))
    return {
        "history": {"items": inputs.table, "keys": None, "index": inputs.index}
        | {"visitors": inputs.visitors, "heads": heads, "rewards": rewards, "places": 0 * heads},
        "rewards": _reward_scale(_under(model, "rewards"), model.get("logistic", False)),
        "oldest": model["rebuilt_at"],
    }


def _reward_scale(old: Tree, logistic: bool) -> Tree:
    """Rewards in [0, 1] were taken to lie between a loss of 0 and a win."""
    low, high, cubes = old["smallest"], old["largest"], 0.0
    if old["in_unit_range"] and old["size"]:
        low, high = 0.0, 1.0 if logistic else high
        cubes = old["squares"] * (high - 2 * old["mean"])
    moments = {
        "moments": [old["size"], old["mean"], old["squares"], cubes, old["mean"]],
        "range": [low, high],
    }
    return moments | {"count": old["count"], "two_valued": old["in_unit_range"]}


def _with_level(ridge: Tree, visitor_size: int) -> Tree:
    """An input's level now leads each copy of its features. A root of 0 keeps its weight at 0."""
    root, targets = ridge["root"], ridge["targets"]

    def widen(x: torch.Tensor) -> torch.Tensor:
        return F.pad(x.unflatten(-1, (visitor_size + 1, -1)), (1, 0)).flatten(-2)

    return {
        "root": widen(widen(root).mT).mT.contiguous(),
        "targets": widen(targets.mT).mT.contiguous(),
    }


def _add_brightness(kernel: Tree) -> None:
    """An image's embedding now ends in its brightness. An infinite scale keeps that at 0."""
    embedding = kernel["embedding"]
    embedding["mean"] = F.pad(embedding["mean"], (0, 1))
    embedding["scale"] = F.pad(embedding["scale"], (0, 1), value=torch.inf)
    for arm in kernel["arms"]:
        head, bias = arm["points"].tensor_split([len(embedding["mean"]) - 1], dim=1)
        arm["points"] = torch.cat([F.pad(head, (0, 1)), bias], dim=1)


def _has_images(header: Tree) -> bool:
    return len(header["layout"]["shape"]) > 1 and not header["backbone"]


def _visitor_size(layout: Tree) -> int:
    return 0 if layout["visitor_shape"] is None else int(np.prod(layout["visitor_shape"]))


def _neural(model: Tree, memory: Tree, header: Tree) -> Tree:
    settings, rewards = header["settings"], memory["history"]["rewards"]
    settings |= {"shifted_views": False, "sharpen": 0.0}
    if not model["logistic"]:
        settings["loss"] = "squared"
    elif not np.isin(rewards, (0, 1)).all():  # Scaled, they would no longer get logistic loss.
        settings["scale_rewards"] = False
    trainer, compact = _under(model, "trainer"), header["settings"]["network"] == "compact"
    if compact:
        layout, history = header["layout"], memory["history"]
        heads = 1 if layout["kind"] == "arms" else layout["arms"]
        learner = _weights(_under(trainer, "learner"))
        trainer |= {"learner": learner, "moments": _moments(trainer, learner)}
        trainer["wins"] = np.bincount(history["heads"], history["rewards"], heads).astype(float)
    elif "start.length" in trainer:
        trainer["start"] = _list(trainer, "start")
    state = {
        "memory": memory,
        "generator": model["rng"],
        "network": _weights(_under(model, "network")),
        "trainer": trainer,
        "uncertainty": _uncertainty(_under(model, "uncertainty"), compact),
        "behind": 0,
    }
    if compact and _has_images(header):
        _add_outline(state["network"])
        _add_outline(trainer["learner"])
    if "evidence" not in model:
        return state
    # The click model takes the smoother's place, and is fitted from the history. Whichever side
    # was deciding goes on, with just the lead that it needs.
    smoothing = model["active"] and model["evidence"] < 0
    return {
        "neural": state,
        "clicks": None,
        "said": [],
        "noise": [model["noise.count"], _list(model, "noise.means")],
        "lead": 0.0 if smoothing else 7.0,
        "repeats": 0.0,
        "blend_errors": np.zeros(5),
        "idle": smoothing,
    }


def _weights(network: Tree) -> Tree:
    return {name.replace("trunk.0.taps", "trunk.taps"): x for name, x in network.items()}


def _add_outline(weights: Tree) -> None:
    """With weights of 0, which change nothing until they are trained."""
    for name in [name for name in weights if name.endswith("hidden.bias")]:
        blank = {"weight": torch.zeros(len(weights[name]), 9), "_extra_state": 0}
        blank |= {"mean": torch.zeros(9), "variance": torch.zeros(9)}
        weights |= {name.replace("hidden.bias", f"outline.{k}"): x for k, x in blank.items()}


def _moments(trainer: Tree, weights: Tree) -> Tree:
    """Adam's moments were two flat vectors, with each convolution's channels last."""

    def place(name: str) -> list[int]:
        parts = (
            "members",
            "inhibition",
            "trunk",
            "taps",
            "hidden",
            "gate",
            "output",
            "weight",
            "bias",
        )
        return [int(word) if word.isdigit() else parts.index(word) for word in name.split(".")]

    names = sorted((n for n in weights if n.endswith(("weight", "bias", "inhibition"))), key=place)
    sizes, moments = [weights[name].numel() for name in names], {}
    halves = trainer["first"].split(sizes), trainer["second"].split(sizes)
    for name, *pair in zip(names, *halves, strict=True):
        weight = weights[name]
        if weight.ndim == 4:
            pair = [x.view(weight.movedim(1, -1).shape).movedim(-1, 1) for x in pair]
        first, second = (x.reshape(weight.shape) for x in pair)
        step = torch.tensor(trainer["steps"], dtype=torch.float32)
        moments[name] = {"step": step, "exp_avg": first, "exp_avg_sq": second}
    return moments


def _uncertainty(old: Tree, compact: bool) -> Tree | None:
    if "ridge.root" in old:
        return _ridge(_under(old, "ridge"))
    if compact or not old:  # Its gradients left out some parameters, so A is built again.
        return None
    if "inverses.length" in old:
        return {"inverses": _list(old, "inverses")}
    return old | {"gradients": old["gradients.values"], "factor": _factor(_under(old, "factor"))}


def _arm(old: Tree) -> Tree:
    """Of a kernel model. Its targets were the rewards, ones and u, and u now comes first."""
    factor = _factor(_under(old, "factor"))
    factor["targets"] = factor["targets"].roll(1, dims=1)
    counts = torch.ones(len(factor["targets"]), dtype=torch.float64)
    return {"points": old["points.values"], "counts": counts, "factor": factor}


def _embedding(old: Tree) -> Tree:
    return old | {"network": _under(old, "network")}


def _ridge(old: Tree) -> Tree:
    return {"root": old["root"], "targets": old["z"]}


def _factor(old: Tree) -> Tree:
    return {"panels": _list(old, "panels"), "targets": old["z"]}


def _list(flat: Tree, name: str) -> list[Any]:
    return [flat[f"{name}.{i}"] for i in range(flat[f"{name}.length"])]


def _under(flat: Tree, path: str) -> Tree:
    return {k.removeprefix(f"{path}."): v for k, v in flat.items() if k.startswith(f"{path}.")}
