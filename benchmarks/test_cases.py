"""What cases and a frame classifier cost a live stream, and a report of thousands of tracks."""

import json
import os
from pathlib import Path

import cv2
import pytest

import edgegastro
from benchmarks.timing import processor_cost
from edgegastro.workflows.bench.live import DelayRecorder
from tests.support.classifiers import write_colour_classifier
from tests.support.commands import COMMAND

LIVE_FRAMES, CASE_FRAMES = 480, 120


@pytest.mark.parametrize("addition", ["nothing", "classifier", "cases"])
def test_live_delays_with(benchmark, clip, tmp_path, note, addition):
    cv2.setNumThreads(1)  # as the command does
    delays, streams, options = DelayRecorder(), [], {}
    if addition == "classifier":  # 1.4 billion multiplications, as a ResNet-18 has about
        options["classifier"] = write_colour_classifier(tmp_path / "colour", 224, 5)
    elif addition == "cases":
        options |= {"cases": tmp_path / "cases", "case_id": "first"}

    def change_case(result, frame):
        if addition == "cases" and result.frame % CASE_FRAMES == CASE_FRAMES // 2:
            streams[0].start_case()

    def play():
        video = edgegastro.open_video(clip, realtime=True)
        sinks = [delays, change_case]
        return edgegastro.stream_video(
            video, sinks=sinks, prepare=streams.append, max_frames=LIVE_FRAMES, **options
        )

    summary = benchmark.pedantic(play, rounds=1)
    note(f"with {addition}: {summary.skipped_frames} frames dropped; {dict(summary.sink_drops)}")
    for name, times in delays.times().items():
        note(f"  {name}: {times}")
    if folders := sorted(tmp_path.glob("cases/*")):
        lines = sum(
            edgegastro.read_results(one / "results.jsonl").summary.frames for one in folders
        )
        frames = sum(sum(1 for _ in edgegastro.open_video(one / "video.mp4")) for one in folders)
        note(f"  {len(folders)} cases: {lines} results and {frames} frames of {summary.frames}")


def with_many_tracks(results: Path, marks_a_frame: int) -> int:
    """Give each mark of a results file copies, and every one of them an id of its own."""
    lines, count = list(map(json.loads, results.read_text().splitlines())), 0
    for line in lines:
        if marks := line.get("lesions") if "frame" in line else None:
            line["lesions"] = [marks[0] | {"id": count + n + 1} for n in range(marks_a_frame)]
            count += marks_a_frame
    results.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return count


def test_a_report_of_thousands_of_tracks(benchmark, clip, tmp_path, note):
    results, page = tmp_path / "a.jsonl", tmp_path / "a.html"
    edgegastro.stream_video(clip, results=results, max_frames=600)
    count = with_many_tracks(results, int(os.environ.get("EDGEGASTRO_MARKS", "20")))

    command = [*COMMAND, "report", results, "--video", clip, "--out", page]
    seconds, megabytes, _ = benchmark.pedantic(processor_cost, [command], rounds=1)
    note(
        f"report of {count} tracks: {page.stat().st_size / 1e6:.1f} MB, "
        f"{megabytes:.0f} MB of memory, {seconds:.1f} s of CPU time"
    )
