"""Options and printing that several commands share."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from edgegastro.backends import BACKENDS
from edgegastro.base.aliases import Progress
from edgegastro.base.files import check_suffix
from edgegastro.base.output_names import check_folder_name
from edgegastro.cli.flag_names import FlagNames
from edgegastro.errors import InputError
from edgegastro.models.bundle import DEFAULT_MODEL

if TYPE_CHECKING:
    from edgegastro.workflows.cohort import Cohort

PATH = click.Path(path_type=Path, readable=False)
NAME = click.Path(readable=False)  # stays text, since it may be "-" or a pipeline
SECONDS = click.FloatRange(min=0)
Command = TypeVar("Command", bound=Callable[..., None])
LOG_INTERVAL = 15.0
LOG_LEVELS = ["debug", "info", "warning", "error"]
log = logging.getLogger("edgegastro")

FIGURES = {
    "dice": ("Dice", ".4f"),
    "box_f1": ("F1 on boxes", ".3f"),
    "class_dice": ("Class Dice", ".4f"),
    "class_accuracy": ("Right class", ".1%"),
    "lesion_free_marked": ("Lesion-free marked", ".1%"),
    "accuracy": ("Accuracy", ".2%"),
    "macro_f1": ("Macro F1", ".4f"),
    "found": ("Found", ".1%"),
    "falsely_found": ("Falsely found", ".1%"),
}

model_option = click.option(
    "--model", default=DEFAULT_MODEL, help="A bundled model, a bundle or a training run."
)
backend_option = click.option(
    "--backend", type=click.Choice(BACKENDS), default="auto", help="What runs the model."
)
lesion_free_option = click.option(
    "--lesion-free",
    multiple=True,
    type=PATH,
    metavar="DIR",
    help="Images with no lesion. May be repeated.",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask cluster that sees the same paths."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")


def option_group(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Make one decorator of several options, which `--help` lists in this order."""

    def add_all(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


def _set_log_level(context: click.Context, option: click.Parameter, level: str | None) -> None:
    if level:
        log.setLevel(level.upper())
        for handler in log.handlers:
            if isinstance(handler, StderrHandler):
                handler.shows_time = True


log_level_option = click.option(
    "--log-level",
    type=click.Choice(LOG_LEVELS, case_sensitive=False),
    expose_value=False,
    callback=_set_log_level,
    help="Log from this level up, with the time and level on each line.  [default: info, plain]",
)


class OutputFile(click.Path):
    """A file to write, whose suffix must suit `file_format`."""

    def __init__(self, file_format: str) -> None:
        super().__init__(path_type=Path, readable=False)
        self._file_format = file_format

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Refuse a name whose suffix promises another format."""
        check_suffix(value, self._file_format)
        return super().convert(value, param, ctx)


class OutputFolder(click.Path):
    """A folder to write in. A new one must not be named as if it were the file that is wanted."""

    def __init__(self) -> None:
        super().__init__(path_type=Path, readable=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Refuse a new folder whose name ends like a file's."""
        check_folder_name(value)
        return super().convert(value, param, ctx)


def calibration_option(default: str) -> Callable[[Command], Command]:
    """Make the option for the images to calibrate on. `default` says which are used without it."""
    return click.option(
        "--calibration",
        multiple=True,
        type=PATH,
        metavar="DIR",
        help=f"Real images to calibrate on. May be repeated.  [default: {default}]",
    )


def validate_option(purpose: str) -> Callable[[Command], Command]:
    """Make the `--validate` option, whose help starts with `purpose`."""
    text = f"{purpose} An annotated folder, or one of lesion-free images. May be repeated."
    return click.option("--validate", multiple=True, type=PATH, metavar="DIR", help=text)


def split_option(purpose: str) -> Callable[[Command], Command]:
    """Make the `--split` option, whose help ends with `purpose`."""
    text = f"Lists each image as train, val or test. {purpose}"
    return click.option("--split", "split_file", type=PATH, metavar="CSV", help=text)


def with_flags(message: str) -> str:
    """Rewrite a text from the SDK that a command prints itself, as errors are rewritten."""
    context = click.get_current_context()
    group = cast(click.Group, context.find_root().command)
    return FlagNames(group.commands, [str(context.info_name)]).rewrite(message)


def cell(value: float | None, style: str) -> str:
    """Format a figure for a table. One that was not measured shows as a dash."""
    return "-" if value is None else format(value, style)


def figure_titles(figures: Mapping[str, Any]) -> list[str]:
    """List the column titles of the headline scores that `figures` holds."""
    return [title for key, (title, _) in FIGURES.items() if key in figures]


def figure_cells(figures: Mapping[str, Any]) -> list[str]:
    """Format the headline scores that `figures` holds, in the order of `figure_titles`."""
    return [cell(figures[key], style) for key, (_, style) in FIGURES.items() if key in figures]


def finish_cohort(cohort: "Cohort", out: Path, describe: Callable[[dict[str, Any]], str]) -> None:
    """Print a line for each input, and fail if any did."""
    for path, summary in cohort.summaries.items():
        click.echo(f"{path}: {describe(summary)}")
    for path, summary in cohort.partial_summaries.items():
        click.echo(f"{path}: {describe(summary)}, before it failed")
    if cohort.summaries or cohort.partial_summaries:
        click.echo(f"Saved in {out}")
    if failed := len(cohort.failures):
        names = Counter(path.name for path in (*cohort.summaries, *cohort.failures))
        reasons = "; ".join(
            f"{path.name if names[path.name] == 1 else path}: {reason}"
            for path, reason in cohort.failures.items()
        )
        raise InputError(f"{failed} of {failed + len(cohort.summaries)} failed. {reasons}")


def print_table(columns: list[str], rows: list[list[str]]) -> None:
    """Print rows under their column titles, aligned to the left."""
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    for row in (columns, *rows):
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


class StderrHandler(logging.Handler):
    """Prints the SDK's log, with flags in place of the arguments that it names."""

    def __init__(self, flag_names: FlagNames) -> None:
        super().__init__()
        self._flag_names = flag_names
        self.shows_time = False

    def emit(self, record: logging.LogRecord) -> None:
        """Print to whatever `sys.stderr` is now, so that the line goes above a progress bar."""
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        if self.shows_time:
            moment = datetime.fromtimestamp(record.created).astimezone()
            prefix = f"{moment.isoformat(timespec='milliseconds')} {record.levelname} "
        with suppress(OSError):  # a log that is full, or has lost its reader, must stop no work
            print(prefix + self._flag_names.rewrite(record.getMessage()), file=sys.stderr)


@contextmanager
def progress_bar(activity: str) -> Iterator[Progress]:
    """Give a `Progress` that draws a bar on a terminal, and elsewhere prints occasional lines."""
    if not sys.stderr.isatty():
        yield _occasional_lines(activity)
        return
    from rich import console, progress

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(activity, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _occasional_lines(activity: str) -> Progress:
    last = time.monotonic()

    def report(done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_INTERVAL and log.isEnabledFor(logging.INFO):
            last = time.monotonic()
            with suppress(OSError):
                click.echo(f"{activity}: {done}" + (f" of {total}" if total else ""), err=True)

    return report
