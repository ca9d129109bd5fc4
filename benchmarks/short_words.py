"""Screens with small, short words over real tissue. They share no code with training."""

import string
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import edgegastro
from edgegastro.imaging.field_of_view import FieldOfView

UNSEEN_FONTS = sorted(
    path
    for family in ("Liberation", "OpenSans")
    for path in Path("/usr/share/fonts").rglob(f"{family}*.ttf")
)
SIZE, LEFT, WIDTH, CORNER = (1280, 720), 400, 840, 130
OCTAGON = np.float32(
    [(CORNER, 0), (WIDTH - CORNER, 0), (WIDTH, CORNER), (WIDTH, 720 - CORNER),
     (WIDTH - CORNER, 720), (CORNER, 720), (0, 720 - CORNER), (0, CORNER)]
) + np.float32([LEFT, 0])  # fmt: skip
VIEW = FieldOfView(OCTAGON, SIZE)
INSIDE = VIEW.mask((0, 0, *SIZE), SIZE)
INKS = [(255, 255, 255)] * 3 + [(225, 225, 225)] * 3 + [(255, 255, 0), (0, 255, 0), (0, 255, 255)]
INKS += [(10, 10, 10)]
# A stands for any capital, a for any small letter, and 0 for any digit.
SHORT = ["AA", "A.A.", "AAA", "00", "00 A", "00y", ":00", "A0", "A000", "0000", "Aaa", "Aaa:"]
LONG = ["AAAAAAA, Aaaaa", "00.00.0000", "ID 0000000"]


@dataclass
class Word:
    kind: str
    text: str
    size: int  # of the font, in pixels
    place: tuple[slice, slice]
    ink: np.ndarray  # where, in `place`, it shows inside the view


def clean_screen(path):
    """The part of a still where no processor writes, mirrored to keep its scale, in an octagon."""
    still = edgegastro.read_image(path)
    rows, columns = still.shape[:2]
    part = still[rows // 7 : -rows // 7, columns * 2 // 5 : -columns // 8]
    part = cv2.resize(part, (WIDTH * 3 // 5, 600))
    right = SIZE[0] - LEFT - part.shape[1]
    screen = cv2.copyMakeBorder(part, 60, 60, LEFT, right, cv2.BORDER_REFLECT)
    return cv2.copyTo(screen, INSIDE, np.zeros_like(screen))


def written_on(screen, rng):
    """A copy with four short words, a lone character, a long line, and two that the edge cuts."""
    picture, words = Image.fromarray(screen), []
    kinds = [*rng.permutation(["short"] * 4 + ["lone", "long"]), "edge", "edge"]
    for row, kind in enumerate(kinds):
        patterns = {"short": SHORT, "lone": ["A", "0"], "long": LONG, "edge": LONG + SHORT[-4:]}
        text, size = _filled_in(rng.choice(patterns[kind]), rng), int(rng.integers(16, 31))
        font = ImageFont.truetype(rng.choice(UNSEEN_FONTS), size)
        layer = Image.new("L", (int(font.getlength(text)) + 8, 44))
        ImageDraw.Draw(layer).text((4, 0), text, 255, font)
        if kind == "edge":  # its last one to three characters lie over the tissue
            y = int(rng.integers(10, 300)) + 370 * (row % 2)
            end = font.getlength(text[: -int(rng.integers(1, 4))]) + 4
            x = int(INSIDE[y + size * 2 // 3].argmax() - end)
        else:
            x = LEFT + int(rng.integers(CORNER, WIDTH - CORNER - layer.width))
            y = 20 + 112 * row + int(rng.integers(50))
        picture.paste(INKS[rng.integers(len(INKS))], (x, y), layer)
        place = np.s_[y : y + layer.height, x : x + layer.width]
        ink = (np.array(layer) > 100) & (INSIDE[place] > 0)
        if ink.any():
            words.append(Word(str(kind), text, size, place, ink))
    return np.array(picture), words


def as_captured(screen, rng):
    """Softened and compressed, as by a capture card or a recorder."""
    screen = cv2.GaussianBlur(screen, (5, 5), rng.uniform(0.3, 1.1))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))]
    encoded = cv2.imencode(".jpg", cv2.cvtColor(screen, cv2.COLOR_RGB2BGR), quality)[1]
    return edgegastro.Frame([cv2.cvtColor(cv2.imdecode(encoded, 1), cv2.COLOR_BGR2RGB)])


def _filled_in(pattern, rng):
    choices = {"A": string.ascii_uppercase, "a": string.ascii_lowercase, "0": string.digits}
    return "".join(rng.choice(list(choices.get(one, one))) for one in pattern)
