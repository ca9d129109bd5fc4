"""Where the picture and the status go in a window, so that the status covers no tissue."""

from typing import NamedTuple

from PIL import Image

from edgegastro.base.aliases import Box, Size
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.sinks.status import Status
from edgegastro.sinks.strokes import scaled_view, tissue_under
from edgegastro.sinks.style import Style
from edgegastro.sinks.window_panel import BAR_HEIGHT, render_bar, render_card

CARD_WIDTHS = (16, 14, 12)  # in units
BANNER_ON_BAR = 10
LEAST_CARD_HEIGHT = 8  # so that a passing notice does not move the card


class Layout(NamedTuple):
    """The picture's box, the panel with its top left corner, and the width for a banner."""

    picture: Box
    panel: Image.Image
    x: int
    y: int
    banner_width: int


def unit_of(window: Size) -> int:
    """The size of ordinary letters in a window, which all other lengths follow."""
    return max(13, round(min(window) / 54))


class LayoutChooser:
    """Lays one window out, picture after picture.

    The status is a card beside a picture that leaves room, or in a corner that has no tissue.
    Otherwise it is a bar, and the picture shrinks by that much if it must. The bar then stays
    until a size changes, so that the picture does not jump about.
    """

    def __init__(self) -> None:
        self._sizes: object = None
        self._needs_bar = False
        self._last: tuple[object, Layout] | None = None

    def arrange(
        self, status: Status, style: Style, view: FieldOfView | None, shown: Size, window: Size
    ) -> Layout:
        """Lay out a picture whose true shape is `shown`, and whose tissue is `view`."""
        if (shown, window) != self._sizes:
            self._sizes, self._needs_bar = (shown, window), False
        key = status, style, view, self._sizes
        if self._last is None or self._last[0] != key:
            card = None if self._needs_bar else _with_card(status, style, view, shown, window)
            self._needs_bar = card is None
            self._last = key, card or _with_bar(status, style, shown, window)
        return self._last[1]


def _with_card(
    status: Status, style: Style, view: FieldOfView | None, shown: Size, window: Size
) -> Layout | None:
    unit = unit_of(window)
    x0, y0, x1, y1 = _centred(shown, window)
    spare = window[0] - (x1 - x0)
    widths = [units * unit for units in CARD_WIDTHS]
    if spare >= widths[-1] + 2 * unit:
        width = min(max(x0 - 2 * unit, widths[-1]), widths[0])
        shift = max(0, width + 2 * unit - x0)
        card = render_card(status, style, unit, width)
        picture = x0 + shift, y0, x1 + shift, y1
        return Layout(picture, card, unit, window[1] - unit - card.height, width)
    if window[1] - (y1 - y0) >= BAR_HEIGHT * unit:
        return None
    view = scaled_view(view, (x1 - x0, y1 - y0)) if view else None
    for width in widths:
        card = render_card(status, style, unit, width)
        height = max(card.height, LEAST_CARD_HEIGHT * unit)
        right, bottom = window[0] - unit - width, window[1] - unit - height
        # Never the top left, where processors print the patient's details.
        for x, y in ((unit, bottom), (right, bottom), (right, unit)):
            box = x - x0, y - y0, x - x0 + width, y - y0 + height
            if min(right, bottom) >= unit and not tissue_under(box, view):
                top = unit if y == unit else y + height - card.height
                return Layout((x0, y0, x1, y1), card, x, top, width)
    return None


def _with_bar(status: Status, style: Style, shown: Size, window: Size) -> Layout:
    unit = unit_of(window)
    bar = render_bar(status, style, unit, window[0])
    top = max(1, window[1] - bar.height)
    return Layout(_centred(shown, (window[0], top)), bar, 0, top, BANNER_ON_BAR * unit)


def _centred(shown: Size, room: Size) -> Box:
    scale = min(room[0] / shown[0], room[1] / shown[1])
    width, height = (max(1, round(side * scale)) for side in shown)
    x, y = (room[0] - width) // 2, (room[1] - height) // 2
    return x, y, x + width, y + height
