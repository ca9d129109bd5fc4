"""A bench as one page with plots."""

from edgegastro.benchmarking.results import END_TO_END, MARKER_DELAY, VIDEO_DELAY, Bench, Times
from edgegastro.benchmarking.tables import case_counts, runner_facts, stage_table
from edgegastro.pages import Html, page, table, tag

SHADES = {"max": "#dbe8f6", "p99": "#a5c7ea", "p95": "#6ea8de", "p50": "#2a6fb4"}
LEFT, SPAN, ROW = 190, 700, 24
PLOTS = {
    "End to end, paced": ("paced", END_TO_END),
    "Video delay": ("live", VIDEO_DELAY),
    "Marker delay": ("live", MARKER_DELAY),
}


def bench_page(bench: Bench) -> bytes:
    setting = f"Generated {bench.pixel_format} frames, paced at {bench.rate:g} Hz. {bench.left_out}"
    key = (
        Html(tag("i", style=f"background: {shade}") + f"{name} &nbsp; ")
        for name, shade in reversed(SHADES.items())
    )
    parts = [table([], bench.machine.items()), tag("p", setting), tag("p", *key)]
    for title, wanted in PLOTS.items():
        bars = {
            f"{at[0]}, {at[1]}": one for at, one in bench.all_times().items() if at[2:] == wanted
        }
        parts += [tag("h2", title), _plot(bars, 1000 / bench.rate)] if bars else []
    for runner in bench.runners:
        parts += [tag("h2", runner.name), table([], runner_facts(runner))]
        for case in runner.cases:
            parts += [
                tag("br"),
                table(*stage_table(case)),
                tag("p", case_counts(case), class_="quiet"),
            ]
    return page(f"Latency of {bench.model}", *parts)


def _plot(bars: dict[str, Times], period: float) -> Html:
    scale, parts = SPAN / max(period, *(times.max for times in bars.values())), []
    for row, (name, times) in enumerate(bars.items()):
        parts.append(tag("text", name, x=0, y=row * ROW + 14))
        for figure, shade in SHADES.items():
            width = f"{scale * getattr(times, figure):.1f}"
            parts.append(tag("rect", x=LEFT, y=row * ROW, width=width, height=ROW - 5, fill=shade))
        parts.append(tag("text", f"p99 {times.p99:.2f} ms", x=LEFT + SPAN + 12, y=row * ROW + 14))
    x, bottom = f"{LEFT + scale * period:.1f}", len(bars) * ROW
    parts.append(tag("line", x1=x, x2=x, y1=0, y2=bottom, stroke="#dc4437", stroke_dasharray=4))
    parts.append(
        tag("text", f"one frame, {period:.1f} ms", x=x, y=bottom + 14, text_anchor="middle")
    )
    return tag("svg", *parts, viewBox=f"0 0 1000 {bottom + 20}")
