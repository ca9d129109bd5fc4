"""The `demo` command."""

from typing import Any

import click

import edgegastro
from edgegastro.cli import shared, stream_options, supervision, threshold_options


@click.command()
@stream_options.output_option
@click.option(
    "--clean-output",
    type=shared.NAME,
    metavar="VIDEO",
    help="Save it without marks, as an input for the other commands.",
)
@stream_options.results_option
@stream_options.display_option
@threshold_options.sensitivity_option
@threshold_options.threshold_option
@shared.overwrite_option
def demo(**options: Any) -> None:
    """Run the stream on a generated, synthetic clip."""
    click.echo("The clip is synthetic; the marks are the model's own.", err=True)
    outputs: list[edgegastro.Sink] = []
    with supervision.stop_on_signal() as stoppable, shared.progress_bar("Frames") as progress:

        def prepare(running: edgegastro.Stream) -> None:
            outputs.extend(running.sinks)
            stoppable(running)

        summary = edgegastro.demo(prepare=prepare, progress=progress, **options)
    stream_options.finish(summary, outputs)
