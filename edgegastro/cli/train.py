import logging
import warnings
from pathlib import Path
from typing import Any

import click

from edgegastro.cli import shared


@click.command()
@click.argument("recipe")
@click.option(
    "--data",
    required=True,
    multiple=True,
    type=shared.PATH,
    metavar="DIR",
    help="Has images/ and masks/, Labelme files, or train/ and val/. May be repeated.",
)
@shared.lesion_free_option
@click.option("--out", required=True, type=shared.PATH, metavar="RUN", help="The run's folder.")
@shared.split_option("Test images are not read.")
@click.option(
    "--init",
    type=shared.PATH,
    metavar="RUN",
    help="Start from a run's best weights, or from its last.ckpt.",
)
@click.option("--devices", default=1, help="GPUs, or CPU processes, on each machine.")
@click.option("--nodes", default=1, help="Machines.")
@click.option("--epochs", type=int, help="In place of the recipe's.")
@click.option("--seed", type=int, help="In place of the recipe's.")
def train(recipe: str, data: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Train a model. The same command resumes an interrupted run.

    RECIPE is a built-in name (lite, dual-branch) or a TOML file.
    """
    from edgegastro import training

    for library in ("lightning", "lightning.pytorch", "lightning.fabric", "timm"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    with shared.progress_bar("Steps") as progress:
        run = training.train(recipe, data, out, progress=progress, report=_print_epoch, **options)
    if run:
        click.echo(f"Saved in {out}: {_describe(run.manifest.provenance['validation'])}")


def _print_epoch(row: dict[str, Any]) -> None:
    print(_describe(row), flush=True)


def _describe(row: dict[str, Any]) -> str:
    text = f"epoch {row['epoch']}, loss {row['loss']:.4f}"
    if row.get("dice") is not None:
        text += f", validation Dice {row['dice']:.4f}"
    if row.get("lesion_free_marked") is not None:
        text += f", lesion-free images marked {row['lesion_free_marked']:.1%}"
    return text
