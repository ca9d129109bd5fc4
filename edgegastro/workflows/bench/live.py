"""Timing a live stream: its delays, and their drift over a long run."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from time import monotonic, perf_counter

from edgegastro.backends.base import Backend
from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.results import StopStream, StreamResult
from edgegastro.pipeline.step import Stage, Step
from edgegastro.pipeline.stream import Stream
from edgegastro.workflows.bench.frames import Footage
from edgegastro.workflows.bench.results import (
    ANALYSIS,
    MARKER_DELAY,
    VIDEO_DELAY,
    Interval,
    SizeResult,
    Times,
)
from edgegastro.workflows.bench.sensors import read_sensors
from edgegastro.workflows.bench.timing import LONGEST_TIMING, WARM_UP, Duration

MAX_INTERVALS, SHORTEST_INTERVAL = 30, 20  # seconds; at 60 Hz that is enough for a p99
PATIENCE = 10  # further seconds to wait for marks, which a model that is too slow never gives


class DelayRecorder:
    """A sink that measures live delays.

    A frame's video delay ends when it reaches the sink. Its marker delay ends when the first frame
    that carries its result does.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self._arrivals: dict[float | None, float] = {}

    def __call__(self, result: StreamResult, frame: Frame) -> None:
        """Note the delays of a frame that has just reached the sink."""
        now = monotonic()
        if result.frame >= WARM_UP and frame.arrived:
            self._arrivals[result.time] = frame.arrived
            self.seconds[VIDEO_DELAY].append(now - frame.arrived)
            if arrived := self._arrivals.pop(result.analysed, None):
                self.seconds[MARKER_DELAY].append(now - arrived)

    def timed(self, stage: Stage) -> Stage:
        """Wrap a pipeline's stage, so that its times are noted as the analysis."""

        def timed_stage(step: Step) -> Step:
            start = perf_counter()
            done = stage(step)
            self.seconds[ANALYSIS].append(perf_counter() - start)
            return done

        return timed_stage

    def count(self, name: str) -> int:
        """Count the measurements of one delay."""
        return len(self.seconds.get(name, ()))

    def times(self) -> dict[str, Times]:
        """Summarise what was noted, and start afresh. A delay that never ended is left out."""
        noted, self.seconds, self._arrivals = self.seconds, defaultdict(list), {}
        return {name: Times.of(values) for name, values in list(noted.items())}


def time_live(
    backend: Backend, footage: Footage, case: SizeResult, seconds: float | None
) -> SizeResult:
    """Play the footage as a camera would, and return `case` with the delays and drops added."""
    delays, duration = DelayRecorder(), Duration(seconds and 2 * seconds)
    longest = duration.seconds + PATIENCE if duration.seconds else LONGEST_TIMING

    def measure(result: StreamResult, frame: Frame) -> None:
        delays(result, frame)
        if duration.is_over(delays.count(MARKER_DELAY), result.time) or result.time > longest:
            raise StopStream

    with _live_stream(backend, footage) as stream:
        summary = stream.run(footage.play(), [measure])
    return replace(
        case,
        times=case.times | {"live": delays.times()},
        live_frames=summary.frames + summary.skipped_frames,
        dropped_frames=summary.skipped_frames + sum(summary.sink_drops.values()),
        unanalysed_frames=summary.unanalysed_frames,
    )


def soak(backend: Backend, footage: Footage, seconds: float) -> list[Interval]:
    """Stream live for a long time, and give the delays and sensor readings of each stretch."""
    count = max(2, min(MAX_INTERVALS, int(seconds / SHORTEST_INTERVAL)))
    delays, source = DelayRecorder(), footage.play()
    stretches: list[tuple[Interval, Future[dict[str, float]]]] = []
    received = 0

    def measure(result: StreamResult, frame: Frame) -> None:
        nonlocal received
        delays(result, frame)
        received += 1
        if result.time >= seconds * (len(stretches) + 1) / count:
            missing = result.frame + 1 - received + source.skipped
            dropped = missing - sum(interval.dropped_frames for interval, _ in stretches)
            interval = Interval(round(result.time, 1), delays.times(), dropped, {})
            stretches.append((interval, reader.submit(read_sensors)))  # its tools are slow
            if len(stretches) == count:
                raise StopStream

    with ThreadPoolExecutor(1) as reader, _live_stream(backend, footage) as stream:
        stream.pipeline.stages[0] = delays.timed(stream.pipeline.stages[0])
        stream.run(source, [measure])
    return [replace(interval, readings=readings.result()) for interval, readings in stretches]


def _live_stream(backend: Backend, footage: Footage) -> Stream:
    return Stream(backend.bundle, backend, confirm=0, live=True, view=footage.view)
