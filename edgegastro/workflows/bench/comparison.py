"""Whether one bench is worse than an earlier one."""

from collections.abc import Iterator
from pathlib import Path

from edgegastro.base.aliases import PathLike
from edgegastro.errors import InputError
from edgegastro.workflows.bench.results import (
    END_TO_END,
    MARKER_DELAY,
    SAMPLES_NEEDED,
    VIDEO_DELAY,
    Bench,
    read_bench,
)

TOLERANCE = 0.2
NOISE_MS, NOISE_DROPS = 0.1, 0.01


def compare_benches(old: PathLike, new: PathLike, tolerance: float = TOLERANCE) -> list[str]:
    """List the ways in which one bench is worse than an earlier one.

    It compares p50 and p95 of the end-to-end times and the live delays, the share of dropped
    frames, and the pixels changed outside the overlay. A missing time counts as a regression.

    Args:
        old: The earlier JSON file from `bench`.
        new: The later one.
        tolerance: The share by which a time may grow.

    Returns:
        One line for each regression, and so an empty list if there is none.

    Raises:
        InputError: A file is unreadable, the two differ in rate or pixel format, the old one
            holds no figures, or the tolerance is negative.

    Example:
        >>> compare_benches("before.json", "after.json")
        []
    """
    before, after = read_bench(Path(old).expanduser()), read_bench(Path(new).expanduser())
    if (before.rate, before.pixel_format) != (after.rate, after.pixel_format):
        raise InputError(f"{old} and {new} differ in rate or format; measure both alike")
    if not (before.all_times() and tolerance >= 0):
        raise InputError(f"{old} must hold figures, and the tolerance must be 0 or more")
    return [*_time_regressions(before, after, tolerance), *_count_regressions(before, after)]


def _time_regressions(before: Bench, after: Bench, tolerance: float) -> Iterator[str]:
    new_times = after.all_times()
    for key, old_times in before.all_times().items():
        label, stage = ", ".join(key), key[-1]
        if stage not in (END_TO_END, VIDEO_DELAY, MARKER_DELAY):
            continue
        if key not in new_times:
            yield f"{label}: no longer measured"
            continue
        for percentile in ("p50", "p95"):
            old_ms, new_ms = getattr(old_times, percentile), getattr(new_times[key], percentile)
            if old_ms is None or new_ms is None:
                if old_times.count >= SAMPLES_NEEDED[percentile]:
                    yield f"{label}: too few measurements for {percentile}"
            elif new_ms > old_ms * (1 + tolerance) + NOISE_MS:
                yield f"{label}: {percentile} went from {old_ms:.2f} to {new_ms:.2f} ms"


def _count_regressions(before: Bench, after: Bench) -> Iterator[str]:
    old_cases = {
        (runner.name, case.size): case for runner in before.runners for case in runner.cases
    }
    for runner in after.runners:
        for case in runner.cases:
            label = f"{runner.name}, {case.size}"
            if case.changed_outside_overlay:
                yield f"{label}: pixels changed outside the overlay"
            old_case = old_cases.get((runner.name, case.size))
            if old_case and case.dropped_share > old_case.dropped_share + NOISE_DROPS:
                yield f"{label}: {case.dropped_share:.1%} of frames dropped"
