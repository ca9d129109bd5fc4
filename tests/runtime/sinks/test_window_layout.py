from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgegastro import State, Style
from edgegastro.sinks.status import Status
from edgegastro.sinks.window_layout import LayoutChooser
from tests.support.drawn import made_up_result, octagon

HD, STYLE = (1920, 1080), Style()
SIZES = [(352, 240), (720, 576), (1280, 1024), (1080, 1920), HD, (3840, 2160)]


def arrange(view, window, arranger=None, **fields):
    result = made_up_result(view, labels={"site": "caecum"}, **fields)
    status = Status.of(result, STYLE, marks_hidden=False)
    return (arranger or LayoutChooser()).arrange(status, STYLE, view, view.frame_size, window)


@given(st.sampled_from(SIZES), st.sampled_from(SIZES), st.floats(0, 0.4), st.floats(0.6, 1))
def test_the_status_covers_no_tissue_and_the_picture_keeps_its_shape(size, window, left, right):
    view = octagon((left * size[0], 0, right * size[0], size[1]), size, cut=0)
    (x0, y0, x1, y1), panel, x, y, _ = arrange(view, window)
    assert (x1 - x0) / (y1 - y0) == pytest.approx(size[0] / size[1], rel=0.01)
    assert min(x0, y0, x, y) >= 0
    assert max(x1, x + panel.width) <= window[0] and max(y1, y + panel.height) <= window[1]
    assert max((x1 - x0) / window[0], (y1 - y0) / window[1]) > 0.88
    tissue = x0 + left * (x1 - x0), x0 + right * (x1 - x0)
    assert x + panel.width <= tissue[0] + 1 or x >= tissue[1] - 1 or y >= y1


def test_a_processors_screen_keeps_every_pixel_on_a_display_of_its_size():
    assert arrange(octagon((600, 0, 1880, 1080), HD), HD).picture == (0, 0, *HD)


def test_the_picture_does_not_jump_as_tissue_comes_and_goes():
    arranger, whole = LayoutChooser(), octagon((0, 0, *HD), HD, cut=0)
    first = arrange(whole, HD, arranger).picture
    small = replace(whole, outline=whole.outline / 4 + 500)
    assert arrange(small, HD, arranger, state=State.UNUSABLE).picture == first != (0, 0, *HD)


@pytest.mark.parametrize("window", [(1, 1), (40, 900), (900, 20)])
def test_any_window_can_be_laid_out(window):
    x0, y0, x1, y1 = arrange(octagon((0, 0, *HD), HD), window).picture
    assert x0 < x1 <= window[0] and y0 < y1 <= window[1]
