"""Time `cnn-ucb` on MNIST under each preset, on a CUDA GPU, through train.py.

python benchmarks/gpu.py                       # default, best and paper.
python benchmarks/gpu.py paper --rounds 1000
"""

import argparse
import tempfile
from pathlib import Path

from bandit_lab import train
from bandit_lab.runs.records import RECORD, Record, run_folders


def play(preset: str, device: str, rounds: int) -> Record:
    flags = f"--env MnistBandit-v0 --preset {preset} --device {device} --rounds {rounds}"
    with tempfile.TemporaryDirectory() as out:
        train.main([*flags.split(), "--no-keep-agents", "--out", out])
        [folder] = run_folders(Path(out))
        return Record.read(folder / RECORD)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("presets", nargs="*", default=["default", "best", "paper"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rounds", type=int, default=10_000)
    options = parser.parse_args()
    for preset in options.presets:
        record = play(preset, options.device, options.rounds)
        print(f"{preset}: {record.seconds:.1f} s, regret {sum(record.regrets):.0f}")
