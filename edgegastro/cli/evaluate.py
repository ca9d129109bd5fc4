from pathlib import Path
from typing import Any

import click

import edgegastro
from edgegastro.cli import shared

TITLES = {"iou": "IoU", "f1": "F1"}


@click.command()
@click.argument("dataset", type=shared.PATH)
@shared.model_option
@shared.backend_option
@shared.lesion_free_option
@shared.split_option("Only its test images are scored.")
@click.option("--json", "json_file", type=shared.PATH, metavar="FILE", help="Save every score.")
@click.option("--sheet", type=shared.PATH, metavar="PNG", help="Draw the worst cases.")
@shared.overwrite_option
def evaluate(dataset: Path, **options: Any) -> None:
    """Score a model on a folder with images/ and masks/, or with Labelme files.

    On a folder of images alone, it counts those that get a mark.
    """
    with shared.progress_bar("Images") as progress:
        scores = edgegastro.evaluate(dataset, progress=progress, **options)
    if scores.pooled:
        click.echo(f"Images with a lesion: {scores.images - scores.lesion_free_images}")
        tables = scores.per_image_mean, scores.per_image_deviation, scores.pooled
        rows = [
            [TITLES.get(name, name.title()), *(f"{table[name]:.4f}" for table in tables)]
            for name in scores.pooled
        ]
        shared.print_table(["Metric", "Mean per image", "Deviation", "Pooled pixels"], rows)
        click.echo(f"Lesion recall: {shared.cell(scores.lesion_recall, '.1%')} of {scores.lesions}")
    if scores.lesion_free_images:
        kind = "Lesion-free images" if scores.pooled else "Images"
        click.echo(f"{kind} marked: {scores.lesion_free_marked:.1%} of {scores.lesion_free_images}")
