from typing import Any
from agents.layout import Layout


def lookup(name: str, preset: str, layout: Layout, backbone: bool) -> dict[str, Any]:
    image = len(layout.shape) > 1
    if name == "lin-ucb":
        return (
            {"nu": 0.15, "lam": 0.03, "max_values": 200, "normalise": True}
            if image
            else {"nu": 1.0}
        )
    if name in ("kernel-ucb", "cntk-ucb"):
        return {"nu": 0.1, "lam": 0.1, "max_values": 800}
    return {"max_values": 3072, "lam": 0.03, "epsilon": 0.03}
