"""Reading a user's settings from a TOML file."""

from pathlib import Path
from typing import Any

from edgegastro.errors import InputError, one_line

MAX_BYTES = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    """Read a small TOML file in UTF-8, or raise an `InputError` that says what is wrong with it."""
    import msgspec

    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is too large for settings")
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, msgspec.DecodeError) as error:
        problem = one_line(error)[:200]
        raise InputError(f"cannot read {path} as TOML in UTF-8: {problem}") from error
