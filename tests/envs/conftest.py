"""Small files of the kinds that users bring."""

import pytest
from PIL import Image


@pytest.fixture
def class_folders(tmp_path):
    """Four folders of five pictures. A picture's red is 50 × its class, its green its number."""
    root = tmp_path / "pictures"
    for label, name in enumerate(["bags", "coats", "hats", "shoes"]):
        (root / name).mkdir(parents=True)
        for number in range(5):
            picture = Image.new("RGB", (20 + number, 30), (50 * label, number, 0))
            picture.save(root / name / f"{number}.png")
    return root


@pytest.fixture
def items_file(class_folders):
    """The twenty pictures of `class_folders` as items, with rates from 0.3 to 0.68."""
    rows = [
        f"item-{i},{path.relative_to(class_folders).as_posix()},{10 + i % 3},{0.3 + i / 50:.2f}"
        for i, path in enumerate(sorted(class_folders.glob("*/*.png")))
    ]
    path = class_folders / "items.csv"
    path.write_text("\n".join(["id,picture,price,rate", *rows]))
    return path


@pytest.fixture
def ratings_file(tmp_path):
    """Twenty users rate thirty items. They give 5 where both ids are even or both odd."""
    rows = [
        f"{u},{i},{1 + (u + i) % 3 if (u + i) % 2 else 5}" for u in range(20) for i in range(30)
    ]
    path = tmp_path / "ratings.csv"
    path.write_text("\n".join(["user,item,rating", *rows]))
    return path
