"""What `stream` and `demo` share: their outputs, stopping on a signal, and the summary."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import click

from edgegastro.cli.shared import PATH
from edgegastro.errors import BackendError
from edgegastro.live.results import State, Summary
from edgegastro.live.stream import Sink, StopStream

output_option = click.option(
    "--output", type=PATH, metavar="VIDEO", help="Save the video with its marks (.mp4, .mkv, .mov)."
)
results_option = click.option("--results", type=PATH, metavar="FILE", help="Save JSON Lines.")
display_option = click.option(
    "--display/--no-display", default=None, help="Show a window.  [default: if there is a screen]"
)


@contextmanager
def stop_on_signal() -> Iterator[Sink]:
    """A sink that ends the stream between frames, so that its files are closed whole.

    Before the first frame, and on a second signal, the work is interrupted where it is.
    """
    running = asked = False

    def on_signal(*_: object) -> None:
        nonlocal asked
        if asked or not running:
            raise KeyboardInterrupt
        asked = True

    def stop_if_asked(*_: object) -> None:
        nonlocal running
        running = True
        if asked:
            raise StopStream

    earlier = {
        number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop_if_asked
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def finish(summary: Summary) -> None:
    """Print the summary, and fail if the model did."""
    rate = summary.frames / summary.seconds if summary.seconds else 0
    states = ", ".join(f"{count} {state}" for state, count in summary.states.items())
    dropped = summary.damaged_frames + summary.skipped_frames
    click.echo(
        f"Frames:   {summary.frames} in {summary.seconds:.1f} s, {rate:.0f} a second ({states})\n"
        f"Dropped:  {dropped} ({summary.damaged_frames} damaged, {summary.skipped_frames} late)\n"
        f"Lesions:  {summary.lesions} tracked, with marks on {summary.marked_frames} frames\n"
        f"Back end: {summary.backend or 'still starting: no frame was analysed'}"
    )
    if faults := summary.states[State.FAULT.value]:
        raise BackendError(f"the model failed on {faults} frames: {summary.last_error}")
