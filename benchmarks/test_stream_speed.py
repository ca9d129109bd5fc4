"""From decoding to the drawn overlay, with the model on every frame, beside what it is made of."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest

import edgegastro
from edgegastro.bundle import open_bundle

ROUNDS = 5
COMMAND = [sys.executable, "-m", "edgegastro"]


@pytest.fixture
def clip(data):
    return data / "video/processor-1080p60.mp4"


def milliseconds_each(work):
    start = time.perf_counter()
    count = work()
    return 1000 * (time.perf_counter() - start) / count


def decode(clip):
    with av.open(str(clip)) as container:
        container.streams.video[0].thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))


def bare_network(backend):
    picture = np.random.default_rng(0).integers(0, 256, backend.input_shape, np.uint8)
    return len([backend.infer(picture) for _ in range(400)])


def run_file(stream, clip):
    draw = [lambda result, frame: edgegastro.draw_overlay(frame, result)]
    return stream.run(edgegastro.open_video(clip), draw).frames


def push_frames(stream, clip):
    for frame in edgegastro.open_video(clip):
        edgegastro.draw_overlay(frame, stream.push(frame))
    return stream.summary.frames


def with_loaded_model(work, clip):
    with edgegastro.Stream(backend="onnxruntime") as stream:
        return milliseconds_each(lambda: work(stream, clip))


def plain_loop(script, clip):
    """SCRIPT MODEL.onnx VIDEO prints its own milliseconds a frame, start-up left out."""
    bundle = open_bundle()
    model = bundle.folder / bundle.manifest.variants["fp16"].file
    return float(subprocess.check_output([sys.executable, script, model, clip]))


def test_side_by_side(benchmark, clip, data, note):
    script = Path(os.environ.get("EDGEGASTRO_BASELINE", data.parent / "tools/usual-script"))
    with edgegastro.Segmenter(backend="onnxruntime") as segment:
        contenders = {
            "decoding alone": lambda: milliseconds_each(lambda: decode(clip)),
            "bare network": lambda: milliseconds_each(lambda: bare_network(segment.backend)),
            "Stream.run": lambda: with_loaded_model(run_file, clip),
            "Stream.push": lambda: with_loaded_model(push_frames, clip),
        }
        if script.exists():
            contenders["plain loop"] = lambda: plain_loop(script, clip)
        # They take turns, so that a slow spell of the machine falls on all of them.
        rounds = []
        benchmark.pedantic(
            lambda: rounds.append({name: work() for name, work in contenders.items()}),
            rounds=ROUNDS,
        )

    def report(title, figure):
        values = list(map(figure, rounds))
        benchmark.extra_info[title] = values
        note(f"{title}: {statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})")

    for name in contenders:
        report(f"{name}, ms a frame", lambda times, name=name: times[name])
    for ours in ("Stream.run", "Stream.push"):
        report(
            f"{ours} / (decoding + network)",
            lambda times, ours=ours: (
                times[ours] / (times["decoding alone"] + times["bare network"])
            ),
        )
        if script.exists():
            report(
                f"plain loop / {ours}", lambda times, ours=ours: times["plain loop"] / times[ours]
            )


def test_from_the_command_to_its_first_result(benchmark, clip):
    command = [*COMMAND, "stream", clip, "--backend=onnxruntime", "--no-display", "--max-frames=1"]
    benchmark.pedantic(subprocess.run, [command], {"check": True, "capture_output": True}, rounds=5)


@pytest.mark.parametrize("saving", [False, True], ids=["results", "results and video"])
def test_the_whole_command_and_its_memory(benchmark, clip, tmp_path, note, saving):
    command = [*COMMAND, "stream", clip, "--backend=onnxruntime", "--no-display"]
    command += ["--results", tmp_path / "a.jsonl", *["--output", tmp_path / "a.mp4"] * saving]
    megabytes = []

    def watch():
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                megabytes.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
                time.sleep(0.05)
        assert process.returncode == 0

    benchmark.pedantic(watch, rounds=1)
    peaks = [f"{quarter.max():.0f}" for quarter in np.array_split(np.array(megabytes), 4)]
    note(f"peak MB in each quarter of the run{', saving video' * saving}: {', '.join(peaks)}")
