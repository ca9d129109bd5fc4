"""Limits on a bench's figures, and whether the figures keep to them."""

import math
from collections.abc import Iterator, Mapping, Sequence

from edgegastro.errors import InputError
from edgegastro.workflows.bench.results import (
    ANALYSIS,
    END_TO_END,
    MARKER_DELAY,
    SAMPLES_NEEDED,
    VIDEO_DELAY,
    Interval,
    Runner,
    SizeResult,
    Verdict,
)

DROPPED, DRIFT = "dropped", "drift"
TIMED_FIGURES = {
    f"{stage.replace(' ', '-')}.{statistic}": (pace, stage, statistic)
    for pace, stage in (("paced", END_TO_END), ("live", VIDEO_DELAY), ("live", MARKER_DELAY))
    for statistic in (*SAMPLES_NEEDED, "max")
}


def check_limits(limits: Mapping[str, float], *, soaks: bool) -> None:
    """Raise `InputError` for a limit that names no figure, or that nothing could keep to."""
    for figure, limit in limits.items():
        if figure not in (*TIMED_FIGURES, DROPPED, DRIFT):
            raise InputError(
                f"unknown limit {figure!r}; choose {DROPPED}, {DRIFT}, or one of end-to-end, "
                "video-delay and marker-delay with .p50, .p95, .p99 or .max"
            )
        if not 0 <= limit < math.inf:
            raise InputError(f"the limit on {figure} must be a number from 0 up; got {limit}")
    if DRIFT in limits and not soaks:
        raise InputError(f"a limit on {DRIFT} needs `soak`")


def judge(runners: Sequence[Runner], limits: Mapping[str, float]) -> list[Verdict]:
    """Hold every back end and size to every limit. A figure that was not measured fails."""
    return [
        Verdict(subject, figure, limit, value, value is not None and value <= limit)
        for runner in runners
        for figure, limit in limits.items()
        for subject, value in _values(runner, figure)
    ]


def drift_percent(soak: Sequence[Interval]) -> float | None:
    """Say how much the analysis slowed down: its worst stretch's median against the first's."""
    stretches = [interval.times.get(ANALYSIS) for interval in soak]
    medians = [times.p50 for times in stretches if times and times.p50]
    if not medians or len(medians) < len(soak):
        return None
    return round(100 * (max(medians) / medians[0] - 1), 1)


def _values(runner: Runner, figure: str) -> Iterator[tuple[str, float | None]]:
    if figure == DRIFT or runner.error:
        yield runner.name, drift_percent(runner.soak)
    else:
        yield from ((f"{runner.name}, {case.size}", _value(case, figure)) for case in runner.cases)


def _value(case: SizeResult, figure: str) -> float | None:
    if figure == DROPPED:
        return round(100 * case.dropped_share, 3) if case.live_frames else None
    pace, stage, statistic = TIMED_FIGURES[figure]
    times = case.times.get(pace, {}).get(stage)
    return getattr(times, statistic) if times else None
