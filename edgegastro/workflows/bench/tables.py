"""A bench's figures as rows of text, for the terminal and the page."""

from collections.abc import Sequence

from edgegastro.workflows.bench.limits import DRIFT, DROPPED, drift_percent
from edgegastro.workflows.bench.results import (
    ANALYSIS,
    MARKER_DELAY,
    SAMPLES_NEEDED,
    VIDEO_DELAY,
    Bench,
    Interval,
    Runner,
    SizeResult,
    Times,
    Verdict,
)

PERCENTILES = ("p50", "p95", "p99", "max")
TOO_FEW = "A dash stands for a percentile with too few measurements: " + ", ".join(
    f"{name} needs {needed:,}" for name, needed in SAMPLES_NEEDED.items()
)
Table = tuple[list[str], list[list[str]]]


def bench_facts(bench: Bench) -> list[tuple[str, str]]:
    """List when and how a bench was made, of what and on what, as pairs of a name and a text."""
    frames = f"{bench.source or 'generated'}, {bench.pixel_format} at {bench.rate:g} Hz"
    return [
        ("Model", f"{bench.model}, SHA-256 {bench.model_sha256}"),
        ("Started", str(bench.started)),
        ("Command", str(bench.command)),
        ("Frames", frames),
        *bench.machine.items(),
    ]


def verdict_table(verdicts: Sequence[Verdict]) -> Table:
    """Return a header and a row for each figure that has a limit."""
    rows = []
    for verdict in verdicts:
        unit = "%" if verdict.figure in (DROPPED, DRIFT) else " ms"
        value = "not measured" if verdict.value is None else f"{verdict.value:g}{unit}"
        outcome = "pass" if verdict.passed else "FAIL"
        rows.append([verdict.subject, verdict.figure, f"{verdict.limit:g}{unit}", value, outcome])
    return ["Of", "Figure", "Limit", "Measured", "Verdict"], rows


def soak_series(soak: Sequence[Interval]) -> dict[str, list[float | None]]:
    """Follow each figure of a soak test from stretch to stretch."""
    series = {
        f"{stage.capitalize()} {statistic}, ms": [
            getattr(interval.times.get(stage), statistic, None) for interval in soak
        ]
        for stage, statistic in ((ANALYSIS, "p50"), (VIDEO_DELAY, "max"), (MARKER_DELAY, "max"))
    }
    series["Dropped"] = [interval.dropped_frames for interval in soak]
    sensors = dict.fromkeys(name for interval in soak for name in interval.readings)
    return series | {name: [interval.readings.get(name) for interval in soak] for name in sensors}


def soak_table(soak: Sequence[Interval]) -> Table:
    """Return a header and a row for each stretch of a soak test."""
    columns = {"Seconds": [interval.end for interval in soak], **soak_series(soak)}
    rows = zip(*columns.values(), strict=True)
    return list(columns), [["-" if cell is None else f"{cell:g}" for cell in row] for row in rows]


def runner_facts(runner: Runner) -> list[tuple[str, str]]:
    """List a back end's device, start-up, memory and checks, as pairs of a name and a text."""
    if not (runner.deviation and runner.tolerance):
        return [("Failed", str(runner.error))]
    own, allowed = runner.deviation, runner.tolerance
    facts = [
        ("Device", runner.device),
        ("Start-up", f"{runner.start_up_seconds:.2f} s from a new process to a checked model"),
        ("Peak memory", f"{runner.peak_memory_mb} MB, the generated frames included"),
        ("GPU memory", runner.gpu_memory_mb and f"{runner.gpu_memory_mb} MB"),
        (
            "Reference",
            f"probabilities within {own.max_probability:.4f} (limit {allowed.max_probability}), "
            f"logits within {own.relative_logit:.2%} (limit {allowed.relative_logit:.1%})",
        ),
        ("trtexec", runner.trtexec_ms and f"{runner.trtexec_ms:.2f} ms for the same ONNX file"),
    ]
    if (drift := drift_percent(runner.soak)) is not None:
        facts.append(("Drift", f"the slowest stretch's analysis took {drift}% over the first's"))
    return [(name, str(value)) for name, value in facts if value]


def stage_table(case: SizeResult) -> Table:
    """Return a header and a row for each stage. The live delays stand in the paced columns."""
    header = [f"{case.size}, ms", "Flat out: n", *PERCENTILES, "Paced: n", *PERCENTILES]
    paced = case.times["paced"] | case.times.get("live", {})
    rows = [
        [stage, *_cells(case.times["flat out"].get(stage)), *_cells(times)]
        for stage, times in paced.items()
    ]
    return header, rows


def case_counts(case: SizeResult) -> str:
    """Say how many frames were dropped or unanalysed. A classifier's case has no such line."""
    if not case.live_frames:
        return ""
    return (
        f"Live: {case.dropped_frames} of {case.live_frames} frames dropped, and "
        f"{case.unanalysed_frames} more shown unanalysed. "
        f"Pixels changed outside the overlay: {case.changed_outside_overlay}."
    )


def _cells(times: Times | None) -> list[str]:
    if times is None:
        return [""] * (1 + len(PERCENTILES))
    figures = [getattr(times, name) for name in PERCENTILES]
    return [str(times.count), *("-" if figure is None else f"{figure:.2f}" for figure in figures)]
