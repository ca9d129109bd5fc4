from typing import Any

import click
import cv2

import edgegastro
from edgegastro.cli import shared, streaming
from edgegastro.live.tracker import CONFIRM, HOLD
from edgegastro.video.source import DEFAULT_RATE

SECONDS = click.FloatRange(min=0)


@click.command()
@click.argument("source")
@shared.model_option
@shared.backend_option
@streaming.output_option
@streaming.results_option
@streaming.display_option
@click.option("--max-frames", type=click.IntRange(min=1), metavar="N", help="Stop after N frames.")
@click.option("--realtime", is_flag=True, help="Play a file as a live source.")
@click.option("--keep-border", is_flag=True, help="Save the whole screen, patient details too.")
@click.option("--confirm", type=SECONDS, default=CONFIRM, help="Seconds before a mark appears.")
@click.option("--hold", type=SECONDS, default=HOLD, help="Seconds that a mark outlasts its lesion.")
@click.option(
    "--folder-rate", default=DEFAULT_RATE, help="Frames a second, for a folder of frames."
)
@shared.overwrite_option
def stream(source: str, realtime: bool, folder_rate: float, **options: Any) -> None:
    """Outline lesions in a camera, file, URL or folder of frames."""
    cv2.setNumThreads(1)  # its spinning helpers would take the model's cores
    with streaming.stop_on_signal() as stop, shared.progress_bar("Frames") as progress:
        video = edgegastro.open_video(source, realtime=realtime, folder_rate=folder_rate)
        summary = edgegastro.stream_video(video, sinks=[stop], progress=progress, **options)
    streaming.finish(summary)
