"""Stable ids, and marks that neither flash nor flicker. All limits are in seconds."""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from edgegastro.aliases import Array
from edgegastro.errors import InputError
from edgegastro.lesions import Lesion

CONFIRM = 0.06
HOLD = 0.1
SURE = 0.7  # of the way from the model's threshold to 1; most folds score under this
DOUBTFUL_CONFIRM = 2.0  # a lesion that never scores so high is marked after this
REMEMBER = 0.5  # a lesion that comes back within this keeps its id
LONGEST_STEP = 2.0  # frames further apart than this have nothing to do with each other
MAX_DISTANCE = 1.0  # between centres, in box sizes
SLACK = 1e-6  # for rounding in times


@dataclass
class _Track:
    lesion: Lesion
    first_seen: float
    last_seen: float
    best_score: float
    id: int | None = None


class Tracker:
    """Marks a lesion from `confirm` after it is first seen until `hold` after it is last seen.

    One that stays close to the model's `threshold` waits longer, unless `confirm` is 0.
    """

    def __init__(
        self, confirm: float = CONFIRM, hold: float = HOLD, threshold: float = 0.5
    ) -> None:
        if not (0 <= confirm < math.inf and 0 <= hold < math.inf):
            raise InputError(
                f"confirm and hold must be 0 or more seconds; got {confirm} and {hold}"
            )
        self.confirm, self.hold = confirm, hold
        self._sure_score = threshold + SURE * (1 - threshold) if confirm else 0
        self._tracks: list[_Track] = []
        self._ids = count(1)
        self._time = -math.inf

    def reset(self) -> None:
        """Forget every lesion. Ids are never used twice."""
        self._tracks = []

    def update(self, lesions: list[Lesion], time: float) -> list[Lesion]:
        """The lesions to mark at `time`, given those that the model sees."""
        if not 0 <= time - self._time <= LONGEST_STEP:
            self.reset()
        self._time = time
        unmatched = dict(enumerate(lesions))
        for track, index in self._match(lesions):
            track.lesion, track.last_seen = unmatched.pop(index), time
            track.best_score = max(track.best_score, track.lesion.score)
        self._tracks = [track for track in self._tracks if self._is_alive(track, time)]
        self._tracks += [_Track(lesion, time, time, lesion.score) for lesion in unmatched.values()]
        marks = []
        for track in self._tracks:
            if track.id is None and self._is_confirmed(track):
                track.id = next(self._ids)
            if track.id is not None and time - track.last_seen <= self.hold + SLACK:
                marks.append(replace(track.lesion, id=track.id))
        return marks

    def _is_confirmed(self, track: _Track) -> bool:
        wait = 0 if track.best_score >= self._sure_score else DOUBTFUL_CONFIRM
        return track.last_seen - track.first_seen >= max(self.confirm, wait) - SLACK

    def _is_alive(self, track: _Track, time: float) -> bool:
        patience = self.confirm / 2 if track.id is None else max(self.hold, REMEMBER)
        return time - track.last_seen <= patience + SLACK

    def _match(self, lesions: list[Lesion]) -> list[tuple[_Track, int]]:
        """Nearest pairs first, and confirmed tracks before the others."""
        if not lesions or not self._tracks:
            return []
        cost = _squared_distances([track.lesion for track in self._tracks], lesions)
        rows, columns = np.nonzero(cost <= MAX_DISTANCE**2)
        is_new = np.array([track.id is None for track in self._tracks])
        order = np.lexsort((cost[rows, columns], is_new[rows]))
        pairs, used_tracks, used_lesions = [], set(), set()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if row not in used_tracks and column not in used_lesions:
                used_tracks.add(row)
                used_lesions.add(column)
                pairs.append((self._tracks[row], column))
        return pairs


def _squared_distances(old: list[Lesion], new: list[Lesion]) -> Array:
    """How far each box moved, in mean box sizes. Unlike overlap, this survives a quick pan."""
    before, after = (np.array([one.box for one in some], np.float32).T for some in (old, new))
    across, down = (
        np.subtract.outer(before[axis] + before[axis + 2], after[axis] + after[axis + 2])
        / np.add.outer(before[axis + 2] - before[axis], after[axis + 2] - after[axis])
        for axis in (0, 1)
    )
    return across * across + down * down
