from typing import Any

import click

import edgegastro
from edgegastro.cli import service, shared, streaming


@click.command()
@streaming.output_option
@streaming.results_option
@streaming.display_option
@shared.overwrite_option
def demo(**options: Any) -> None:
    """Run the stream on a generated, synthetic clip."""
    click.echo("The clip is synthetic; the marks are the model's own.", err=True)
    with service.stop_on_signal() as prepare, shared.progress_bar("Frames") as progress:
        summary = edgegastro.demo(prepare=prepare, progress=progress, **options)
    streaming.finish(summary)
    if options["output"]:
        click.echo(f"Saved:    {options['output']}")
