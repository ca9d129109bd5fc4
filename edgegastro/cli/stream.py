"""The `stream` command."""

import os
import re
from typing import Any

import click
import cv2
from click.core import ParameterSource

import edgegastro
from edgegastro.base.aliases import Box
from edgegastro.cli import settings, shared, stream_options, supervision, threshold_options
from edgegastro.cli.case_options import case_options
from edgegastro.cli.operator_options import operator_options, take_sinks
from edgegastro.cli.shared import SECONDS
from edgegastro.cli.source_options import source_options, take_opening
from edgegastro.pipeline.marks import MAX_AGE
from edgegastro.pipeline.sink_group import SinkFunction
from edgegastro.pipeline.tracker import CONFIRM, HOLD


def _box(context: click.Context, option: click.Parameter, text: str | None) -> Box | None:
    if text is None:
        return None
    if not re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*){3}", text):
        raise click.BadParameter("give it like 640,0,1900,1080.")
    x0, y0, x1, y1 = map(int, text.split(","))
    return x0, y0, x1, y1


def _let_typed_sensitivity_win(options: dict[str, Any]) -> None:
    """Where one of --sensitivity and --threshold is typed, drop the other if a file has set it."""
    source_of = click.get_current_context().get_parameter_source
    for typed, other in (("sensitivity", "threshold"), ("threshold", "sensitivity")):
        is_typed = source_of(typed) is ParameterSource.COMMANDLINE
        if is_typed and source_of(other) is ParameterSource.DEFAULT_MAP:
            options[other] = None


@click.command()
@click.argument("source")
@settings.config_option
@shared.model_option
@shared.backend_option
@threshold_options.sensitivity_option
@threshold_options.threshold_option
@click.option("--view", callback=_box, metavar="X0,Y0,X1,Y1", help="Set the field of view by hand.")
@stream_options.results_option
@click.option("--clean-output", type=shared.NAME, metavar="VIDEO", help="Save it without marks.")
@stream_options.picture_options
@case_options
@operator_options
@click.option("--max-frames", type=click.IntRange(min=1), metavar="N", help="Stop after N frames.")
@click.option("--confirm", type=SECONDS, default=CONFIRM, help="Seconds before a mark appears.")
@click.option("--hold", type=SECONDS, default=HOLD, help="Seconds that a mark outlasts its lesion.")
@click.option(
    "--max-age", type=SECONDS, default=MAX_AGE, help="Seconds that a live result is shown."
)
@source_options
@shared.log_level_option
@shared.overwrite_option
def stream(source: str, **options: Any) -> None:
    """Outline lesions in a camera, file, URL or folder of frames.

    SOURCE may also be - for standard input, or gst:PIPELINE for GStreamer.
    """
    cv2.setNumThreads(1)  # its spinning helpers would take the model's cores
    opening = take_opening(options)
    _let_typed_sensitivity_win(options)
    address = os.environ.get("NOTIFY_SOCKET")
    notifiers = [supervision.Notifier(address)] if address else []
    sinks: list[SinkFunction] = [*take_sinks(options), *notifiers]
    streams: list[edgegastro.Stream] = []
    outputs: list[edgegastro.Sink] = []
    with (
        stream_options.summary_before_error(streams),
        supervision.stop_on_signal() as stoppable,
        shared.progress_bar("Frames") as progress,
    ):

        def prepare(running: edgegastro.Stream) -> None:
            streams.append(running)
            outputs.extend(running.sinks)
            stoppable(running)
            for notifier in notifiers:
                running.subscribe(notifier.announce)

        video = edgegastro.open_video(source, **opening)
        summary = edgegastro.stream_video(
            video, sinks=sinks, progress=progress, prepare=prepare, **options
        )
    stream_options.finish(summary, outputs)
