"""`stream_video`: a source, a stream and its outputs, put together."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.backends import choose_backend
from edgegastro.bundle import DEFAULT_MODEL, open_bundle
from edgegastro.errors import InputError, OutputError
from edgegastro.files import check_outputs
from edgegastro.live.overlay import draw_overlay
from edgegastro.live.results import StreamResult, Summary
from edgegastro.live.results_file import ResultsFile
from edgegastro.live.stream import Sink, StopStream, Stream
from edgegastro.live.tracker import CONFIRM, HOLD
from edgegastro.video.frame import Frame
from edgegastro.video.opening import open_video
from edgegastro.video.source import VideoSource

log = logging.getLogger(__name__)


def stream_video(
    source: PathLike | VideoSource,
    *,
    model: PathLike = DEFAULT_MODEL,
    backend: str = "auto",
    output: PathLike | None = None,
    results: PathLike | None = None,
    display: bool | None = False,
    keep_border: bool = False,
    overwrite: bool = False,
    max_frames: int | None = None,
    confirm: float = CONFIRM,
    hold: float = HOLD,
    sinks: Sequence[Sink] = (),
    progress: Progress = no_progress,
) -> Summary:
    """Run a whole video, saving it with its overlay to `output` and its results to `results`.

    Saved video is black outside the field of view unless `keep_border`. With `display=None`
    there is a window only if there is a screen.
    """
    with ExitStack() as stack:
        video = stack.enter_context(
            source if isinstance(source, VideoSource) else open_video(source)
        )
        if max_frames is not None and max_frames < 1:
            raise InputError(f"max_frames must be 1 or more; got {max_frames}")
        bundle = open_bundle(model, "segmentation")
        outputs = [Path(path) for path in (output, results) if path is not None]
        check_outputs(outputs, [*video.files, *bundle.paths], overwrite=overwrite)
        recorder = [] if output is None else [_recorder(stack, Path(output), video, keep_border)]
        window = [] if display is False else _window(stack, required=bool(display))
        backend = choose_backend(bundle, backend)
        wait = not video.live or backend != "tensorrt"  # only an engine takes long to get ready
        stream = stack.enter_context(Stream(bundle, backend, confirm=confirm, hold=hold, wait=wait))
        lines = [] if results is None else [stack.enter_context(ResultsFile(Path(results), stream))]
        total = min(filter(None, (video.frame_count, max_frames)), default=None)

        def report(result: StreamResult, frame: Frame) -> None:
            progress(result.frame + 1, total)

        # Those that can stop the stream come last, so that both files hold the same frames.
        return stream.run(
            video, [*lines, *recorder, *window, report, *sinks], max_frames=max_frames
        )


def _recorder(stack: ExitStack, path: Path, video: VideoSource, keep_border: bool) -> Sink:
    from edgegastro.video.writer import VideoWriter

    writer = stack.enter_context(VideoWriter(path, video.frame_rate))
    return lambda result, frame: writer.write(draw_overlay(frame, result, keep_border=keep_border))


def _window(stack: ExitStack, *, required: bool) -> list[Sink]:
    from edgegastro.video.window import Window

    try:
        window = stack.enter_context(Window("edgegastro (research use only)"))
    except OutputError:
        if required:
            raise
        log.info("No screen, so no window")
        return []

    def show(result: StreamResult, frame: Frame) -> None:
        if not window.show(draw_overlay(frame, result)):
            raise StopStream

    return [show]
