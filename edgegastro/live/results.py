"""What a stream tells its host."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

from edgegastro.lesions import Result


class State(str, Enum):
    """No lesions means "nothing found" only while `ACTIVE`."""

    STARTING = "starting"  # the model is still loading
    ACTIVE = "active"
    UNUSABLE = "unusable"  # the screen has shown no picture
    FAULT = "fault"  # the model failed on this frame

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, eq=False)
class StreamResult(Result):
    """One frame's confirmed lesions, each with its id."""

    frame: int
    time: float
    state: State
    model: str
    error: str | None = None  # says why, in the state `FAULT`


@dataclass
class Summary:
    """Counts over a whole stream. `lesions` counts ids, and `frames` leaves dropped ones out."""

    frames: int = 0
    marked_frames: int = 0
    lesions: int = 0
    damaged_frames: int = 0
    skipped_frames: int = 0
    seconds: float = 0.0
    states: Counter[str] = field(default_factory=Counter)
    backend: str | None = None
    last_error: str | None = None

    def add(self, result: StreamResult) -> None:
        self.frames += 1
        self.marked_frames += bool(result.lesions)
        self.lesions = max([self.lesions, *(lesion.id or 0 for lesion in result.lesions)])
        self.states[result.state.value] += 1
        self.last_error = result.error or self.last_error
