"""Building cpp_plugins."""

import subprocess

from tests.support.commands import ROOT

ARCHITECTURES = {75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121}


def build_cpp(folder, *options):
    for step in (["-S", ROOT / "cpp_plugins", "-B", folder, *options], ["--build", folder]):
        done = subprocess.run(["cmake", *step], capture_output=True, text=True)
        assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return folder
