import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgegastro import InputError, Lesion
from edgegastro.live.tracker import Tracker


def at(x, y=0, score=0.9):
    return Lesion((x, y, x + 100, y + 100), score, np.zeros((3, 2)))


def ids(tracker, sightings, rate=50):
    marks = [tracker.update(lesions, index / rate) for index, lesions in enumerate(sightings)]
    return [[lesion.id for lesion in frame] for frame in marks]


@pytest.mark.parametrize("rate", [10, 25, 60, 240])
def test_marks_come_and_go_by_time_at_any_frame_rate(rate):
    marked = np.flatnonzero(
        [len(f) for f in ids(Tracker(0.2, 0.3), [[at(0)]] * rate + [[]] * rate, rate)]
    )
    assert marked[0] / rate == pytest.approx(0.2, abs=1 / rate)
    assert (marked[-1] - (rate - 1)) / rate == pytest.approx(0.3, abs=1 / rate)
    assert len(marked) == np.ptp(marked) + 1


def test_flashes_are_never_marked():
    assert not any(ids(Tracker(), ([[at(0)]] * 2 + [[]] * 4) * 10))


def test_a_doubtful_lesion_is_marked_once_it_is_sure_or_has_stayed():
    def first_mark(tracker, scores):
        return ids(tracker, [[at(0, score=score)] for score in scores]).index([1])

    assert first_mark(Tracker(), [0.8] * 150) == 100
    assert first_mark(Tracker(), [0.7] * 20 + [0.9]) == 20
    assert first_mark(Tracker(), [0.9] + [0.7] * 20) == 3
    assert first_mark(Tracker(threshold=0.2), [0.8] * 150) == 3
    assert first_mark(Tracker(confirm=0), [0.7]) == 0


def test_two_lesions_keep_their_ids_through_a_quick_pan_in_any_order():
    tracker = Tracker(confirm=0)
    for step in range(20):
        pair = [at(60 * step), at(60 * step, 300)][:: -1 if step % 2 else 1]
        assert {m.box[1]: m.id for m in tracker.update(pair, step / 50)} == {0: 1, 300: 2}


def test_a_lesion_keeps_its_id_over_a_short_absence_only():
    seen = [[at(0)]] * 10
    marks = ids(Tracker(), seen + [[]] * 15 + seen + [[]] * 50 + seen)
    assert (marks[9], marks[24], marks[25], marks[-1]) == ([1], [], [1], [2])


def test_a_slow_source_still_confirms_and_a_jump_in_time_does_not():
    assert ids(Tracker(), [[at(0)]] * 2, rate=1) == [[], [1]]
    assert ids(Tracker(), [[at(0)]] * 2, rate=0.1) == [[], []]


@given(st.lists(st.lists(st.integers(0, 600), max_size=4), max_size=40))
def test_a_mark_has_its_own_id_and_was_seen_lately(positions):
    tracker = Tracker(0.04, 0.1)
    for index, frame in enumerate(positions):
        marks = tracker.update([at(x) for x in frame], index / 50)
        lately = {x for past in positions[max(0, index - 5) : index + 1] for x in past}
        assert len({mark.id for mark in marks}) == len(marks)
        assert {mark.box[0] for mark in marks} <= lately


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf")])
def test_senseless_limits_are_refused(seconds):
    with pytest.raises(InputError):
        Tracker(hold=seconds)
