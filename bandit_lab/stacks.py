"""Which runs are played together, as one stack."""

import json
import math
from collections import defaultdict

from bandit_lab.records import Run

ON_A_GPU = 20
HISTORY_MB = 4096  # Stacks are smaller if the past inputs of all jobs could take more.


def form_stacks(runs: list[Run], size: int | None, jobs: int, has_gpu: bool) -> list[list[Run]]:
    """Stacks of seeds and settings of one agent on one task, in the order of their first runs.

    Without a `size`, only runs on a GPU are stacked, and there are enough stacks for all `jobs`.
    """
    stacks: list[list[Run]] = []
    filling: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if ":" in run.agent or run.settings.get("training") != "replay":
            stacks.append([run])
            continue
        key = json.dumps([run.env, run.env_settings, run.agent, run.settings["device"]])
        room = size or min(_suitable_size(run, jobs, has_gpu), math.ceil(len(runs) / jobs))
        if not filling[key]:
            stacks.append(filling[key])
        filling[key].append(run)
        if len(filling[key]) >= room:
            del filling[key]
    return stacks


def _suitable_size(run: Run, jobs: int, has_gpu: bool) -> int:
    if run.settings.get("backbone"):  # Each run holds its own backbone.
        return 1
    device = run.settings["device"]
    if not (device.startswith("cuda") or (device == "auto" and has_gpu)):
        return 1
    inputs_mb = run.rounds * (run.settings["max_values"] or math.inf) * 4 / 2**20
    return max(
        1, min(ON_A_GPU, int(HISTORY_MB / jobs / min(inputs_mb, run.settings["history_mb"])))
    )
