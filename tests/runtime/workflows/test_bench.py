"""What `bench` reports, never how long anything takes."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgegastro import (
    InputError,
    OutputError,
    Recorder,
    Stream,
    bench,
    compare_benches,
    draw_overlay,
    open_video,
)
from edgegastro.backends import present_backends
from edgegastro.backends.precision import Precision
from edgegastro.base.files import lock_output
from edgegastro.imaging.frame import Frame
from edgegastro.models.bundle import open_bundle
from edgegastro.workflows.bench import machine, timing
from edgegastro.workflows.bench.limits import judge
from edgegastro.workflows.bench.results import Interval, Runner, Times, read_bench
from edgegastro.workflows.bench.sensors import read_sensors
from edgegastro.workflows.bench.worker import BenchJob, measure
from tests.support.classifiers import write_colour_classifier
from tests.support.commands import refusal, run
from tests.support.pictures import screen


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    files = "--json", folder / "a.json", "--html", folder / "a.html"
    limits = "--limit", "end-to-end.max=1e6", "--limit", "dropped = 100"
    return folder, run("bench", "--size", "sd", "--seconds", 0.1, *limits, *files).stdout


@pytest.mark.slow
def test_every_back_end_gets_its_stages_delays_and_checks(measured):
    folder, printed = measured
    runners, page = read_bench(folder / "a.json").runners, (folder / "a.html").read_text()
    assert [(one.backend, one.precision) for one in runners] == present_backends(open_bundle())
    for runner in runners:
        (case,) = runner.cases
        assert (
            list(case.times["flat out"]) == list(case.times["paced"])
            and len(case.times["paced"]) == 6
        )
        assert all(0 < t.p50 <= t.max and t.p99 is None for t in case.times["paced"].values())
        assert case.changed_outside_overlay == 0 and "video delay" in case.times["live"]
        assert runner.deviation.relative_logit <= runner.tolerance.relative_logit
        assert runner.peak_memory_mb > 50 and runner.name in printed and runner.name in page
    assert "grabber" in printed and "<svg" in page
    stored = read_bench(folder / "a.json")
    assert stored.passed and len(stored.verdicts) == 2 * len(runners)
    for fact in ("edgegastro bench --size sd", stored.started, open_bundle().sha256, "pass"):
        assert fact in printed and fact in page


@pytest.mark.slow
def test_a_short_clip_of_ones_own_is_soaked_and_a_broken_limit_fails():
    with Stream(confirm=0) as stream:
        stream.run([screen()] * 3, [Recorder("own.mp4", marks=False)])
    options = "--source=own.mp4", "--backend=onnxruntime", "--seconds=0.1", "--soak=0.02"
    limits = "--limit=end-to-end.p50=0", "--limit=video-delay.p99=1e6", "--limit=dropped=100"
    files = "--json=a.json", "--html=a.html"
    assert "2 of 3 limits" in refusal("bench", *options, *limits, *files, status=1)
    stored = read_bench(Path("a.json"))
    (runner,) = stored.runners
    with open_video("own.mp4") as video:
        assert (stored.pixel_format, stored.rate) == ("yuv420p", video.frame_rate)
    assert runner.cases[0].size == "{1}x{0}".format(*screen().shape)
    assert [one.value is None for one in stored.verdicts] == [False, True, False]
    assert len(runner.soak) == 2 and runner.soak[1].readings["Memory, MB"] > 50
    assert "<polyline" in Path("a.html").read_text()


@given(st.integers(1, 1200))
def test_a_percentile_has_ten_measurements_above_it(count):
    seconds = np.arange(count) / 1000
    for name, share in (("p50", 0.5), ("p95", 0.05), ("p99", 0.01)):
        figure = getattr(Times.of(seconds), name)
        assert (figure is not None) == (count * share >= 10)
        assert figure is None or (1000 * seconds > figure).sum() >= 10


def test_by_default_a_timing_lasts_until_it_has_a_p99():
    assert not timing.Duration(None).is_over(999, 30) and timing.Duration(None).is_over(1000, 1)


def test_drift_is_the_worst_stretch_against_the_first():
    def verdict(*medians):
        soak = [Interval(0, {"analysis": Times(20, p50, None, None, 9)}, 0, {}) for p50 in medians]
        return judge([Runner("openvino", Precision.FP32, soak=soak)], {"drift": 10})[0]

    assert verdict(4, 4.2, 3).passed and verdict(4, 5, 4).value == 25
    assert not verdict(4, 5, 4).passed and not verdict(4, None).passed


@pytest.mark.parametrize("limits", [{"delay.p99": 1}, {"dropped": float("nan")}, {"drift": 5}])
def test_a_limit_that_could_not_be_judged_is_refused(limits):
    with pytest.raises(InputError, match="limit"):
        bench(limits=limits)


@pytest.mark.slow
def test_a_slower_or_missing_figure_is_a_regression(measured):
    old = measured[0] / "a.json"
    assert run("bench", "--compare", old, old).stdout == "No regression\n"
    worse = json.loads(old.read_text())
    worse["runners"][0]["cases"][0]["times"]["paced"]["end to end"]["p50"] *= 2
    del worse["runners"][0]["cases"][0]["times"]["live"]["video delay"]
    Path("b.json").write_text(json.dumps(worse), "utf-8-sig")
    slower, missing = compare_benches(old, "b.json")
    assert "paced, end to end: p50 went" in slower and "no longer measured" in missing
    assert "worse in 1 " in refusal("bench", "--compare", old, "b.json", "--tolerance", 2, status=1)
    with pytest.raises(InputError, match="not a readable file"):
        compare_benches(old, measured[0] / "a.html")


@pytest.mark.parametrize("format", ["rgb24", "nv12", "uyvy422"])
def test_a_stray_pixel_is_counted(monkeypatch, format):
    frame = Frame([screen()]).convert(format)
    with Stream(confirm=0) as stream:
        result = stream.push(frame)
    assert result.lesions and timing.changed_outside_overlay(frame, result) == 0
    planes = draw_overlay(frame, result).planes
    planes[0][5, 5] += 1
    monkeypatch.setattr(timing, "draw_overlay", lambda *_: replace(frame, planes=planes))
    assert timing.changed_outside_overlay(frame, result) == (2 if format == "uyvy422" else 1)


@pytest.mark.parametrize("argument", ["json_file", "html_file"])
def test_an_output_of_another_format_or_in_use_is_refused_before_measuring(argument):
    def fail_if_measuring(done, total):
        pytest.fail("measuring began")

    with pytest.raises(OutputError, match=r"end the name in \.(json|html)"):
        bench(progress=fail_if_measuring, **{argument: "a.pdf"})
    with lock_output(Path("a")), pytest.raises(OutputError, match="another run is writing"):
        bench(progress=fail_if_measuring, **{argument: "a"})


def test_outputs_stay_locked_while_it_measures():
    def take_the_output(done, total):
        with lock_output(Path("a.json")):
            pytest.fail("the output was free")

    with pytest.raises(OutputError, match="another run is writing"):
        bench(json_file="a.json", progress=take_the_output)
    assert not list(Path().iterdir())


def test_a_stored_bench_that_says_f32_compares_with_one_that_says_fp32():
    for precision, milliseconds in (("f32", 5), ("fp32", 9)):
        times = {"count": 10, **dict.fromkeys(["p50", "p95", "p99", "max"], milliseconds)}
        case = {"size": "720p", "times": {"paced": {"end to end": times}}}
        stored = {"model": "polyp", "model_sha256": "0", "rate": 60, "pixel_format": "nv12"}
        stored |= {"format_version": 1, "machine": {}}
        stored["runners"] = [{"backend": "openvino", "precision": precision, "cases": [case]}]
        Path(precision).write_text(json.dumps(stored))
    assert read_bench(Path("f32")).runners[0].precision is Precision.FP32
    assert compare_benches("fp32", "f32") == []
    assert compare_benches("f32", "fp32") == [
        f"openvino fp32, 720p, paced, end to end: {percentile} went from 5.00 to 9.00 ms"
        for percentile in ("p50", "p95")
    ]


def test_a_classifier_is_timed_by_the_patch():
    (runner,) = bench("colorectal-tissue", backend="onnxruntime", seconds=0.01).runners
    assert list(runner.cases[0].times["paced"]) == ["preparing", "network", "end to end"]


def test_a_frame_classifier_is_timed_without_a_stream():
    pytest.importorskip("onnx")
    write_colour_classifier(Path("colours"))
    runner = Runner("onnxruntime", Precision.FP32)
    (case,) = measure(BenchJob(Path("colours"), runner, ["SD"], "uyvy422", 0.01, 1000)).cases
    assert "network" in case.times["paced"]


def test_nvidias_tools_are_read_where_they_are(monkeypatch):
    printed = {
        "nvpmodel": "NV Power Mode: MAXN\n0",
        "trtexec": "[I] H2D Latency: min = 0.01 ms, median = 0.02 ms\n"
        "[I] Latency: min = 0.5 ms, max = 0.9 ms, mean = 0.6 ms, median = 0.57 ms",
        "nvidia-smi": "61, 2520, [N/A]",
        "tegrastats": "RAM 900/7620MB CPU [4%@729,off] GR3D_FREQ 9%@[612] cpu@47.5C GPU@-256C "
        "tj@48.25C VDD_IN 6100mW/5000mW NC 0mW/0mW",
    }
    for tool, text in printed.items():
        Path(tool).write_text(f"#!/bin/sh\necho '{text}'")
        Path(tool).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    assert machine.describe_machine()["Jetson power mode"] == "NV Power Mode: MAXN"
    assert machine.trtexec_milliseconds(Path("a.onnx")) == 0.57
    readings = read_sensors()
    assert {name: readings[name] for name in readings.keys() - {"Memory, MB", "CPU, MHz"}} == {
        "GPU, °C": 61,
        "GPU, MHz": 612,
        "Junction, °C": 48.25,
        "VDD_IN, W": 6.1,
    }


def test_a_pipe_is_refused_as_the_source_before_it_is_opened():
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="only once"):
        bench(source="pipe")


@pytest.mark.slow
def test_a_pipeline_that_names_a_file_in_the_working_folder_is_timed():
    pytest.importorskip("gi")
    Path("own.raw").write_bytes(screen().tobytes() * 3)
    parser = "rawvideoparse format=rgb width={1} height={0} framerate=60/1".format(*screen().shape)
    source = f"gst:filesrc location=own.raw ! {parser}"
    (runner,) = bench("polyp-fast", backend="onnxruntime", source=source, seconds=0.01).runners
    assert runner.error is None and runner.cases[0].live_frames
