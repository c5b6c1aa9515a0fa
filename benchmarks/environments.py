"""Time the import, a step of each environment, and the opening of a large folder of pictures.

python benchmarks/environments.py [--pictures 100000]

The public data comes from $BANDIT_DATA_DIR, or is downloaded. The pictures are generated in the
temporary folder, where 100,000 need about 6 GB while `load_pictures` runs.
"""

import argparse
import io
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

import bandit_envs

STEPS = 10_000


def main(pictures: int) -> None:
    print(f"import bandit_envs: {import_seconds():.2f} s, Python's start included (target 0.5)")
    with tempfile.TemporaryDirectory() as folder:
        few, many = Path(folder, "few"), Path(folder, "many")
        write_pictures(few, 1_000)
        write_pictures(many, pictures)

        print(f"\n| {pictures:,} pictures | seconds | peak MB |\n|---|---|---|")
        for job in (bandit_envs.load_pictures, open_and_play):
            # A fresh process, so that its peak memory is the job's own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, megabytes = process.submit(measure, job, many).result()
            print(f"| {job.__name__} | {seconds:.0f} | {megabytes:.0f} |")

        print("\n| environment | seconds to make | ms a step (MNIST's target 0.1) |\n|---|---|---|")
        images, digits = bandit_envs.load_mnist("sample")
        time_environment("MnistBandit-v0")
        time_environment("NotMnistBandit-v0")
        time_environment("Cifar10Bandit-v0", split="test")
        time_environment("YelpBandit-v0")
        time_environment("SyntheticBandit-v0")
        time_environment("ArrayBandit-v0", x=images, y=digits)
        time_environment("ImageFolderBandit-v0", root=few)
        time_environment("VisualAdsBandit-v0", root=few)  # Reuses the decoded pictures.


def import_seconds() -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import bandit_envs"], check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_environment(env_id: str, **arguments: Any) -> None:
    start = time.perf_counter()
    env = gym.make(env_id, rounds=STEPS, **arguments)
    made = time.perf_counter()
    play(env)
    print(f"| {env_id} | {made - start:.2f} | {(time.perf_counter() - made) / STEPS * 1e3:.3f} |")


def open_and_play(root: Path) -> None:
    play(gym.make("VisualAdsBandit-v0", root=root, rounds=1_000))


def play(env: gym.Env) -> None:
    env.reset(seed=0)
    for _ in range(env.get_wrapper_attr("rounds")):
        env.step(0)


def measure(job: Callable[[Path], object], root: Path) -> tuple[float, float]:
    start = time.perf_counter()
    job(root)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def write_pictures(root: Path, count: int) -> None:
    """Ten class folders, each with copies of one 400 × 300 JPEG."""
    rng = np.random.default_rng(0)
    for label in range(10):
        jpeg = io.BytesIO()
        blobs = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8))
        blobs.resize((400, 300)).save(jpeg, "JPEG")
        (root / str(label)).mkdir(parents=True)
        for number in range(label, count, 10):
            (root / str(label) / f"{number}.jpg").write_bytes(jpeg.getvalue())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pictures", type=int, default=100_000)
    main(parser.parse_args().pictures)
