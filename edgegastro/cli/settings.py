"""`--config`: a command's options from a TOML file."""

from pathlib import Path

import click

from edgegastro.base.toml_files import read_toml
from edgegastro.cli.shared import PATH
from edgegastro.errors import InputError


def _load(context: click.Context, option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        settings = read_toml(path)
    except InputError as error:
        raise click.BadParameter(f"{error}.") from error
    names = {one.opts[0].lstrip("-"): one for one in context.command.params if one is not option}
    context.default_map = {}
    for key, value in settings.items():
        parameter = names.get(key.replace("_", "-"))
        values = value if isinstance(value, list) and parameter and parameter.multiple else [value]
        if parameter is None or any(isinstance(one, dict | list) for one in values):
            raise click.BadParameter(
                f"{path} cannot set {key!r}; give one value to any of {', '.join(names)}."
            )
        # As text, a value passes the same checks as one that is typed.
        texts = [_as_typed(one, parameter) for one in values]
        context.default_map[parameter.name] = texts if parameter.multiple else texts[0]


def _as_typed(value: object, parameter: click.Parameter) -> str:
    """Expand a leading ~ in a path, as a shell would have done."""
    text = str(value)
    is_home = isinstance(parameter.type, click.Path) and text.startswith("~")
    return str(Path(text).expanduser()) if is_home else text


config_option = click.option(
    "--config",
    type=PATH,
    metavar="TOML",
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="Settings under the options' own names. Options that are typed win.",
)
