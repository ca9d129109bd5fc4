"""The options for how an operator sees, hears and reaches a stream."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from edgegastro.cli.shared import PATH, option_group
from edgegastro.pipeline.sink import Sink
from edgegastro.sinks.chime import Chime
from edgegastro.sinks.service.sink import Service
from edgegastro.sinks.style import MARKS, Style

TOKEN_VARIABLE = "EDGEGASTRO_TOKEN"


def _style(context: click.Context, option: click.Parameter, text: str) -> Style:
    if text in MARKS:
        return Style("box" if text == "box" else "outline")
    if not text.lower().endswith(".toml"):
        raise click.BadParameter(f"{text!r} is not {', '.join(MARKS)} or a .toml file.")
    return Style.read(text)


style_option = click.option(
    "--style",
    default="outline",
    callback=_style,
    metavar="outline|box|TOML",
    help="How a lesion is marked; or a file of colours, line width and words.",
)
operator_options = option_group(
    click.option("--chime", is_flag=True, help="Sound once for each lesion."),
    click.option(
        "--listen", metavar="HOST:PORT", help="Serve health, metrics, events, controls and a page."
    ),
    click.option(
        "--token-file",
        type=PATH,
        metavar="FILE",
        help=f"Holds the token for --listen, or gets a new one. Or set {TOKEN_VARIABLE}.",
    ),
    click.option("--tls-cert", type=PATH, metavar="PEM", help="Serve HTTPS with this certificate."),
    click.option("--tls-key", type=PATH, metavar="PEM", help="The certificate's key."),
)


def take_sinks(options: dict[str, Any]) -> list[Sink]:
    """Remove `operator_options` from `options`, and return the sinks that they ask for."""
    sinks: list[Sink] = [Chime()] if options.pop("chime") else []
    address = options.pop("listen")
    settings = {name: options.pop(name) for name in ("token_file", "tls_cert", "tls_key")}
    if address is None:
        if any(settings.values()):
            raise click.UsageError("--token-file, --tls-cert and --tls-key are for --listen.")
        return sinks
    context = click.get_current_context()
    token = None if settings["token_file"] else os.environ.get(TOKEN_VARIABLE) or None
    if not (token or settings["token_file"]):
        # It is not printed, since a service's output is its log.
        folder = context.with_resource(TemporaryDirectory(prefix="edgegastro-"))
        settings["token_file"] = Path(folder, "token")
    service = Service(address, token=token, style=options["style"], **settings)
    return [*sinks, context.with_resource(service)]
