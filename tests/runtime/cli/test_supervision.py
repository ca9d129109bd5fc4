import configparser
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import COMMAND, ROOT
from tests.support.pictures import flat, write_video

UNIT = configparser.ConfigParser(interpolation=None, strict=False)
UNIT.read(ROOT / "deploy/edgegastro.service")
SERVICE = UNIT["Service"]
# The command, with a reader that goes quiet, or blocks for ever, after two frames.
STALLING = """
import sys, threading
from edgegastro.cli import main
from edgegastro.video.container import ContainerSource

def stall(self, read=ContainerSource.read_frames):
    frames = read(self)
    yield from (next(frames), next(frames))
    print("stalled", flush=True)
    threading.Event().wait()

ContainerSource.read_frames = stall
main()
"""


@pytest.mark.parametrize("options", [["--realtime"], []])
def test_the_watchdogs_signal_leaves_a_summary(options):
    video = write_video("a.mp4", [flat()] * 5)
    command = [sys.executable, "-c", STALLING, "stream", video, "--no-display", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "stalled\n"
            process.send_signal(signal.Signals[SERVICE["WatchdogSignal"]])
            assert "Frames: " in process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert process.returncode >= 0  # no signal killed it, so there is no core
    assert str(process.returncode) not in SERVICE["RestartPreventExitStatus"].split()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit_and_its_desktop_settings():
    unit = (ROOT / "deploy/edgegastro.service").read_text()
    Path("edgegastro.service").write_text(unit.replace("/opt/edgegastro/bin/edgegastro", "/bin/sh"))
    Path("edgegastro.service.d").mkdir()
    shutil.copy(ROOT / "deploy/desktop.conf", "edgegastro.service.d")
    command = ["systemd-analyze", "verify", "./edgegastro.service"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0 and "edgegastro" not in checked.stderr, checked.stderr


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xauth")), reason="needs Xvfb")
def test_a_desktop_with_a_cookie_opens_with_it_and_is_not_retried_without():
    video, final = write_video("a.mp4", [flat()]), SERVICE["RestartPreventExitStatus"].split()

    def add_cookie(file, display):
        Path(file).touch()
        subprocess.run(["xauth", "-f", file, "add", display, ".", "5a" * 16], check=True)

    def stream(display, cookie):
        environment = {**os.environ, "DISPLAY": display, "XAUTHORITY": str(Path(cookie).resolve())}
        environment.pop("SDL_VIDEODRIVER", None)
        command = [*COMMAND, "stream", video, "--full-screen"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    add_cookie("server", ":0")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-auth", "server"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            display = ":" + server.stdout.readline().strip()
            add_cookie("copy", display)
            refused, admitted = stream(display, "missing"), stream(display, "copy")
        finally:
            server.terminate()
    assert str(refused.returncode) in final and "XAUTHORITY" in refused.stderr
    assert admitted.returncode == 0, admitted.stderr
    not_started = stream(display, "copy")
    assert not_started.returncode == 4 and "4" not in final
