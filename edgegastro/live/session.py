"""`stream_video`: a source, a stream and its outputs, put together."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.backends import choose_backend
from edgegastro.bundle import DEFAULT_MODEL, Bundle, open_bundle
from edgegastro.errors import InputError, OutputError
from edgegastro.files import check_outputs
from edgegastro.live.display import Display, Shown
from edgegastro.live.marks import MAX_AGE
from edgegastro.live.outputs import KeyOutput, Recorder, Stills
from edgegastro.live.overlay import PLAIN, Style, blanked, draw_overlay
from edgegastro.live.relay import Relay
from edgegastro.live.results import StreamResult, Summary
from edgegastro.live.results_file import ResultsFile
from edgegastro.live.stream import Sink, Stream
from edgegastro.live.tracker import CONFIRM, HOLD
from edgegastro.parallel import usable_cores
from edgegastro.video.frame import Frame
from edgegastro.video.opening import open_video
from edgegastro.video.source import VideoSource

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """Where pictures go. What is saved is black outside the field of view unless `keep_border`.

    `output` is video with marks, `clean_output` without, and `key_output` raw RGBA of the marks
    alone. With `display=None` there is a window only if there is a screen.
    """

    output: PathLike | None = None
    clean_output: PathLike | None = None
    key_output: PathLike | None = None
    stills: PathLike = "."
    display: bool | None = False
    full_screen: bool = False
    keep_border: bool = False
    style: Style = PLAIN
    corners: bool = True  # in the window

    @property
    def paths(self) -> list[Path]:
        return [
            Path(at) for at in (self.output, self.clean_output, self.key_output) if at is not None
        ]

    def open(self, stack: ExitStack, stream: Shown, model: str, rate: float) -> list[Relay]:
        summary, live, sinks = stream.summary, stream.live, list[Relay]()
        for name, path, paint in (
            ("recording", self.output, self._marked),
            ("clean recording", self.clean_output, self._clean),
        ):
            if path is not None:
                sinks.append(
                    stack.enter_context(Recorder(name, Path(path), paint, rate, summary, live=live))
                )
        recording = bool(sinks)
        if self.key_output is not None:
            sinks.append(
                stack.enter_context(
                    KeyOutput(Path(self.key_output), self.style, summary, live=live)
                )
            )
        if self.display is False:
            return sinks
        stills = stack.enter_context(Stills(Path(self.stills), self._marked, summary))
        style = replace(self.style, corners=self.corners)
        try:
            window = Display(
                stream, model, style, stills, full_screen=self.full_screen, recording=recording
            )
        except OutputError:
            if self.display or self.full_screen:
                raise
            log.info("No screen, so no window")
            return sinks
        return [stack.enter_context(window), *sinks]

    def _marked(self, result: StreamResult, frame: Frame) -> Frame:
        return draw_overlay(frame, result, keep_border=self.keep_border, style=self.style)

    def _clean(self, result: StreamResult, frame: Frame) -> Frame:
        return frame if self.keep_border else blanked(frame, result.view)


def stream_video(
    source: PathLike | VideoSource,
    *,
    model: PathLike | Bundle = DEFAULT_MODEL,
    backend: str = "auto",
    results: PathLike | None = None,
    overwrite: bool = False,
    max_frames: int | None = None,
    confirm: float = CONFIRM,
    hold: float = HOLD,
    max_age: float = MAX_AGE,
    sinks: Sequence[Sink] = (),
    progress: Progress = no_progress,
    prepare: Callable[[Stream], object] | None = None,
    **outputs: Any,
) -> Summary:
    """Run a whole video, saving its results to `results`. `outputs` are the fields of `Outputs`.

    In a file's name, `{time}` becomes the time of the start. `prepare` gets the stream before its
    first frame, to subscribe to it, or to pause or stop it later.
    """
    start = f"{datetime.now():%Y%m%d-%H%M%S}"
    results = results and str(results).replace("{time}", start)
    for key in ("output", "clean_output"):
        outputs[key] = outputs.get(key) and str(outputs[key]).replace("{time}", start)
    with ExitStack() as stack:
        video = stack.enter_context(
            source if isinstance(source, VideoSource) else open_video(source)
        )
        if max_frames is not None and max_frames < 1:
            raise InputError(f"max_frames must be 1 or more; got {max_frames}")
        bundle, pictures = open_bundle(model, "segmentation"), Outputs(**outputs)
        paths = pictures.paths + ([] if results is None else [Path(results)])
        check_outputs(paths, [*video.files, *bundle.paths], overwrite=overwrite)
        backend = choose_backend(bundle, backend)
        wait = not video.live or backend != "tensorrt"  # only an engine takes long to get ready
        limits = {"confirm": confirm, "hold": hold, "max_age": max_age}
        stream = stack.enter_context(
            Stream(bundle, backend, live=video.live, wait=wait, lanes=usable_cores(), **limits)
        )
        # Closed last, so that its summary has the others' drops.
        lines = [] if results is None else [stack.enter_context(ResultsFile(Path(results), stream))]
        shown = pictures.open(stack, stream, bundle.manifest.name, video.frame_rate)
        total = min(filter(None, (video.frame_count, max_frames)), default=None)

        def report_progress(result: StreamResult, frame: Frame) -> None:
            progress(result.frame + 1, total)

        if prepare:
            prepare(stream)
        # Those that can raise come last, so that all files hold the same frames.
        others = [*[report_progress] * (progress is not no_progress), *sinks]
        return stream.run(video, [*shown, *lines, *others], max_frames=max_frames)
