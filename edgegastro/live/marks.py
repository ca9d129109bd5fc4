"""What a frame may show, given analyses that may be of earlier frames, late or failed."""

import math

from edgegastro.errors import InputError
from edgegastro.lesions import Lesion
from edgegastro.live.results import State
from edgegastro.live.step import Step
from edgegastro.live.tracker import Tracker

MAX_AGE = 0.2
SLOWEST_PERIOD = 0.5  # down to this camera rate, the previous frame's result is never too old


class Marks:
    """After each `update`, the attributes describe that frame."""

    def __init__(self, tracker: Tracker, max_age: float) -> None:
        if not 0 < max_age < math.inf:
            raise InputError(f"max_age must be more than 0 seconds; got {max_age}")
        self.tracker, self.max_age = tracker, max_age
        self._size, self._previous_arrival = (0, 0), -math.inf
        self.forget(State.STARTING)

    def forget(self, state: State) -> None:
        self.tracker.reset()
        self.state, self.error = state, ""
        self._latest: Step | None = None  # the newest analysis
        self._tracked: list[Lesion] = []
        self._looking_since = math.inf

    @property
    def lesions(self) -> list[Lesion]:
        return self._tracked if self.state is State.ACTIVE else []

    @property
    def analysed(self) -> float | None:
        return self._latest.time if self._latest and self.state is State.ACTIVE else None

    def update(self, step: Step, analysis: Step | None) -> None:
        if step.state is not State.ACTIVE or step.frame.size != self._size:
            self.forget(State.STARTING if step.state is State.ACTIVE else step.state)
        if step.state is State.ACTIVE:
            self._looking_since = min(self._looking_since, step.arrived)
            if analysis and analysis.arrived >= self._looking_since:
                if analysis.error:
                    self.tracker.reset()
                self._latest = analysis
                self._tracked = self.tracker.update(analysis.lesions, analysis.time)
            self._judge(step.arrived)
        self._size, self._previous_arrival = step.frame.size, step.arrived

    def _judge(self, now: float) -> None:
        seen = self._latest.arrived if self._latest else self._looking_since
        limit = max(self.max_age, SLOWEST_PERIOD if seen == self._previous_arrival else 0)
        if self._latest and self._latest.error:
            self.state, self.error = State.FAULT, self._latest.error
        elif now - seen > limit:
            self.state, self.error = State.FAULT, f"the model is over {self.max_age:g} s behind"
        elif self._latest:  # until the first result after a break, the break goes on
            self.state, self.error = State.ACTIVE, ""
