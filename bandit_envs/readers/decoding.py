"""One picture file as the pixels that a person sees."""

import functools
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

MAX_PIXELS = 80_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")


class UnreadablePicture(ValueError):
    """Its `filename` is the picture's, as that of an `OSError` is."""

    def __init__(self, filename: Path, why: str) -> None:
        super().__init__(filename, why)
        self.filename = filename

    def __str__(self) -> str:
        return f"cannot read the picture {self.filename}: {self.args[1]}"


def read_picture(path: Path, size: int) -> np.ndarray:
    """The file's picture as (3, size, size) uint8, or an error that names the file."""
    with path.open("rb") as file:
        try:
            picture = Image.open(file, formats=_formats())
            picture.draft(None, (2 * size, 2 * size))  # A JPEG decodes faster at a smaller scale.
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"{picture.size} is too large, over {MAX_PIXELS:,} pixels")
            return to_pixels(picture, size)
        except Image.UnidentifiedImageError as error:
            why = f"it is damaged, or none of {', '.join(_formats())}"
            raise UnreadablePicture(path, why) from error
        except Exception as error:  # Pillow's decoders raise many kinds for a damaged file.
            raise UnreadablePicture(path, str(error)) from error


def to_pixels(picture: Image.Image, size: int) -> np.ndarray:
    """Upright, on white, in sRGB and stretched to a square, as (3, size, size) uint8."""
    profile = picture.info.get("icc_profile")
    picture = _on_white(_eight_bit(ImageOps.exif_transpose(picture)))
    picture = picture.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3)
    if profile and (transform := _to_srgb(profile, picture.mode)):
        picture = transform.apply(picture)
    return np.asarray(picture.convert("RGB")).transpose(2, 0, 1)


@functools.cache
def _formats() -> list[str]:
    """Not all that Pillow knows: its EPS reader, for one, runs Ghostscript on the file."""
    return [name for name in FORMATS if name in Image.registered_extensions().values()]


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Scale deep grey pictures, which Pillow's own conversion would clip to white."""
    if picture.mode != "F" and not picture.mode.startswith("I"):
        return picture
    values = np.asarray(picture, np.float32)
    white = 1 if picture.mode == "F" else 2**16 - 1
    if "transparency" in picture.info:
        values = np.where(values == picture.info["transparency"], white, values)
    return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))


def _on_white(picture: Image.Image) -> Image.Image:
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    return picture if picture.mode in ("RGB", "L", "CMYK") else picture.convert("RGB")


@functools.lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # Threads share the transform.
        )
    except ImageCms.PyCMSError:
        return None  # Viewers ignore a profile that doesn't fit, too.
