"""`replay`: a clean recording with the marks that were stored beside it. No model runs."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.files import check_outputs
from edgegastro.live.display import Display
from edgegastro.live.results import State, Summary
from edgegastro.live.session import Outputs
from edgegastro.live.stored import StoredResults
from edgegastro.video.opening import open_video

LONGEST_GAP = 1.0  # seconds of a lost signal that a viewer sits through


@dataclass
class _Playback:
    summary: Summary = field(default_factory=Summary)
    live: bool = False
    paused: bool = False
    state: State = State.ACTIVE


def replay(
    video: PathLike,
    results: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **outputs: Any,
) -> Summary:
    """`outputs` are the fields of `Outputs`. In a window, the video plays at its own pace."""
    stored, pictures, playback = StoredResults(Path(results)), Outputs(**outputs), _Playback()
    with ExitStack() as stack:
        source = stack.enter_context(open_video(video))
        check_outputs(pictures.paths, [*source.files, stored.path], overwrite=overwrite)
        sinks = pictures.open(stack, playback, str(stored.header.get("model")), source.frame_rate)
        windows = [sink for sink in sinks if isinstance(sink, Display)]
        due, earlier = monotonic(), 0.0
        for result, frame in stored.with_frames(source):
            if windows:
                while playback.paused and not windows[0].asks_to_stop:
                    sleep(0.05)
                if windows[0].asks_to_stop:
                    break
                due = max(monotonic(), due + min(LONGEST_GAP, result.time - earlier))
                earlier = result.time
                sleep(max(0, due - monotonic()))
            for sink in sinks:
                sink(result, frame)
            playback.summary.add(result)
            progress(playback.summary.frames, source.frame_count)
    return playback.summary
