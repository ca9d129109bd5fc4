"""`stream_video`: a source, a stream and its outputs, put together."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import BinaryIO

from edgegastro.backends import choose_backend
from edgegastro.backends.base import Backend
from edgegastro.base.aliases import Box, PathLike, Progress, no_progress
from edgegastro.base.files import check_outputs
from edgegastro.base.parallel import usable_cores
from edgegastro.errors import InputError
from edgegastro.imaging.frame import Frame, Picture
from edgegastro.models.bundle import Bundle
from edgegastro.pipeline.auto_cases import CASE_GAP
from edgegastro.pipeline.classifiers import ClassifierModel
from edgegastro.pipeline.lesion_model import lesion_bundle
from edgegastro.pipeline.marks import MAX_AGE
from edgegastro.pipeline.results import StreamResult, Summary
from edgegastro.pipeline.sink import Sink
from edgegastro.pipeline.sink_group import SinkFunction
from edgegastro.pipeline.stream import Stream
from edgegastro.pipeline.tracker import CONFIRM, HOLD
from edgegastro.sinks.case_writer import CaseWriter
from edgegastro.sinks.results_writer import ResultsWriter
from edgegastro.sinks.still_saver import StillSaver
from edgegastro.sinks.style import PLAIN, Style
from edgegastro.video.opening import open_video
from edgegastro.video.source import DEFAULT_RATE, IterableSource, VideoSource
from edgegastro.workflows.picture_outputs import PictureOutputs


def stream_video(
    source: PathLike | VideoSource | Iterable[Picture],
    *,
    model: PathLike | Bundle | None = None,
    backend: str | Backend = "auto",
    classifier: ClassifierModel | Sequence[ClassifierModel] = (),
    sensitivity: str | None = None,
    threshold: float | None = None,
    view: Box | None = None,
    results: PathLike | BinaryIO | None = None,
    output: PathLike | None = None,
    clean_output: PathLike | None = None,
    key_output: PathLike | None = None,
    stills: PathLike = ".",
    cases: PathLike | None = None,
    case_id: str | None = None,
    auto_cases: bool = False,
    case_gap: float = CASE_GAP,
    display: bool | None = False,
    full_screen: bool = False,
    keep_border: bool = False,
    style: Style = PLAIN,
    corners: bool = True,
    overwrite: bool = False,
    max_frames: int | None = None,
    frame_rate: float = DEFAULT_RATE,
    confirm: float = CONFIRM,
    hold: float = HOLD,
    max_age: float = MAX_AGE,
    sinks: Sequence[SinkFunction] = (),
    progress: Progress = no_progress,
    prepare: Callable[[Stream], object] | None = None,
) -> Summary:
    """Outline the lesions in a whole video, and show or save the outcome.

    In the names of `results`, `output` and `clean_output`, `{time}` becomes the time of the start.

    Args:
        source: Any name that `open_video` takes; a `VideoSource`; or any other iterable of `Frame`s
            or RGB arrays, such as a generator, which may reuse one buffer.
        model: A bundled model's name, a bundle or a training run. By default it is the model of
            an open `backend`, or else "polyp".
        backend: The name of what runs the model; or a back end that is open already, which streams
            may share and which stays open.
        classifier: A frame classifier to run beside the lesion model, or several.
        sensitivity: "low", "normal" or "high": an operating point that the model states.
        threshold: Any probability above which a region is marked, in place of `sensitivity`.
        view: The field of view as x0, y0, x1, y1, in place of the one that is looked for. All of
            it then counts as tissue, whatever it shows.
        results: Where to save the results, as JSON Lines. `read_results` reads them. It may also be
            "-" for standard output, or an open binary file.
        output: Where to save the video with its marks, as .mp4, .mov or .mkv; or "gst:" and a
            GStreamer pipeline to send it to.
        clean_output: Where to save it without marks.
        key_output: A pipe or file that gets the overlay alone, as raw RGBA.
        stills: The folder for the stills that an operator takes, unless they go into a case's.
        cases: A folder in which each case gets its own results, video and stills.
        case_id: Start a case with this id at once.
        auto_cases: Whether cases start and end as the scope enters and leaves the body.
        case_gap: For how many seconds the scope must be out to end such a case.
        display: Whether to show a window. With None, there is one if there is a screen.
        full_screen: Whether the window fills the screen.
        keep_border: Whether to save the whole screen, patient details too. Otherwise only tissue
            is saved, and the rest is black.
        style: How a lesion is marked.
        corners: Whether the window brackets the field of view.
        overwrite: Whether files that exist may be replaced. A live source replaces them as it
            starts. Any other does so at its end, and leaves them as they were if it fails.
        max_frames: Stop after this many frames.
        frame_rate: The frames a second of an iterable or a folder, where they have no times.
        confirm: Seconds before a mark appears.
        hold: Seconds that a mark outlasts its lesion.
        max_age: Seconds for which a live result is shown.
        sinks: Further `Sink` objects, or functions of a result and its frame.
        progress: Called with the frames done and, where known, their total.
        prepare: Gets the stream before its first frame, to subscribe to it, to pause or stop it
            later, or to read its `summary` after an error.

    Returns:
        The run's counts, and how it ended.

    Raises:
        InputError: The source cannot be read or is cut short, or a setting is out of range.
        OutputError: An output exists, has the wrong suffix, is being written by another run, or
            cannot be written.
        ModelError: The model cannot be opened.
        BackendError: The back end cannot start, or failed in a run that was to replace files.

    Example:
        >>> stream_video("case.mp4", results="case.jsonl", output="marked.mp4").lesions
        2
    """
    start = datetime.now()
    if isinstance(results, str | os.PathLike):
        results = _with_time(results, start)
    pictures = PictureOutputs(
        output=_with_time(output, start),
        clean_output=_with_time(clean_output, start),
        key_output=key_output,
        stills=stills,
        display=display,
        full_screen=full_screen,
        keep_border=keep_border,
        style=style,
        corners=corners,
        overwrite=overwrite,
    )
    with _as_source(source, frame_rate) as video, ExitStack() as stack:
        if max_frames is not None and max_frames < 1:
            raise InputError(f"`max_frames` must be 1 or more; got {max_frames}")
        if auto_cases and cases is None:
            raise InputError("`auto_cases` needs `cases`, the folder to save them in")
        bundle = lesion_bundle(model, backend)
        file_sinks = pictures.file_sinks()
        if results:
            file_sinks.append(ResultsWriter(results, overwrite=overwrite))
        # The sinks check this too, but only after the model has loaded, which can take minutes.
        paths = [path for sink in file_sinks for path in sink.paths]
        check_outputs(paths, [*video.files, *bundle.paths], overwrite=overwrite)
        # Stills come first: once a host has a frame's result, it may overwrite the frame.
        outputs: list[Sink] = [
            StillSaver(stills, keep_border=keep_border, style=style),
            *file_sinks,
        ]
        if cases is not None:
            outputs.append(
                CaseWriter(
                    cases,
                    auto_cases=auto_cases,
                    case_gap=case_gap,
                    keep_border=keep_border,
                    style=style,
                )
            )
        if isinstance(backend, str):
            backend = choose_backend(bundle, backend)
        stream = Stream(
            bundle,
            backend,
            classifier=classifier,
            sensitivity=sensitivity,
            threshold=threshold,
            view=view,
            confirm=confirm,
            hold=hold,
            live=video.live,
            max_age=max_age,
            wait=not video.live or backend != "tensorrt",  # only an engine takes long to load
            lanes=usable_cores() if video.can_read_ahead else 1,
        )
        stack.enter_context(stream)
        if case_id is not None:  # before any sink opens, so that a bad id makes no file
            stream.start_case(case_id)
        stream.attach(*outputs, source=video)
        pictures.open_window(stream.attach)
        if progress is not no_progress:
            total = min(filter(None, (video.frame_count, max_frames)), default=None)

            def report_progress(result: StreamResult, frame: Frame) -> None:
                progress(result.frame + 1, total)

            sinks = [report_progress, *sinks]
        if prepare:
            prepare(stream)
        return stream.run(video, sinks, max_frames=max_frames)


def _as_source(source: PathLike | Iterable[Picture], frame_rate: float) -> VideoSource:
    if isinstance(source, VideoSource):
        return source
    if isinstance(source, str | os.PathLike):
        return open_video(source, folder_rate=frame_rate)
    if not isinstance(source, Iterable):
        raise InputError(
            f"`source` must be a path, a URL or an iterable of frames; got {type(source).__name__}"
        )
    return IterableSource(source, frame_rate)


def _with_time(name: PathLike | None, start: datetime) -> str | None:
    return os.fspath(name).replace("{time}", f"{start:%Y%m%d-%H%M%S}") if name else None
