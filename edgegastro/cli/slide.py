"""The `slide` command."""

from pathlib import Path
from typing import Any

import click

import edgegastro
from edgegastro.cli import shared
from edgegastro.models.bundle import open_bundle
from edgegastro.workflows.slide import MIN_TISSUE, patch_microns


@click.command()
@click.argument("slides", nargs=-1, required=True, type=shared.PATH, metavar="SLIDE...")
@click.option("--model", help="colorectal-tissue, a bundle or a training run.")
@click.option(
    "--out",
    required=True,
    type=shared.OutputFolder(),
    metavar="DIR",
    help="Gets <stem>.csv and more.",
)
@click.option("--mpp", type=float, help="µm a pixel, in place of what the slides state.")
@click.option("--min-tissue", default=MIN_TISSUE, help="The least share of tissue in a patch.")
@click.option(
    "--annotations",
    type=shared.PATH,
    metavar="DIR",
    help="Has <stem>.geojson from QuPath. Patches of its regions are saved, and not classified.",
)
@click.option("--microns", type=float, help="Their width.  [default: the model's, or 112]")
@shared.backend_option
@shared.scheduler_option
@shared.overwrite_option
def slide(
    slides: tuple[Path, ...],
    model: str | None,
    out: Path,
    annotations: Path | None,
    microns: float | None,
    backend: str,
    **options: Any,
) -> None:
    """Map the tissue classes of whole slides. The same command resumes an interrupted cohort."""
    with shared.progress_bar("Slides" if len(slides) > 1 else "Working") as progress:
        if annotations:
            if microns is not None:
                options["microns"] = microns
            elif model:
                options["microns"] = patch_microns(open_bundle(model, "classification"))
            cohort = edgegastro.save_patches(slides, annotations, out, progress=progress, **options)
        elif model and microns is None:
            cohort = edgegastro.classify_slides(
                slides, out, model=model, backend=backend, progress=progress, **options
            )
        else:
            raise click.UsageError(
                "Give --model; only --annotations goes without, or with --microns."
            )
    shared.finish_cohort(cohort, out, _describe)


def _describe(summary: dict[str, Any]) -> str:
    ranked = sorted(summary["classes"].items(), key=lambda entry: -entry[1])
    shares = [f"{count / summary['patches']:.0%} {name}" for name, count in ranked if count]
    return ", ".join([f"{summary['patches']} patches of tissue", *shares])
