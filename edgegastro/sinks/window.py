"""`Window`: the sink that shows a stream on the screen, and takes the operator's keys."""

import math
from dataclasses import replace
from time import monotonic

from edgegastro.base.aliases import PathLike
from edgegastro.errors import InputError, OutputError, one_line
from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.controls import Controls
from edgegastro.pipeline.results import Event, State, StopStream, StreamResult
from edgegastro.pipeline.run import Run
from edgegastro.pipeline.sink import Sink
from edgegastro.sinks.output_notes import notes_on_outputs
from edgegastro.sinks.playback import Playback
from edgegastro.sinks.status import BLUE, Note, Status
from edgegastro.sinks.still_saver import StillSaver
from edgegastro.sinks.style import PLAIN, Style

NAME = "edgegastro (research use only)   "
KEYS = "P pause   H hide   B box   S still   F full screen   Q quit   "
STREAM_KEYS = "V sensitivity   N new case   E end case   L landmark"
REPLAY_KEYS = "Left, Right seek   Up, Down lesion   Comma, Full stop frame"
JUMPS, FRAME_STEPS = {"left": -1, "right": 1}, {",": -1, ".": 1}
LESION_STEPS = {"up": -1, "down": 1, "pageup": -1, "pagedown": 1}
NOTICE_SECONDS = 1.5  # for which the panel confirms a key
BLANK_AFTER = 0.4  # seconds without a frame


