"""Benchmarks report; they never fail on a time. Run them on an idle machine: make benchmark"""

import os
from pathlib import Path

import pytest

NOTES = pytest.StashKey[list[str]]()


@pytest.fixture(scope="session")
def data():
    if "EDGEGASTRO_DATA" not in os.environ:
        pytest.skip("set EDGEGASTRO_DATA to the folder of public data sets")
    return Path(os.environ["EDGEGASTRO_DATA"])


@pytest.fixture
def note(request):
    """Adds a line to the report."""
    return request.config.stash.setdefault(NOTES, []).append


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(NOTES, []):
        terminalreporter.write_line(line)
