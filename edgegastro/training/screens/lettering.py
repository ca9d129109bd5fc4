"""Lines of made-up writing, in every font at hand."""

import string
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from edgegastro.base.aliases import Array

FONT_FOLDER = Path("/usr/share/fonts")
LINES = 4000
JAPANESE = [chr(code) for code in (*range(0x30A2, 0x30F0), *range(0x4E00, 0x4E30))] + list(
    "山田中村佐藤鈴木高橋渡辺"
)
# A stands for any capital, a for any small letter, and 0 for any digit.
WORD_PATTERNS = (
    *("A", "0", "AA", "AA", "Aa", "A.A.", "A A", "A,A", "AAA", "Aaa", "aaa", "AAAA", "Aaaa", "Aa:"),
    *("00", "00", "00", "00a", "00 A", "A/00", "(00)", ".00", "0:00", "000", "A0", "0A", "A-00"),
)
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def font_files(held_out: Sequence[str]) -> list[Path]:
    """The system's fonts, but for those whose file name starts with one of `held_out`."""
    files = sorted(FONT_FOLDER.rglob("*.[ot]tf"))
    return [path for path in files if not path.name.startswith(tuple(held_out))]


def render_lines(
    fonts: Sequence[Path], rng: Generator, count: int, make_text: Callable[[Generator], str]
) -> list[Array]:
    """Each line as its ink's coverage from 0 to 255, cut to its box."""
    large: list[Font] = [ImageFont.truetype(path, 28) for path in fonts]
    small: list[Font] = [ImageFont.truetype(path, 13) for path in fonts]
    large += [ImageFont.load_default(28)] * (1 + len(fonts) // 20)
    small += [ImageFont.load_default_imagefont()] * (1 + len(fonts) // 8)
    japanese = [font for font, path in zip(large, fonts, strict=False) if "Gothic" in path.name]
    lines: list[Array] = []
    while len(lines) < count:
        text, chance = make_text(rng), rng.random()
        canvas = Image.new("L", (32 * len(text) + 32, 56))
        pen = ImageDraw.Draw(canvas)
        if chance < 0.15:  # a character generator's coarse dots
            pen.fontmode = "1"
            pen.text((8, 8), text, 255, small[rng.integers(len(small))])
        elif chance < 0.2 and japanese:
            text = "".join(rng.choice(JAPANESE, min(len(text), 8)))
            pen.text((8, 8), text, 255, japanese[rng.integers(len(japanese))])
        elif chance < 0.93:
            pen.text((8, 8), text, 255, large[rng.integers(len(large))])
        ink = np.array(canvas)
        if chance >= 0.93:
            cv2.putText(
                ink, text, (8, 38), int(rng.integers(5)), 1, (255,), int(rng.integers(1, 4))
            )
        x, y, width, height = cv2.boundingRect(ink)
        if height > 5:
            ink = np.pad(ink[y : y + height, x : x + width], 1)
            zoom = 3 if chance < 0.15 else 1
            lines.append(ink.repeat(zoom, axis=0).repeat(zoom, axis=1))
    return lines


def random_word(rng: Generator) -> str:
    """Make up initials, an age, a short name or a short number: one to four characters."""
    letters = {"A": string.ascii_uppercase, "a": string.ascii_lowercase, "0": string.digits}
    pattern = WORD_PATTERNS[rng.integers(len(WORD_PATTERNS))]
    return "".join(rng.choice(list(letters.get(sign, sign))) for sign in pattern)


def random_line(rng: Generator) -> str:
    """Make up one to three names, numbers or dates."""

    def some(letters: str, fewest: int, most: int) -> str:
        return "".join(rng.choice(list(letters), rng.integers(fewest, most + 1)))

    words = []
    for kind in rng.integers(7, size=rng.integers(1, 4)):
        if kind < 2:
            words.append(some(string.ascii_uppercase + "AEIO", 2, 9) + some("  ,:.", 0, 1))
        elif kind < 4:
            words.append(some(string.ascii_lowercase + "aeilé", 2, 9).title() + some(" ,:", 0, 1))
        elif kind == 4:
            words.append(some(string.digits, 2, 9))
        elif kind == 5:
            words.append(
                some("/-:.", 1, 1).join(some(string.digits + "001", 2, 3) for _ in range(3))
            )
        else:
            words.append(some(string.ascii_letters + string.digits + "#()/*=", 2, 6))
    return " ".join(words)


def random_ink(rng: Generator) -> Array:
    """Choose a colour for writing, most often white."""
    chance = rng.random()
    if chance < 0.55:
        return np.full(3, rng.integers(200, 256))
    if chance < 0.7:
        return np.full(3, rng.integers(0, 50))
    return (
        rng.choice([0, 128, 255], 3, p=[0.35, 0.1, 0.55])
        if chance < 0.92
        else rng.integers(0, 256, 3)
    )


def overlap(canvas: Array, patch: Array, x: int, y: int) -> tuple[Array, Array]:
    """Views of the canvas and of a patch placed at `x`, `y`, over what they have in common."""
    under = canvas[max(0, y) : max(0, y + len(patch)), max(0, x) : max(0, x + patch.shape[1])]
    rows, columns = under.shape[:2]
    return under, patch[max(0, -y) :, max(0, -x) :][:rows, :columns]


def stamp(canvas: Array, coverage: Array, x: int, y: int, ink: Array) -> None:
    """Write a line on the canvas, with its top left corner at `x`, `y`."""
    under, coverage = overlap(canvas, coverage, x, y)
    under[:] = under + (ink.astype(np.float32) - under) * (
        coverage[..., None] * np.float32(1 / 255)
    )
