"""Running under a supervisor: stopping on a signal, and systemd's readiness and watchdog."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep

import click

from edgegastro.cli import stream_options
from edgegastro.cli.exit_status import INTERRUPTED
from edgegastro.errors import EdgeGastroError
from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.results import Event, StreamResult
from edgegastro.pipeline.stream import Stream
from edgegastro.sinks.desktop import DesktopRefusedError

SIGNALS = signal.SIGINT, signal.SIGTERM
DEADLINE = 1.8  # seconds from a signal to the end, whatever hangs; the files survive a kill
SUMMARY_TIME = 0.15  # seconds after that for printing, which could hang too
HEARTBEAT = 0.25


@contextmanager
def stop_on_signal() -> Iterator[Callable[[Stream], None]]:
    """Give a `prepare` for `stream_video`: a signal then ends that stream between frames.

    Before there is a stream, the work is interrupted where it is. A stream that hangs is cut off
    at the deadline, after its summary so far has been printed.
    """
    streams: list[Stream] = []

    def on_signal(*_: object) -> None:
        if not streams:
            raise KeyboardInterrupt
        streams[0].stop()

    # Python's handlers wait for a call into C to return, but this pipe hears of a signal at once.
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)

    def enforce_deadline() -> None:
        with os.fdopen(read_end, "rb", buffering=0) as pipe:
            if pipe.read(1):
                sleep(DEADLINE)
                printer = threading.Thread(target=_print_summaries, args=[streams], daemon=True)
                printer.start()
                printer.join(SUMMARY_TIME)
                os._exit(INTERRUPTED)

    threading.Thread(target=enforce_deadline, daemon=True).start()
    earlier = {number: signal.signal(number, on_signal) for number in SIGNALS}
    earlier_pipe = signal.set_wakeup_fd(write_end)
    try:
        with _refused_desktop_as_wrong_setting():
            yield streams.append
    finally:
        signal.set_wakeup_fd(earlier_pipe)
        os.close(write_end)
        for number, handler in earlier.items():
            signal.signal(number, handler)
        streams.clear()  # the command prints the summary from here on


def _print_summaries(streams: list[Stream]) -> None:
    for stream in streams:
        with suppress(EdgeGastroError):  # the exit status already says that it was cut off
            stream_options.finish(stream.summary)


@contextmanager
def _refused_desktop_as_wrong_setting() -> Iterator[None]:
    """A supervisor retries a failed output, such as an absent desktop, but not a wrong setting."""
    try:
        yield
    except DesktopRefusedError as error:
        raise click.UsageError(f"{error}.") from error


class Notifier:
    """A sink that feeds the watchdog, so only frames do; and a listener that reports the state."""

    def __init__(self, address: str) -> None:
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._fed = -HEARTBEAT

    def __call__(self, result: StreamResult, frame: Frame) -> None:
        if monotonic() - self._fed >= HEARTBEAT:
            self._fed = monotonic()
            self._send("WATCHDOG=1")

    def announce(self, event: Event) -> None:
        """Tell systemd of a new state, and that the service is ready."""
        if event.kind == "state":
            self._send(f"READY=1\nSTATUS={event.state}")

    def _send(self, message: str) -> None:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
