import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from bandit_envs import find_pictures, load_pictures
from bandit_envs.readers import pictures

RED, BLUE, WHITE, GREY = [200, 30, 30], [30, 30, 200], [255] * 3, [100] * 3


def halves(mode, left, right):
    picture = Image.new(mode, (96, 48), tuple(left))
    picture.paste(tuple(right), (48, 0, 96, 48))
    return picture


def deep_halves(left, right, dtype):
    return Image.fromarray(np.tile(np.repeat([left, right], 48), (48, 1)).astype(dtype))


def assert_halves(path, left, right):
    (pixels,) = load_pictures(path, size=16)
    np.testing.assert_allclose(pixels[:, 8, [2, 13]].T, [left, right], atol=5)


COLOUR = halves("RGB", RED, BLUE)
PALETTE = COLOUR.quantize(2)
CASES = {
    "colour.jpg": (COLOUR, {}, RED, BLUE),
    "progressive.JPEG": (COLOUR, {"progressive": True}, RED, BLUE),
    "été 写真.PNG": (COLOUR, {}, RED, BLUE),
    "colour.webp": (COLOUR, {}, RED, BLUE),
    "colour.bmp": (COLOUR, {}, RED, BLUE),
    "colour.tiff": (COLOUR, {}, RED, BLUE),
    "really-a-png.jpg": (COLOUR, {"format": "PNG"}, RED, BLUE),
    "large.jpg": (COLOUR.resize((2000, 700)), {}, RED, BLUE),
    "cmyk.jpg": (COLOUR.convert("CMYK"), {}, RED, BLUE),
    "palette.gif": (PALETTE, {}, RED, BLUE),
    "clear-palette.png": (PALETTE, {"transparency": PALETTE.getpixel((0, 0))}, WHITE, BLUE),
    "clear-colour.png": (COLOUR, {"transparency": tuple(RED)}, WHITE, BLUE),
    "alpha.png": (halves("RGBA", [*RED, 0], [0, 0, 0, 155]), {}, WHITE, GREY),
    "alpha.webp": (halves("RGBA", [*RED, 0], [*BLUE, 255]), {}, WHITE, BLUE),
    "grey-alpha.png": (halves("LA", [0, 0], [100, 255]), {}, WHITE, GREY),
    "grey.jpg": (halves("L", [100], [255]), {}, GREY, WHITE),
    "one-bit.png": (halves("1", [0], [1]), {}, [0] * 3, WHITE),
    "16-bit.png": (deep_halves(25700, 65535, "<u2"), {}, GREY, WHITE),
    "clear-16-bit.png": (deep_halves(25700, 7, "<u2"), {"transparency": 7}, GREY, WHITE),
    "big-endian.tif": (deep_halves(25700, 65535, ">u2"), {}, GREY, WHITE),
    "float.tif": (deep_halves(100 / 255, 1, "f4"), {}, GREY, WHITE),
    "broken-profile.jpg": (COLOUR, {"icc_profile": b"nonsense"}, RED, BLUE),
}


@pytest.mark.parametrize("name", CASES)
def test_a_file_gives_the_picture_that_a_person_sees(tmp_path, name):
    picture, options, left, right = CASES[name]
    picture.save(tmp_path / name, **options)
    assert_halves(tmp_path, left, right)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize(("orientation", "stored_at"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_is_undone(tmp_path, suffix, orientation, stored_at):
    exif = Image.Exif()
    exif[0x0112] = orientation
    COLOUR.rotate(stored_at, expand=True).save(tmp_path / f"turned.{suffix}", exif=exif)
    assert_halves(tmp_path, RED, BLUE)


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    COLOUR.save(tmp_path / "swapped.png", icc_profile=swapped)
    assert_halves(tmp_path, BLUE, RED)


def test_a_folder_is_searched_in_order_past_stray_files(tmp_path):
    names = ["a/deep/er.png", "a/z.PNG", "b.png"]
    for shade, name in enumerate([*names, ".thumbnails/a.png", "__MACOSX/a.png"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (5, 9), shade).save(tmp_path / name)
    for stray in (".DS_Store", "a/._z.png", "Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_bytes(b"stray")
    (tmp_path / "a/loop").symlink_to(tmp_path)

    paths = find_pictures(tmp_path)
    assert paths == [tmp_path / name for name in names]
    arms = load_pictures(str(tmp_path))
    assert (arms.shape, arms.dtype) == ((3, 3, 128, 128), np.uint8)
    assert arms[:, 0, 0, 0].tolist() == [0, 1, 2]
    np.testing.assert_array_equal(load_pictures(reversed(paths)), arms[::-1])
    np.testing.assert_array_equal(load_pictures(paths[1]), arms[1:2])


def test_pictures_beyond_the_memory_limit_go_to_disk(class_folders, monkeypatch):
    paths = find_pictures(class_folders) * 4
    expected = np.tile(load_pictures(class_folders, size=8), (4, 1, 1, 1))
    monkeypatch.setattr(pictures, "MEMORY", 1000)
    arms = load_pictures(paths, size=8)
    assert isinstance(arms, np.memmap)
    np.testing.assert_array_equal(arms, expected)


@pytest.mark.parametrize("name", ["bad.jpg", "bad.png", "bad.webp"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_a_broken_picture_is_named(class_folders, name, kept):
    path = class_folders / "hats" / name
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ValueError, match=f"cannot read the picture .*{name}"):
        load_pictures(class_folders)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [10_000, 60_000])
def test_an_absurdly_large_picture_is_refused_from_its_header(tmp_path, side):
    path = tmp_path / "huge.png"
    COLOUR.save(path)
    png = path.read_bytes()
    header = b"IHDR" + struct.pack(">2I", side, side) + png[24:29]
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(ValueError, match=r"huge\.png: .* pixels"):
        load_pictures(path)


def test_a_phones_heic_is_refused_not_skipped(class_folders):
    (class_folders / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(20))
    with pytest.raises(ValueError, match=r"IMG_1\.HEIC: it is damaged, or none of JPEG, PNG"):
        load_pictures(class_folders)


def test_missing_pictures_and_bad_sizes_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load_pictures(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="holds no pictures"):
        load_pictures(tmp_path)
    for size in (0, 64.5, 100_000):
        with pytest.raises(ValueError, match="size must be"):
            load_pictures([], size)
