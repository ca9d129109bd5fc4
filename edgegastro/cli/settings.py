"""`--config`: a command's options from a TOML file."""

from pathlib import Path

import click

from edgegastro.cli.shared import PATH
from edgegastro.errors import one_line

MAX_BYTES = 1_000_000


def _load(context: click.Context, option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    import msgspec

    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is too large for settings")
        settings = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise click.BadParameter(
            f"cannot read {path} as TOML in UTF-8: {one_line(error)[:200]}."
        ) from error
    names = {one.opts[0].lstrip("-"): one for one in context.command.params if one is not option}
    context.default_map = {}
    for key, value in settings.items():
        parameter = names.get(key.replace("_", "-"))
        if parameter is None or isinstance(value, dict | list):
            raise click.BadParameter(
                f"{path} cannot set {key!r}; give one value to any of {', '.join(names)}."
            )
        # As text, a value passes the same checks as one that is typed.
        text = str(value)
        context.default_map[parameter.name] = (
            Path(text).expanduser() if parameter.type is PATH else text
        )


config_option = click.option(
    "--config",
    type=PATH,
    metavar="TOML",
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="Settings under the options' own names. Options that are typed win.",
)
