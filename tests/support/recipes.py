"""Recipes for short training runs."""

from pathlib import Path


def variation(tiny, **changes):
    lines = (tiny / "recipe.toml").read_text().splitlines()
    kept = [line for line in lines if line.split(" =")[0] not in changes]
    Path("changed.toml").write_text("\n".join([*(f"{k} = {v}" for k, v in changes.items()), *kept]))
    return "changed.toml"
