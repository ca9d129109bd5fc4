"""Processor time and peak memory of pipes, `convert` and `report`, small and ten times as large.

Each job runs in a new process, as the command and as its Python call. The command's time includes
starting Python and importing; the call's leaves those out. Both include loading the models.
"""

import json
import subprocess
import sys
from itertools import islice

import av
import cv2
import pytest

import edgegastro
from benchmarks.timing import processor_cost
from tests.support.commands import COMMAND

FRAMES, RATE = 120, 60  # the clip's first lesions, and as long again without
RAW_SIZE, RAW_FRAMES = (1280, 720), 30
FIVE_MINUTES = 150  # repeats of those frames
CALL = """
import sys, time, edgegastro
function = edgegastro.{function}
start = time.process_time()
function({arguments})
print(time.process_time() - start, file=sys.stderr)
"""

scales = pytest.mark.parametrize("scale", [1, 10], ids=["small", "large"])
ways = pytest.mark.parametrize("way", ["command", "python"])


@pytest.fixture(scope="module")
def recording(data, tmp_path_factory):
    """A short run's results, and its whole screen without marks."""
    folder = tmp_path_factory.mktemp("recording")
    results, video = folder / "run.jsonl", folder / "run.mp4"
    edgegastro.stream_video(
        data / "video/processor-1080p60.mp4",
        model="polyp-fast",
        results=results,
        clean_output=video,
        keep_border=True,
        max_frames=FRAMES,
    )
    return results, video


def repeat_results(results, path, count, marked_every=1):
    """Write the run `count` times over, with new lesions in some of the repeats."""
    header, *lines, summary = map(json.loads, results.read_text().splitlines())
    with path.open("w") as file:
        print(json.dumps(header), file=file)
        for turn in range(count):
            for line in lines:
                line = line | {"time": round(line["time"] + turn * FRAMES / RATE, 6)}
                if "frame" in line:
                    line["frame"] += turn * FRAMES
                    line["lesions"] = [
                        mark | {"id": mark["id"] + turn * summary["lesions"]}
                        for mark in line["lesions"]
                        if turn % marked_every == 0
                    ]
                print(json.dumps(line), file=file)
        print(json.dumps(summary | {"ending": "finished"}), file=file)
    return path


def repeat_video(video, path, count):
    with av.open(video) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        length = round(FRAMES / RATE / source.streams.video[0].time_base)
        for turn in range(count):
            source.seek(0)
            for packet in source.demux(video=0):
                if packet.size:
                    packet.pts = packet.dts = packet.pts + turn * length
                    packet.stream = stream
                    target.mux(packet)
    return path


@pytest.fixture
def measure(note, way):
    def run(title, words, function, arguments, **options):
        script = CALL.format(function=function, arguments=arguments)
        command = [*COMMAND, *words] if way == "command" else [sys.executable, "-c", script]
        seconds, megabytes, errors = processor_cost(command, **options)
        if way == "python":
            seconds = float(errors.split()[-1])
        note(f"{title}, {way}: {seconds:.2f} s and {megabytes:.0f} MB")

    return run


def measure_job(measure, title, job, results, folder, video=None):
    out = folder / {"report": "out.html", "csv": "out.csv"}.get(job, "out")
    function, options = ("report", {}) if job == "report" else ("convert", {"to": job})
    options |= {"out": str(out), **({"video": str(video)} if video else {})}
    words = [function, results, *(f"--{name}={value}" for name, value in options.items())]
    measure(title, words, function, f"{str(results)!r}, **{options!r}")
    assert out.exists()


@ways
@scales
@pytest.mark.parametrize("job", ["csv", "report"])
def test_results_alone(measure, recording, tmp_path, job, scale):
    results = repeat_results(recording[0], tmp_path / "run.jsonl", FIVE_MINUTES * scale)
    measure_job(measure, f"{job}, {5 * scale} minutes of results", job, results, tmp_path)


@ways
@scales
@pytest.mark.parametrize("job", ["report", "coco", "dicom"])
def test_results_and_video(measure, recording, tmp_path, job, scale):
    """DICOM encodes every frame. The others seek, so they get lesions that are 8 s apart."""
    marked_every = 1 if job == "dicom" else 4
    count = marked_every * scale
    results = repeat_results(recording[0], tmp_path / "run.jsonl", count, marked_every)
    video = repeat_video(recording[1], tmp_path / "run.mp4", count)
    measure_job(measure, f"{job}, {FRAMES * count} frames of 1080p", job, results, tmp_path, video)


@ways
@scales
@pytest.mark.parametrize("output", ["results", "key_output"])
def test_raw_frames(measure, clip, tmp_path, output, scale):
    """Frames come through one pipe, and results or the overlay's frames leave through another."""
    with (tmp_path / "frames").open("wb") as file, edgegastro.open_video(clip) as video:
        for frame in islice(video, RAW_FRAMES):
            file.write(cv2.cvtColor(cv2.resize(frame.rgb(), RAW_SIZE), cv2.COLOR_RGB2BGRA))
    target = "-" if output == "results" else "/dev/stdout"
    words = ["stream", "-", "--size={}x{}".format(*RAW_SIZE), "--format=bgra", "--no-display"]
    words += ["--model=polyp-fast", f"--{output.replace('_', '-')}={target}"]
    source = f"edgegastro.open_video('-', capture=edgegastro.Capture({RAW_SIZE}, format='bgra'))"
    sender = ["cat", *[tmp_path / "frames"] * scale]
    with subprocess.Popen(sender, stdout=subprocess.PIPE) as frames:
        measure(
            f"{RAW_FRAMES * scale} raw frames of 720p in, {output} out",
            words,
            "stream_video",
            f"{source}, model='polyp-fast', {output}={target!r}",
            stdin=frames.stdout,
        )


@pytest.mark.parametrize("words", ["--version", "--help", "stream --help", "report --help"])
def test_start_up(note, words):
    seconds, megabytes, _ = min(processor_cost([*COMMAND, *words.split()]) for _ in range(3))
    note(f"edgegastro {words}: {seconds:.2f} s and {megabytes:.0f} MB")
