"""The `train` command."""

import logging
import re
import warnings
from pathlib import Path
from typing import Any

import click

from edgegastro.cli import shared
from edgegastro.cli.class_options import class_map_option


@click.command()
@click.argument("recipe")
@click.option(
    "--data",
    required=True,
    multiple=True,
    type=shared.PATH,
    metavar="DIR",
    help="Annotated images or class folders, perhaps in train/ and val/. May be repeated.",
)
@shared.lesion_free_option
@click.option(
    "--photos",
    multiple=True,
    type=shared.PATH,
    metavar="DIR",
    help="Pictures that are not tissue, for a screen model or a classifier with a frozen encoder.",
)
@click.option(
    "--out", required=True, type=shared.OutputFolder(), metavar="RUN", help="The run's folder."
)
@click.option(
    "--classes",
    type=click.Choice(["merged", "exclusive", "overlapping"]),
    help="Whether a segmenter tells the data's classes apart, in place of the recipe's choice.",
)
@class_map_option
@shared.split_option("Test images are not read.")
@click.option(
    "--init",
    metavar="MODEL",
    help="Start from a bundled model such as polyp, a bundle, a run, or a run's last.ckpt.",
)
@click.option(
    "--teacher",
    multiple=True,
    type=shared.PATH,
    metavar="MODEL",
    help="Also learn from this segmenter. May be repeated.",
)
@click.option("--fold", metavar="I/K", help="Hold out the Ith of K folds as the test part.")
@click.option("--mpp", type=float, help="µm a pixel of histology patches; `slide` needs it.")
@click.option("--devices", default=1, help="GPUs, or CPU processes, on each machine.")
@click.option("--nodes", default=1, help="Machines.")
@click.option("--epochs", type=int, help="In place of the recipe's.")
@click.option("--seed", type=int, help="In place of the recipe's.")
def train(recipe: str, data: tuple[Path, ...], out: Path, fold: str | None, **options: Any) -> None:
    """Train a model. The same command resumes an interrupted run.

    RECIPE is a built-in name (lite, dual-branch, histology, screen, screen-writing) or a TOML file.
    """
    if fold is not None:
        if not (numbers := re.fullmatch(r"(\d+)/(\d+)", fold)):
            raise click.UsageError("--fold is like 2/5, for the second of five.")
        options["fold"] = int(numbers[1]), int(numbers[2])
    from edgegastro import training

    for library in ("lightning", "lightning.pytorch", "lightning.fabric", "timm"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning|timm")
    with shared.progress_bar("Steps") as progress:
        run = training.train(recipe, data, out, progress=progress, report=_print_epoch, **options)
    if run:
        click.echo(f"Saved in {out}: {_describe(run.manifest.provenance['validation'])}")


def _print_epoch(row: dict[str, Any]) -> None:
    print(_describe(row), flush=True)


def _describe(row: dict[str, Any]) -> str:
    known = {key: value for key, value in row.items() if value is not None}
    figures = map(
        " ".join, zip(shared.figure_titles(known), shared.figure_cells(known), strict=True)
    )
    validation = f"; validation: {', '.join(figures)}" if "merit" in row else ""
    return f"epoch {row['epoch']}, loss {row['loss']:.4f}{validation}"
