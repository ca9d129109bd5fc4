"""A frame on its way through a stream."""

from dataclasses import dataclass, field, replace

from edgegastro.backends.base import Backend
from edgegastro.errors import one_line
from edgegastro.field_of_view import FieldOfView
from edgegastro.lesions import Lesion
from edgegastro.live.results import State
from edgegastro.video.frame import Frame


@dataclass(frozen=True)
class Step:
    frame: Frame
    time: float
    arrived: float  # by time.monotonic
    view: FieldOfView | None
    state: State
    lesions: list[Lesion] = field(default_factory=list)
    error: str | None = None

    def analysed_by(self, backend: Backend) -> "Step":
        """The part of the work that depends on no other frame."""
        if self.state is not State.ACTIVE:
            return self
        try:
            return replace(self, lesions=backend.detect(self.frame, self.view).lesions)
        except Exception as fault:  # nothing in a model may stop the picture
            return replace(self, state=State.FAULT, error=one_line(fault) or type(fault).__name__)
