from pathlib import Path

import click

import edgegastro
from edgegastro.cli import shared
from edgegastro.engines.candidates import Candidate
from edgegastro.errors import BackendError
from edgegastro.evaluation.scores import Scores


@click.command()
@click.argument("bundle")
@click.option("--target", metavar="smNN", help="Build for an RTX card elsewhere; needs no GPU.")
@shared.validate_option("Score the engines on real images, as INT8 needs.")
def build(bundle: str, target: str | None, validate: tuple[Path, ...]) -> None:
    """Build TensorRT engines from a bundle or a bundled model, check them, and choose one."""
    with shared.progress_bar("Building") as progress:
        report = edgegastro.build_engines(
            bundle, target=target, validate=validate, progress=progress
        )
    rows = [["CPU", "-", *_figures(report.baseline), "baseline"]] if report.baseline else []
    rows += [
        [one.precision, shared.cell(one.milliseconds, ".2f"), *_figures(one.scores), _verdict(one)]
        for one in report.candidates
    ]
    click.echo(f"Engines for {report.target}")
    shared.print_table(["Engine", "ms", "Dice", "Lesion-free marked", "Result"], rows)
    for candidate in report.candidates:
        if candidate.engine:
            click.echo(candidate.engine)
    if not target and not report.chosen:
        raise BackendError("no engine passed on this GPU; --backend onnxruntime runs on the CPU")


def _figures(scores: Scores | None) -> list[str]:
    if scores is None:
        return ["-", "-"]
    return [shared.cell(scores.dice, ".4f"), shared.cell(scores.lesion_free_marked, ".1%")]


def _verdict(candidate: Candidate) -> str:
    if candidate.failure:
        return f"failed: {candidate.failure}"
    return "chosen" if candidate.chosen else candidate.note or "passed"
