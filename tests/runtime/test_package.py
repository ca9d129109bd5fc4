import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgegastro
from edgegastro import cli
from tests.support.commands import COMMAND, ROOT, run
from tests.support.pictures import panning, save, write_dataset, write_video

EMBEDDING = """
import logging, os, signal, sys
before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
import numpy, edgegastro
assert not {"torch", "av", "sdl2", "onnxruntime", "click"} & set(sys.modules)
edgegastro.Stream(backend="onnxruntime").push(numpy.full((64, 64, 3), 99, "uint8"))
assert not {"torch", "av", "sdl2"} & set(sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert before == (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))
assert not logging.getLogger().handlers and not logging.getLogger("edgegastro").handlers
"""
# Runs a script as it is. On a busy machine a live result may come late, which is no failure here.
PATIENT_RUN = """
import functools, runpy, sys, edgegastro
edgegastro.Stream = functools.partial(edgegastro.Stream, max_age=60)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def as_a_user(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")


def test_embedding_loads_nothing_heavy_and_leaves_the_host_alone(as_a_user):
    done = subprocess.run([sys.executable, "-c", EMBEDDING], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_command_imports_no_other_job_and_every_public_name_loads():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "stream", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "edgegastro.pipeline.stream" in imported
    assert not re.search(r"edgegastro\.(datasets|evaluation|pathology|workflows\.bench)", imported)
    assert all(getattr(edgegastro, name) and name in dir(edgegastro) for name in edgegastro.__all__)
    assert all(command.name == name for name, command in cli.commands.commands.items())


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_no_runtime_command_opens_a_network_socket(as_a_user):
    write_video("a.mp4", panning(3)), write_dataset("set", 1)
    commands = [
        "stream a.mp4 --realtime --output b.mp4 --results b.jsonl",
        "replay a.mp4 b.jsonl --output c.mp4",
        "report b.jsonl --video a.mp4 --out b.html",
        "batch a.mp4 --out batch",
        "predict set/images --out masks",
        "evaluate set",
        "classify set/images --model colorectal-tissue --out a.csv",
    ]
    script = " && ".join(f"{shlex.join(COMMAND)} {command}" for command in commands)
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket,execve", "-o", "trace"]
    subprocess.run([*trace, "sh", "-c", script], check=True)
    assert "execve" in Path("trace").read_text() and "AF_INET" not in Path("trace").read_text()


def test_no_message_outside_the_command_line_names_a_flag():
    flags = {
        flag
        for command in cli.commands.commands.values()
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
    }
    quotes_a_command = re.compile(f"edgegastro ({'|'.join(cli.commands.commands)})")
    package = Path(edgegastro.__file__).parent
    sources = [*package.rglob("*.py"), *ROOT.glob("export/**/*.py")]
    named = [
        (path.name, text)
        for path in sources
        if path.parent != package / "cli"
        for text in strings_but_docstrings(path)
        if " " in text  # or else it is an argument for another program
        and not quotes_a_command.search(text)
        and flags.intersection(re.findall(r"--[a-z-]+", text))
    ]
    assert "--overwrite" in flags and len(sources) > 100
    assert named == []


def strings_but_docstrings(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node for node in nodes if isinstance(node, ast.Constant)]
    return [
        node.value for node in constants if isinstance(node.value, str) and node not in docstrings
    ]


@pytest.mark.parametrize(
    ("example", "argument", "expected"),
    [
        ("one_picture.py", "a.png", "score 0."),
        ("push_frames.py", None, "active"),
        ("whole_video.py", "a.mp4", "lesion 1 appears"),
    ],
)
def test_the_examples_run(example, argument, expected):
    write_video("a.mp4", panning(5))
    save("a.png", panning(1)[0])
    script = [ROOT / "examples" / example, *filter(None, [argument])]
    command = [sys.executable, "-c", PATIENT_RUN, *script]
    assert expected in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_readmes_commands_run():
    lines = "".join((ROOT / "README.md").read_text().split("```")[1::2]).splitlines()
    commands = [
        shlex.split(line, comments=True) for line in lines if line.startswith("edgegastro ")
    ]
    write_video("case.mp4", panning(5))
    for _, *arguments in commands:
        if "/dev/video0" not in arguments:
            run(*arguments, *["--seconds=0.01"] * (arguments[0] == "bench"))
    assert Path("marked.mp4").exists() and "Lesion 1" in Path("case.html").read_text()


def test_the_readmes_python_runs():
    code = (ROOT / "README.md").read_text().split("```python")[1].split("```")[0]
    write_video("case.mp4", panning(5))
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.count("\n") == 3