class Window(Sink):
    """Shows the picture with its marks, and the stream's status beside the tissue.

    Marks and letters are drawn at the screen's resolution. While the model is not looking, the
    window gets a coloured frame and a banner.

    The keys are P to pause, H to hide the marks, B for boxes, V for the next sensitivity, S for a
    still, N for a new case, E to end it, L to mark the landmark, F for the full screen and Q to
    quit. Q ends `Stream.run`; a host that pushes its own frames reads `asks_to_stop`.

    Args:
        style: Its colours, lines and words, and how a lesion is marked at first.
        corners: Whether to bracket the field of view while the model looks.
        full_screen: Whether it starts by filling the screen.
        stills: The folder that the key S saves in, unless the run has a `StillSaver` already.
        keep_border: Whether stills show the whole screen, patient details too. The window itself
            always does.
        never_wait: Whether it drops frames when it is behind. By default only a live one does.

    Attributes:
        playback: What a replay's keys act on. `replay` sets it.

    Raises:
        OutputError: On opening, if there is no screen.

    Example:
        >>> stream.run(video, [Window(full_screen=True)])
    """

    backlog = 1
    close_timeout = 1.0

    def __init__(
        self,
        *,
        style: Style = PLAIN,
        corners: bool = True,
        full_screen: bool = False,
        stills: PathLike = ".",
        keep_border: bool = False,
        never_wait: bool | None = None,
    ) -> None:
        self.name, self.never_wait = "window", never_wait
        self.playback = Playback(())
        self._style = replace(style, corners=corners)
        self._full_screen = full_screen
        self._stills = StillSaver(stills, keep_border=keep_border, style=style)
        self._hides_marks = False  # without a stream, whose controls hold this otherwise
        self._last: tuple[StreamResult, Frame] | None = None
        self._painted: object = None
        self._last_frame_at = self._notice_at = -math.inf
        self._notice = ""

    def on_open(self, run: Run) -> None:
        try:
            from edgegastro.sinks.sdl_window import SdlWindow
            from edgegastro.sinks.window_painter import WindowPainter
        except ImportError as error:
            raise OutputError(f"cannot open a window: {one_line(error)}") from error
        title = NAME + KEYS + (STREAM_KEYS if run.pipeline else REPLAY_KEYS)
        self._screen = SdlWindow(title, full_screen=self._full_screen)
        self._painter = WindowPainter(self._screen)
        self.resources.enter_context(self._stills)
        if run.pipeline is None:
            self._stills.open(Run(summary=run.summary))
        elif not any(isinstance(sink, StillSaver) for sink in run.sinks):
            self._stills.open(run)

    def on_frame(self, result: StreamResult, frame: Frame) -> None:
        self._last, self._last_frame_at = (result, frame), monotonic()
        self.playback.note_shown(result.time)
        self._paint(result, frame)
        self._take_input()

    def on_event(self, event: Event) -> None:
        # Events confirm what has been done, whether a key, the service or the host asked for it.
        if event.kind == "still":
            self._give_notice("still_taken")
        elif event.kind == "case_ended":
            self._give_notice("case_ended")
        elif event.kind == "case_started":
            self._notice_at = -math.inf
        elif event.kind == "landmark":
            self._give_notice("landmark", self._style.name_of(event.name or ""))

    def on_idle(self) -> None:
        self._take_input()
        # The last picture must not stay up as if it were live.
        pipeline = self.run.pipeline
        has_no_signal = pipeline is not None and pipeline.marks.state is State.NO_SIGNAL
        if pipeline and has_no_signal and monotonic() - self._last_frame_at > BLANK_AFTER:
            nothing = StreamResult([], 1, 1, None, 0, 0, State.NO_SIGNAL, self.run.model)
            self._paint(replace(nothing, operating_point=pipeline.controls.operating_point), None)
        elif self._last:
            self._paint(*self._last, only_if_changed=True)

    def on_close(self) -> None:
        self._screen.close()

    @property
    def _controls(self) -> Controls | None:
        return self.run.pipeline.controls if self.run.pipeline else None

    @property
    def _are_marks_hidden(self) -> bool:
        return self._controls.marks_hidden if self._controls else self._hides_marks

    def _paint(
        self, result: StreamResult, frame: Frame | None, *, only_if_changed: bool = False
    ) -> None:
        status = self._status(result)
        look = status, self._style, frame is None
        is_the_same = look == self._painted and not self._screen.needs_drawing
        if is_the_same and (only_if_changed or frame is None):
            return
        self._painted = look
        playback = self.playback if self.playback.duration else None
        self._painter.paint(frame, self._visible(result), status, self._style, playback)

    def _status(self, result: StreamResult) -> Status:
        style, playback = self._style, self.playback
        status = Status.of(result, style, marks_hidden=self._are_marks_hidden)
        notes = [*notes_on_outputs(self.run, style), *status.notes]
        if monotonic() - self._notice_at < NOTICE_SECONDS:
            notes.insert(0, Note(self._notice, BLUE))
        if playback.paused:
            words = style.say("replay_paused", playback.clock(result.time))
            notes.insert(0, Note(words, style.alert_rgb))
        elif playback.duration:
            notes.insert(0, Note(style.say("replay", playback.clock(result.time)), BLUE))
        return replace(status, notes=tuple(notes))

    def _visible(self, result: StreamResult) -> StreamResult:
        return replace(result, lesions=[]) if self._are_marks_hidden else result

    def _give_notice(self, key: str, value: object = "") -> None:
        self._notice, self._notice_at = self._style.say(key, value), monotonic()

    def _take_input(self) -> None:
        for key in self._screen.operator_input():
            if not isinstance(key, str):
                share = self._painter.share_of_timeline(*key)
                if share is not None and self._may_seek():
                    self.playback.seek(share * self.playback.duration)
            elif key in ("q", "escape"):
                raise StopStream
            elif key == "b":
                is_box = self._style.marks == "box"
                self._style = replace(self._style, marks="outline" if is_box else "box")
            elif key == "f":
                self._screen.toggle_full_screen()
            elif self._controls:
                try:
                    self._control_stream(self._controls, key)
                except InputError:  # such as a still without a signal
                    self._give_notice("not_possible")
            else:
                self._control_replay(key)

    def _control_stream(self, controls: Controls, key: str) -> None:
        if key in ("p", "space"):
            controls.paused = not controls.paused
        elif key == "h":
            controls.marks_hidden = not controls.marks_hidden
        elif key == "v" and controls.operating_point == controls.next_sensitivity():
            self._give_notice("one_sensitivity")
        elif key == "s":
            controls.take_still()
        elif key == "n":
            controls.start_case()
        elif key == "e":
            controls.end_case()
        elif key == "l":
            controls.mark_landmark()

    def _control_replay(self, key: str) -> None:
        playback = self.playback
        if key in ("p", "space"):
            playback.paused = not playback.paused
        elif key == "h":
            self._hides_marks = not self._hides_marks
        elif key == "s" and self._last:
            result, frame = self._last
            self._stills.submit(replace(result, marks_hidden=self._hides_marks, still=None), frame)
            self._give_notice("still_taken")
        elif key in ("v", "n", "e", "l"):
            self._give_notice("not_possible")
        elif key == "home" and self._may_seek():
            playback.seek(0)
        elif key in JUMPS and self._may_seek():
            playback.jump(JUMPS[key])
        elif key in FRAME_STEPS and self._may_seek():
            playback.step_frame(FRAME_STEPS[key])
        elif key in LESION_STEPS and self._may_seek():
            if number := playback.step_lesion(LESION_STEPS[key]):
                self._give_notice("lesion", f"{number} / {len(playback.lesions)}")
            else:
                self._give_notice("no_more_lesions")

    def _may_seek(self) -> bool:
        if not self.playback.can_seek:
            self._give_notice("no_seeking")
        return self.playback.can_seek
