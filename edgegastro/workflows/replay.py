"""`replay`: a clean recording with the marks that were stored beside it. No lesion model runs."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.errors import InputError, OutputError
from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.results import State, StreamResult, Summary
from edgegastro.pipeline.run import Run
from edgegastro.pipeline.sink_group import SinkGroup
from edgegastro.sinks.case_folders import RESULTS_NAME, VIDEO_NAME
from edgegastro.sinks.pairing import FramePairs, check_video
from edgegastro.sinks.results_reader import read_results
from edgegastro.sinks.style import PLAIN, Style
from edgegastro.video.opening import open_video
from edgegastro.workflows.picture_outputs import PictureOutputs
from edgegastro.workflows.replay_player import play


def replay(
    video: PathLike,
    results: PathLike | None = None,
    *,
    start: float = 0.0,
    output: PathLike | None = None,
    clean_output: PathLike | None = None,
    key_output: PathLike | None = None,
    stills: PathLike = ".",
    display: bool | None = False,
    full_screen: bool = False,
    keep_border: bool = False,
    style: Style = PLAIN,
    corners: bool = True,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Show or save a video with its stored marks. In a window, it plays at its own pace.

    The window's arrow keys seek, and step from lesion to lesion, unless the replay is being saved.

    Args:
        video: The run's source, or its recording without marks. Or a case's folder, alone.
        results: The run's results file.
        start: The second to start at.
        output: Where to save the video with its marks, as .mp4, .mov or .mkv.
        clean_output: Where to save it without marks.
        key_output: A pipe or file that gets the overlay alone, as raw RGBA.
        stills: The folder that the window's S key saves in.
        display: Whether to show a window. With None, there is one if there is a screen.
        full_screen: Whether the window fills the screen.
        keep_border: Whether to save the whole screen, patient details too.
        style: How a lesion is marked.
        corners: Whether the window brackets the field of view.
        overwrite: Whether files that exist may be replaced. A replay that fails saves nothing.
        progress: Called with the frames done and, where known, their total.

    Returns:
        The counts of what was replayed.

    Raises:
        InputError: Either file cannot be read, the results are not of this video, or `start` is
            past their end.
        OutputError: An output exists, has the wrong suffix, is being written by another run, or
            cannot be written. Or `display` is None, and there is neither a screen nor an output.
    """
    if not start >= 0:
        raise InputError(f"`start` must be 0 or more seconds; got {start}")
    if results is None:
        video, results = _files_of_case(Path(video).expanduser())
    stored = read_results(results)
    pictures = PictureOutputs(
        output=output,
        clean_output=clean_output,
        key_output=key_output,
        stills=stills,
        display=display,
        full_screen=full_screen,
        keep_border=keep_border,
        style=style,
        corners=corners,
        overwrite=overwrite,
    )
    file_sinks = pictures.file_sinks()
    check_video(stored, video)
    run = Run(model=stored.model, other_inputs=[stored.path], keeps_partial_files=False)
    with open_video(video) as source, SinkGroup(run) as sinks, ExitStack() as stack:
        run.source = source
        for sink in file_sinks:
            sinks.add(sink)
        window = pictures.open_window(sinks.add)
        if display is None and not (window or file_sinks):
            raise OutputError(
                "there is no screen to show the replay on; set DISPLAY, or save it with `output`"
            )
        pairs: Iterable[tuple[StreamResult, Frame]]
        if window:
            player = play(stored, video, window, start, can_seek=not file_sinks)
            pairs = stack.enter_context(closing(player))
        else:
            pairs = FramePairs(stored, source, warn=not start, start=start)
        for result, frame in pairs:
            # The label must say "not looking" wherever the release that wrote the results was not.
            was_blind = result.state.is_looking and result.state not in stored.looking_states
            sinks.deliver(replace(result, state=State.PAUSED) if was_blind else result, frame)
            run.summary.add(result)
            progress(run.summary.frames, source.frame_count)
        if start and not run.summary.frames and not (window and window.asks_to_stop):
            raise InputError(f"the replay ends before {start:g} s; give an earlier `start`")
    return run.summary


def _files_of_case(folder: Path) -> tuple[Path, Path]:
    if not (folder / RESULTS_NAME).is_file():
        raise InputError(f"{folder} is not a case's folder; give a video and then its results")
    return folder / VIDEO_NAME, folder / RESULTS_NAME
