"""Timing one back end: stage by stage, and end to end."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from time import monotonic, perf_counter, sleep

import cv2
import numpy as np

from edgegastro.backends.base import Backend
from edgegastro.errors import InputError
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.preprocessing import model_input
from edgegastro.imaging.synthetic import render_tissue
from edgegastro.models.lesions import read_lesions
from edgegastro.models.patches import patch_input
from edgegastro.pipeline.results import State, StreamResult
from edgegastro.pipeline.signal_monitor import SignalMonitor
from edgegastro.pipeline.stream import Stream
from edgegastro.screen.finder import ViewFinder, thumbnail_of
from edgegastro.sinks.overlay import draw_key, draw_overlay, line_width
from edgegastro.workflows.bench.frames import Footage
from edgegastro.workflows.bench.results import END_TO_END, SAMPLES_NEEDED, SizeResult, Times

WARM_UP = 5
LONGEST_TIMING = 60  # seconds, for a model so slow that a p99 would take longer


@dataclass(frozen=True)
class Duration:
    """How long a timing lasts: for `seconds` or, without them, until `percentile` can be given."""

    seconds: float | None
    percentile: str = "p99"

    def is_over(self, samples: int, elapsed: float) -> bool:
        """Tell whether to stop, after that many measurements in that many seconds."""
        if self.seconds is None and samples >= SAMPLES_NEEDED[self.percentile]:
            return True
        return elapsed > (self.seconds or LONGEST_TIMING) and samples >= SAMPLES_NEEDED["p50"]


class Stopwatch:
    """Collects durations by stage: `with stopwatch(stage):` times its block."""

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        """Time a block as one run of `stage`."""
        start = perf_counter()
        yield
        self.seconds[stage].append(perf_counter() - start)


TimedStep = Callable[[int, Stopwatch], object]


def _time_flat_out_and_paced(
    steps: dict[TimedStep, Duration], rate: float
) -> dict[str, dict[str, Times]]:
    """Time each step at both paces, because a processor that rests between frames slows down."""
    times = {}
    for pace, period in (("flat out", 0), ("paced", 1 / rate)):
        stopwatch = Stopwatch()
        for step, duration in steps.items():
            start = monotonic()
            for index in count():
                step(index, stopwatch if index >= WARM_UP else Stopwatch())
                next_due = start + (index + 1) * period
                sleep(max(0, next_due - monotonic()))
                if duration.is_over(index + 1 - WARM_UP, monotonic() - start):
                    break
        times[pace] = {stage: Times.of(values) for stage, values in stopwatch.seconds.items()}
    return times


def time_patches(backend: Backend, seconds: float | None, rate: float) -> SizeResult:
    """Time a classifier on one generated patch, at each pace."""
    patch = render_tissue((224, 224), 0.3)

    def classify(index: int, stopwatch: Stopwatch) -> None:
        with stopwatch(END_TO_END):
            with stopwatch("preparing"):
                picture = patch_input(patch, backend.bundle.manifest)
            with stopwatch("network"):
                backend.infer(picture)

    return SizeResult("patch", _time_flat_out_and_paced({classify: Duration(seconds)}, rate))


def time_video(backend: Backend, footage: Footage, seconds: float | None) -> SizeResult:
    """Time each stage and the whole of `Stream.push`, on frames in memory.

    Raises:
        InputError: The model does not look at these frames, so that their times would flatter it.
    """
    frames, rate = footage.frames, footage.rate
    with Stream(backend.bundle, backend, confirm=0, view=footage.view) as stream:

        def push(index: int, stopwatch: Stopwatch) -> None:
            frame = frames[index % len(frames)]
            with stopwatch(END_TO_END):
                result = stream.push(frame, next(clock) / rate)
                draw_overlay(frame, result)
            if not result.state.is_looking:
                raise InputError(
                    f"the source's first frames are {result.state.value}, so the model would not "
                    "run on them; give it a picture with detail"
                )

        clock = count()
        stages = partial(_time_stages, backend, ViewFinder(), SignalMonitor(), frames, rate)
        times = _time_flat_out_and_paced(
            {stages: Duration(seconds, "p95"), push: Duration(seconds)}, rate
        )
        changed = sum(changed_outside_overlay(frame, stream.push(frame)) for frame in frames[:4])
    return SizeResult(footage.name, times, changed_outside_overlay=changed)


def _time_stages(
    backend: Backend,
    finder: ViewFinder,
    monitor: SignalMonitor,
    frames: list[Frame],
    rate: float,
    index: int,
    stopwatch: Stopwatch,
) -> None:
    frame, model = frames[index % len(frames)], backend.bundle.manifest
    with stopwatch("view and state"):
        thumbnail = thumbnail_of(frame)
        view = finder.find(frame, index / rate, thumbnail) or FieldOfView.whole(frame.size)
        monitor.examine(frame, index / rate, thumbnail, view)
    if backend.device == "CPU":
        with stopwatch("preparing"):
            picture = model_input(frame, view, model.input_size, model.is_letterboxed)
        with stopwatch("network"):
            logits = backend.infer(picture)
    else:
        with stopwatch("upload to download"):  # one CUDA graph
            logits = backend.infer_frame(frame, view)
    with stopwatch("outlines"):
        lesions = read_lesions(logits, view.box, model)
    with stopwatch("overlay"):
        draw_overlay(
            frame, StreamResult(lesions, *frame.size, view, 0, 0, State.ACTIVE, model.name)
        )


def changed_outside_overlay(frame: Frame, result: StreamResult) -> int:
    """Count the pixels that drawing changes away from the overlay.

    The overlay is widened by a line's width each way, because subsampled planes draw coarsely.
    """
    side = 2 * line_width(frame.size) + 3
    overlay = cv2.dilate(draw_key(result)[..., 3], np.ones((side, side), np.uint8))
    drawn, changed = draw_overlay(frame, result), np.zeros(overlay.shape, bool)
    for before, after, layout in zip(frame.planes, drawn.planes, frame.layout, strict=True):
        differs = np.atleast_3d(before != after).any(axis=2)
        spread = differs.repeat(layout.y_step, axis=0).repeat(layout.x_step, axis=1)
        changed |= spread[: frame.height, : frame.width]
    return int((changed & (overlay == 0)).sum())
