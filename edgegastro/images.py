"""Reading and listing stills, and encoding them as PNG."""

import io
import logging
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edgegastro.aliases import Array, PathLike
from edgegastro.errors import InputError, first_few, one_line
from edgegastro.files import as_paths
from edgegastro.video.formats import check_size

SUFFIXES = {".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# What people and their systems leave beside pictures.
NOTE_SUFFIXES = {".csv", ".db", ".ini", ".json", ".jsonl", ".md", ".ods", ".txt", ".xlsx"}
log = logging.getLogger(__name__)


def visible_entries(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    # Hidden files include the ._name.jpg stubs that macOS leaves on shared drives.
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images directly in `folder`, frame_2 before frame_10; and what else may hold pictures."""
    entries = visible_entries(folder)
    images = [path for path in entries if path.suffix.lower() in SUFFIXES]
    others = [path for path in entries if path.suffix.lower() not in SUFFIXES | NOTE_SUFFIXES]
    if not images:
        inner = [path.name for path in others if path.is_dir()]
        hint = f"; name one of its folders ({first_few(inner)})" if inner else ""
        raise InputError(f"{folder} holds no images{hint}")
    return sorted(images, key=_natural_order), others


def images_in(folder: Path) -> list[Path]:
    images, others = list_folder(folder)
    _warn_of([path.name for path in others], folder)
    return images


def images_under(folder: Path) -> list[Path]:
    """At any depth."""
    found, others, places, seen = [], [], [folder], {folder.resolve()}
    for place in places:
        for path in sorted(visible_entries(place), key=_natural_order):
            if path.suffix.lower() in SUFFIXES:
                found.append(path)
            elif not path.is_dir():
                others += [] if path.suffix.lower() in NOTE_SUFFIXES else [path.name]
            elif path.resolve() not in seen:  # links may form a loop
                seen.add(path.resolve())
                places.append(path)
    if not found:
        raise InputError(f"{folder} holds no images")
    _warn_of(others, folder)
    return found


def _warn_of(others: list[str], folder: Path) -> None:
    if others:
        log.warning("Left out of %s, as no image: %s", folder, first_few(others))


def find_images(given: PathLike | Sequence[PathLike], *, nested: bool = False) -> list[Path]:
    """Files as they are given, and the images in any folders."""
    found = []
    for path in as_paths(given):
        if not path.exists():
            raise InputError(f"{path} does not exist")
        found += (images_under if nested else images_in)(path) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def read_image(path: PathLike) -> Array:
    """A still as upright H x W x 3 uint8 RGB."""
    return to_rgb(load_image(Path(path)), path)


def to_rgb(image: Image.Image, name: object) -> Array:
    if image.mode == "F":
        raise InputError(f"{name} has floating-point samples; save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def load_image(path: Path, content: bytes | None = None) -> Image.Image:
    """Upright, and in the mode it was saved in. `content` is an image embedded in `path`."""
    try:
        if (
            content is None
            and path.suffix.lower() in (".tif", ".tiff")
            and (rgb := _rgb_tagged_as_grey(path))
        ):
            return rgb
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is stricter
            opened = Image.open(path if content is None else io.BytesIO(content))
        with opened as image:
            check_size(*image.size, str(path))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"{path} is not a readable image; save it as PNG or JPEG") from error
    except Exception as error:  # damaged files fail in each decoder's own way
        reason = getattr(error, "strerror", None) or one_line(error)
        raise InputError(f"cannot read the image {path}: {reason}") from error


def encode_png(picture: Array) -> bytes:
    """From grey or RGB."""
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", picture)[1].tobytes()


def _rgb_tagged_as_grey(path: Path) -> Image.Image | None:
    """CVC-ClinicDB's originals are like this. Pillow refuses them, and OpenCV makes them grey."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if page.photometric != tifffile.PHOTOMETRIC.MINISBLACK or page.samplesperpixel < 3:
            return None
        check_size(page.imagewidth, page.imagelength, str(path))
        samples = np.moveaxis(page.asarray(), page.axes.index("S"), -1)[..., :3]
    return Image.fromarray((samples >> 8 * (samples.itemsize - 1)).astype(np.uint8))


def _natural_order(path: Path) -> list[object]:
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
