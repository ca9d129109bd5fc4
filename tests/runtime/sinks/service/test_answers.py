import io
import json
from dataclasses import replace
from itertools import islice
from pathlib import Path
from time import monotonic

import numpy as np
import pytest
from PIL import Image

from edgegastro import Frame, ResultsWriter
from edgegastro.sinks.still_saver import StillSaver
from edgegastro.sinks.style import OUTLINE
from tests.support.drawn import wait_until
from tests.support.pictures import PANEL_WIDTH, screen
from tests.support.service import lines_of


def test_health_fails_without_a_signal_with_a_failed_output_and_when_frames_stop(
    client, stream, monkeypatch
):
    def health():
        status, body = client.get("/health", token=None)
        return status, body["state"], body["looking"]

    assert health() == (200, "active", True)
    stream.signal_lost()
    assert health() == (503, "no_signal", False)
    stream.paused = True
    stream.push(screen())
    assert health() == (200, "paused", False)
    stream.summary.sink_errors["recording"] = "cannot write /cases/Meyer/video.mp4"
    status, body = client.get("/health")
    assert (status, body["failed_outputs"]) == (503, ["recording"]) and "Meyer" not in str(body)
    stream.summary.sink_errors.clear()
    monkeypatch.setattr("edgegastro.sinks.service.served_stream.STALLED_AFTER", 0)
    assert health() == (503, "no_signal", False)


def test_metrics_are_for_prometheus_and_tell_of_no_lesion_or_case(client, stream):
    from prometheus_client.parser import text_string_to_metric_families

    stream.start_case("Meyer")
    assert stream.push(Frame([screen()], arrived=monotonic() - 0.3)).lesions
    stream.summary.reconnections, stream.summary.skipped_frames = 2, 3
    stream.summary.sink_drops["window"] = 4
    text = client.get("/metrics", token=None)[1].decode()
    figures = {
        (sample.name.removeprefix("edgegastro_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("state", "active"): 1,
        ("state", "fault"): 0,
        ("looking",): 1,
        ("frames_total", "active"): 2,
        ("dropped_frames_total", "late"): 3,
        ("output_dropped_frames_total", "window"): 4,
        ("reconnections_total",): 2,
        ("picture_delay_seconds_count",): 1,
        ("picture_delay_seconds_bucket", "0.2"): 0,
        ("mark_age_seconds_count",): 2,
    }
    assert {key: figures[key] for key in expected} == expected
    assert "Meyer" not in text and "lesion" not in text


def test_events_are_the_lines_of_the_results_and_end_with_the_stream(client, stream):
    stream.attach(ResultsWriter("a.jsonl"))
    with client.open("GET", "/events") as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        lines = lines_of(response)
        assert next(lines)["state"] == "active"
        stream.mark_landmark()
        stream.push(screen())
        landmark, frame = islice(lines, 2)
        stream.push(screen())
        stream.close()
        rest = [line.get("event", "frame") for line in lines]
    assert (landmark["event"], landmark["name"]) == ("landmark", "caecum")
    saved = map(json.loads, Path("a.jsonl").read_text().splitlines())
    saved = next(line for line in saved if "frame" in line)
    assert frame["lesions"] == saved["lesions"] != [] and rest == ["frame"]


def test_control_pauses_hides_and_runs_a_case(client, stream):
    request = {"paused": True, "marks_hidden": True, "threshold": 0.7, "start_case": "A 1"}
    status, body = client.control(request)
    assert status == 200 and body["case"] == {"number": 1, "id": "A 1"}
    result = stream.push(screen())
    assert (result.state, result.marks_hidden, result.case.id) == ("paused", True, "A 1")
    assert stream.threshold == 0.7
    assert client.get("/control")[1]["state"] == "paused"
    assert client.control({"end_case": True, "sensitivity": "normal"})[1]["case"] is None


def test_a_still_is_saved_or_else_refused(client, stream):
    status, body = client.control({"still": True})
    assert status == 400 and "StillSaver" in body["error"]
    stream.attach(StillSaver("stills", keep_border=True))
    assert client.control({"still": True})[0] == 200
    stream.push(screen())
    wait_until(lambda: list(Path().glob("stills/still-*.png")))


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "must be JSON"),
        (b"\xff\xfe{", 400, "must be JSON"),
        (b"[" * 4000, 400, "must be JSON"),
        (b"[1]", 400, "must be an object"),
        (b'{"paused": true, "pasued": true}', 400, "no control 'pasued'"),
        (b'{"paused": "false"}', 400, "true or false"),
        (b'{"paused": true, "threshold": NaN}', 400, "threshold"),
        (b'{"paused": true, "threshold": 1' + b"0" * 400 + b"}", 400, "threshold"),
        (b'{"paused": true, "start_case": "\\ud800"}', 400, "one line of text"),
        (b'{"paused": true}' + b" " * 5000, 413, "4096"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_wrong_request_changes_nothing(client, stream, body, status, words):
    answer = client.ask("POST", "/control", body)
    assert answer[0] == status and words in answer[1]["error"] and not stream.paused


def test_the_picture_is_blanked_and_marked_and_goes_with_the_signal(client, stream, service):
    def picture():
        status, jpeg = client.get("/picture.jpg")
        assert status == 200
        return np.asarray(Image.open(io.BytesIO(jpeg))).astype(int)

    def marked(rgb):
        return (np.abs(rgb - OUTLINE).max(axis=2) < 90).sum()

    shown = picture()
    assert shown.shape == (720, 1280, 3) and marked(shown) > 500 and shown[360, 600].max() > 100
    assert shown[:600, : 2 * PANEL_WIDTH - 24].max() < 10
    stream.marks_hidden = True
    result = stream.push(screen())
    assert marked(picture()) == 0
    # Even a result whose old view lies over the patient's details shows none of them.
    whole = result.view.whole((640, 360))
    service.submit(replace(result, view=whole, view_is_current=False), Frame([screen()]))
    assert picture()[16:600, 16 : 2 * PANEL_WIDTH - 24].max() < 10
    stream.signal_lost()
    assert client.get("/picture.jpg")[0] == 503
