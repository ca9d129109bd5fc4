"""What `bench` measures, as it is stored in JSON. Times are in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgegastro.backends.precision import Precision
from edgegastro.base.json_files import from_json
from edgegastro.errors import InputError
from edgegastro.models.manifest import Tolerance

FORMAT, FORMAT_VERSION = "edgegastro-bench", 2
END_TO_END, VIDEO_DELAY, MARKER_DELAY = "end to end", "video delay", "marker delay"
ANALYSIS = "analysis"
# A percentile is given only with ten measurements above it.
SAMPLES_NEEDED = {"p50": 20, "p95": 200, "p99": 1000}
LEFT_OUT = (
    "Delays run from a frame's arrival in memory to its hand-off to a sink. They leave out the "
    "grabber, the monitor, and the time that a lesion must be in view before it is marked."
)


@dataclass(frozen=True)
class Times:
    """The number of measurements, and their percentiles and maximum in milliseconds.

    A percentile is None if there were fewer measurements than `SAMPLES_NEEDED` lists for it.
    """

    count: int
    p50: float | None
    p95: float | None
    p99: float | None
    max: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Times":
        """Summarise durations that are given in seconds."""
        *percentiles, longest = (1000 * np.percentile(seconds, [50, 95, 99, 100])).round(3).tolist()
        p50, p95, p99 = (
            value if len(seconds) >= needed else None
            for value, needed in zip(percentiles, SAMPLES_NEEDED.values(), strict=True)
        )
        return cls(len(seconds), p50, p95, p99, longest)


@dataclass(frozen=True)
class SizeResult:
    """The figures for one size of frame.

    Attributes:
        size: Such as "1080p", or "patch" for a classifier.
        times: Each stage's times under "flat out" and "paced", and the delays under "live".
        live_frames: How many frames the live source gave.
        dropped_frames: How many of those never reached the sink.
        unanalysed_frames: How many were shown without the model having seen them.
        changed_outside_overlay: How many pixels drawing changed away from the overlay.
    """

    size: str
    times: dict[str, dict[str, Times]]
    live_frames: int = 0
    dropped_frames: int = 0
    unanalysed_frames: int = 0
    changed_outside_overlay: int | None = None

    @property
    def dropped_share(self) -> float:
        """The share of the live frames that were dropped."""
        return self.dropped_frames / max(1, self.live_frames)


@dataclass(frozen=True)
class Interval:
    """One stretch of a soak test.

    Attributes:
        end: The seconds from the start of the test to the end of this stretch.
        times: The video delay, the marker delay, and the time of each frame's analysis.
        dropped_frames: How many frames never reached the sink.
        readings: Memory, temperatures, clocks and power, by names that end in their unit.
    """

    end: float
    times: dict[str, Times]
    dropped_frames: int
    readings: dict[str, float]


@dataclass(frozen=True)
class Verdict:
    """One figure against its limit.

    Attributes:
        subject: The back end and size that were measured.
        figure: The limit's name, such as "video-delay.p99".
        limit: The most that the figure may be.
        value: The figure, or None if it was not measured, which fails.
        passed: Whether the figure is within the limit.
    """

    subject: str
    figure: str
    limit: float
    value: float | None
    passed: bool


@dataclass(frozen=True)
class Runner:
    """The figures for one back end at one precision.

    Attributes:
        backend: The back end's name.
        precision: Its precision.
        error: Why it could not be measured. It then has no figures.
        device: "CPU", or the name of the GPU.
        start_up_seconds: The time from a new process to a checked model.
        peak_memory_mb: The process's greatest memory, with the generated frames.
        gpu_memory_mb: The process's GPU memory, where the driver tells it.
        deviation: How far its answers were from the bundle's references.
        tolerance: How far they may be.
        trtexec_ms: NVIDIA's own tool's time for the same ONNX file.
        cases: The figures for each size.
        soak: The stretches of the soak test, if there was one.
    """

    backend: str
    precision: Precision
    error: str | None = None
    device: str = ""
    start_up_seconds: float | None = None
    peak_memory_mb: int | None = None
    gpu_memory_mb: int | None = None
    deviation: Tolerance | None = None
    tolerance: Tolerance | None = None
    trtexec_ms: float | None = None
    cases: list[SizeResult] = field(default_factory=list)
    soak: list[Interval] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The back end and precision, such as "openvino bf16"."""
        return f"{self.backend} {self.precision}"


@dataclass(frozen=True, kw_only=True)
class Bench:
    """All that one run of `bench` measured.

    Attributes:
        format: Marks the file as a bench.
        format_version: The version of the file's layout.
        started: The date and time, in ISO 8601.
        command: The command line or the Python call.
        source: The user's clip or camera, or None for generated frames.
        model: The model's name.
        model_sha256: The hash of its bundle.
        rate: The frames a second of the paced and live timings.
        pixel_format: The format of the frames.
        left_out: What the delays do not include.
        machine: Facts about the machine, by name.
        runners: The figures for each back end and precision.
        verdicts: Each limit that was given, for each back end and size.
    """

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    started: str | None = None
    command: str | None = None
    source: str | None = None
    model: str
    model_sha256: str
    rate: float
    pixel_format: str
    left_out: str = LEFT_OUT
    machine: dict[str, str]
    runners: list[Runner]
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether every back end was measured, and kept to every limit."""
        measured = not any(runner.error for runner in self.runners)
        return measured and all(verdict.passed for verdict in self.verdicts)

    def all_times(self) -> dict[tuple[str, str, str, str], Times]:
        """Return every timing, keyed by its runner's name, size, pace and stage."""
        return {
            (runner.name, case.size, pace, stage): times
            for runner in self.runners
            for case in runner.cases
            for pace, stages in case.times.items()
            for stage, times in stages.items()
        }


def read_bench(path: Path) -> Bench:
    """Read a bench's JSON file. Raises `InputError` if it is unreadable or of a newer format."""
    try:
        stored = from_json(path.read_text(encoding="utf-8-sig"), Bench)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a readable file of bench results: {error}") from error
    if stored.format_version > FORMAT_VERSION:
        raise InputError(f"{path} is of a newer format; upgrade edgegastro")
    return stored
