import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from edgegastro import open_video
from tests.support.commands import COMMAND, frame_lines, refusal, run
from tests.support.pictures import flat, panning, write_dataset, write_video


def test_stream_names_its_back_end_and_sums_up():
    video = write_video("a.mp4", panning(8))
    done = run(
        "stream",
        video,
        "--output",
        "b.mp4",
        "--results",
        "b.jsonl",
        "--max-frames",
        6,
        "--backend",
        "onnxruntime",
    )
    assert "Model polyp on onnxruntime" in done.stderr
    assert "Frames:   6 " in done.stdout and "Lesions:  1 tracked" in done.stdout
    assert len(frame_lines("b.jsonl")) == len(list(open_video("b.mp4"))) == 6


def test_predict_and_evaluate():
    write_dataset("set", 3, side=256)
    write_dataset("clear", 2, side=256, lesions=False)
    run("predict", "set/images", "--out", "masks")
    done = run("evaluate", "set", "--lesion-free", "clear", "--json", "a.json", "--sheet", "a.png")
    scores = json.loads(Path("a.json").read_text())
    assert len(list(Path("masks").iterdir())) == 3 and Path("a.png").exists()
    assert scores["dice"] > 0.8 and f"{scores['dice']:.4f}" in done.stdout
    assert "Pooled pixels" in done.stdout and "Lesion-free images marked: 0.0% of 2" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["stream", "missing.mp4"], 1, "does not exist"),
        (["stream", "a.mp4", "--output", "a.mp4"], 1, "is an input"),
        (["stream", "a.mp4", "--model", "nowhere"], 1, "nowhere"),
        (["stream", "a.mp4", "--backend", "torch"], 1, "orch"),
        (["stream", "a.mp4", "--max-frames", "0"], 2, "edgegastro stream --help"),
        (["evaluate", "."], 1, "no images"),
        (["build", "polyp", "--target", "sm87"], 1, "ensor"),
    ],
)
def test_a_mistake_ends_in_one_line(arguments, status, message):
    write_video("a.mp4", [flat()])
    assert message in refusal(*arguments, status=status)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_stream_with_whole_files(number):
    video = write_video("a.mp4", [flat()] * 600)
    command = [*COMMAND, "stream", video, "--realtime", "--output", "b.mp4", "--results", "b.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        results = Path("b.jsonl")
        while process.poll() is None and not (results.exists() and results.stat().st_size > 1000):
            time.sleep(0.05)
        process.send_signal(number)
        assert "Frames:" in process.communicate(timeout=30)[0] and process.returncode == 0
    assert 0 < len(frame_lines("b.jsonl")) == len(list(open_video("b.mp4"))) < 600
