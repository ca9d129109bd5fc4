"""The command line. Each command parses, calls one public function, and prints."""

import logging
import re
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module

import click

from edgegastro.cli.exit_status import INTERRUPTED, USAGE, status_of
from edgegastro.cli.flag_names import FlagNames
from edgegastro.cli.shared import StderrHandler
from edgegastro.errors import EdgeGastroError, one_line
from edgegastro.version import __version__

# Each command's module, which holds a function of the module's own name.
COMMAND_MODULES = {
    "batch": "batch",
    "bench": "bench",
    "build": "build",
    "classify": "classify",
    "convert": "convert",
    "demo": "demo",
    "doctor": "doctor",
    "evaluate": "evaluate",
    "explain": "explain",
    "export": "export",
    "import": "import_model",
    "predict": "predict",
    "replay": "replay",
    "report": "report",
    "slide": "slide",
    "stream": "stream",
    "train": "train",
}


class _LazyCommands(Mapping[str, click.Command]):
    """The commands by name. Each is imported on first use, so that one starts without the rest."""

    def __getitem__(self, name: str) -> click.Command:
        module = COMMAND_MODULES[name]
        return getattr(import_module(f"{__name__}.{module}"), module)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMAND_MODULES)

    def __len__(self) -> int:
        return len(COMMAND_MODULES)


@click.group(
    commands=_LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="edgegastro")
def commands() -> None:
    """Outline lesions in endoscopy video. Research use only: not a cleared medical device."""


def main() -> None:
    """Run the command in `sys.argv` and exit. A foreseen error is printed as one line."""
    flag_names = FlagNames(commands.commands, sys.argv[1:])
    log = logging.getLogger("edgegastro")
    log.handlers = [StderrHandler(flag_names)]
    log.propagate = False
    log.setLevel(logging.INFO)
    try:
        sys.exit(commands.main(prog_name="edgegastro", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "edgegastro"
        problem = re.sub(r"://\S*@", "://", error.format_message())  # it may quote a password
        _fail(f"{problem} See: {command} --help", USAGE)
    except click.Abort:
        _fail("interrupted", INTERRUPTED)
    except (EdgeGastroError, OSError) as error:
        _fail(flag_names.rewrite(str(error)), status_of(error))


def _fail(problem: str, status: int) -> None:
    click.echo(f"Error: {one_line(problem)}", err=True)
    sys.exit(status)
