"""Putting one whole picture into the window: the frame, its marks, the status and a timeline.

Import this inside functions only: it loads SDL.
"""

from functools import lru_cache
from itertools import pairwise

from edgegastro.base.aliases import Array, Box, Rgb, Size
from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.results import State, StreamResult
from edgegastro.sinks.label import render_banner, render_name
from edgegastro.sinks.lettering import BLACK, WHITE
from edgegastro.sinks.playback import Playback
from edgegastro.sinks.ribbons import ribbon
from edgegastro.sinks.sdl_window import SdlWindow
from edgegastro.sinks.status import Status
from edgegastro.sinks.strokes import place_name, strokes_of
from edgegastro.sinks.style import Style
from edgegastro.sinks.window_layout import Layout, LayoutChooser, unit_of
from edgegastro.sinks.window_panel import BACKGROUND, BAR_HEIGHT, RULE

EMPTY_SIZE = (1280, 720)  # of a window that has had no frame
ALERT_BORDER = 0.6  # in units
LARGE_BANNER = 0.6  # of the window's shorter side


class WindowPainter:
    """Draws into a window at its resolution, whatever the frame's is.

    Args:
        screen: The window.
    """

    def __init__(self, screen: SdlWindow) -> None:
        self._screen, self._layout_chooser = screen, LayoutChooser()
        self._shown = EMPTY_SIZE
        self._timeline: Box | None = None

    def paint(
        self,
        frame: Frame | None,
        result: StreamResult,
        status: Status,
        style: Style,
        playback: Playback | None = None,
    ) -> None:
        """Show a frame, or black for None. A replay has a timeline below it."""
        screen, timeline_units = self._screen, 1 if playback else 0
        if frame:
            self._shown = max(1, round(frame.width * frame.pixel_aspect)), frame.height
        screen.open(self._shown, lambda size: (BAR_HEIGHT + timeline_units) * unit_of(size))
        width, height = screen.size
        room = width, max(1, height - timeline_units * unit_of((width, height)))
        layout = self._layout_chooser.arrange(status, style, result.view, self._shown, room)
        if frame:
            screen.draw_frame(frame, layout.picture)
        self._fill_around(layout.picture if frame else (0, 0, 0, 0), (width, height), BLACK)
        if not status.is_looking:
            # "No tissue" may be a mistake, so only the lack of a signal lets it cover the middle.
            self._draw_alert(status, style, layout, room, is_large=result.state is State.NO_SIGNAL)
        screen.draw_image(layout.panel, layout.x, layout.y)
        self._draw_marks(result, style, layout.picture, unit_of(room))
        if playback:
            self._timeline = 0, room[1], width, height
            self._draw_timeline(playback, result, style, self._timeline)
        screen.present()

    def share_of_timeline(self, x: int, y: int) -> float | None:
        """How far along the timeline a place is, from 0 to 1; None if it is not on it."""
        if self._timeline is None or y < self._timeline[1]:
            return None
        return x / self._timeline[2]

    def _fill_around(self, inner: Box, size: Size, colour: Rgb) -> None:
        (left, top, right, bottom), (width, height) = inner, size
        for box in (
            (0, 0, width, top),
            (0, bottom, width, height),
            (0, top, left, bottom),
            (right, top, width, bottom),
        ):
            if box[0] < box[2] and box[1] < box[3]:
                self._screen.draw_box(box, colour)

    def _draw_marks(self, result: StreamResult, style: Style, picture: Box, unit: int) -> None:
        left, top, right, bottom = picture
        size = right - left, bottom - top
        strokes = list(strokes_of(result, style, size, max(1.5, style.line_width_at(size))))
        taken: list[Array] = []
        for stroke in strokes:
            if stroke.name:
                name = render_name(stroke.name, stroke.colour, style, unit)
                x, y = place_name(stroke, name.size, size, taken)
                self._screen.draw_image(name, left + x, top + y)
        for stroke in strokes:
            for line in stroke.lines:
                placed = line + (left, top)  # noqa: RUF005 - it is an array
                if stroke.is_closed:
                    self._screen.draw_triangles(ribbon(placed, stroke.colour, stroke.width))
                else:
                    self._draw_bracket(placed.tolist(), stroke.colour, round(stroke.width))

    def _draw_bracket(self, points: list[list[float]], colour: Rgb, width: int) -> None:
        for ends in pairwise(points):
            (x0, x1), (y0, y1) = (
                sorted(round(value - width / 2) for value in axis)
                for axis in zip(*ends, strict=True)
            )
            self._screen.draw_box((x0, y0, x1 + width, y1 + width), colour)

    def _draw_alert(
        self, status: Status, style: Style, layout: Layout, room: Size, *, is_large: bool
    ) -> None:
        """Frame the window, and put the banner by the panel, or large in the middle."""
        (width, height), border = room, round(ALERT_BORDER * unit_of(room))
        self._fill_around((border, border, width - border, height - border), room, style.alert_rgb)
        if is_large:
            banner = render_banner(status.state, style, max(40, round(LARGE_BANNER * min(room))))
            x, y = (width - banner.width) // 2, (height - banner.height) // 2
        else:
            is_on_bar = layout.panel.width == width  # which names the state itself
            banner = render_banner("" if is_on_bar else status.state, style, layout.banner_width)
            is_above = layout.y >= banner.height
            x, y = layout.x, layout.y + (-banner.height if is_above else layout.panel.height)
        self._screen.draw_image(banner, x, y)

    def _draw_timeline(
        self, playback: Playback, result: StreamResult, style: Style, box: Box
    ) -> None:
        _, top, width, bottom = box
        inset = (bottom - top) // 4
        now = round(playback.share_at(result.time) * width)
        self._screen.draw_box(box, BACKGROUND)
        self._screen.draw_box((0, top + inset, width, bottom - inset), RULE)
        for (left, right), label in _lesion_columns(playback, width).items():
            colour = style.colour_of(label, result.classes)
            self._screen.draw_box((left, top + inset, right, bottom - inset), colour)
        self._screen.draw_box((now - inset // 2, top, now + inset // 2 + 1, bottom), WHITE)


@lru_cache(1)
def _lesion_columns(playback: Playback, width: int) -> dict[tuple[int, int], str | None]:
    columns = {}
    for span in playback.lesions:
        left, right = (round(playback.share_at(time) * width) for time in (span.start, span.end))
        columns[left, max(right, left + 2)] = span.label
    return columns
