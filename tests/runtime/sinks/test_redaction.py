import json
import threading
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import edgegastro
from edgegastro import Frame, InputError, Recorder, Stream, draw_overlay, stream_video
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.models.lesions import Result
from edgegastro.screen import finder
from edgegastro.sinks.redaction import Redactor
from tests.support.commands import frame_lines, refusal, run
from tests.support.pictures import PANEL_WIDTH, flat, mucosa, panning, room, screen, write_video

OUTSIDE = screen(room((400, 360)))
LINE = np.s_[250:275, 255:440]


def written_on(picture, text="DOE, JANE 10:42", ink=(255, 255, 255)):
    return cv2.putText(picture.copy(), text, (260, 270), cv2.FONT_HERSHEY_SIMPLEX, 0.6, ink, 1)


def saved(path="clean.mp4"):
    return [frame.rgb() for frame in edgegastro.open_video(path)]


def record(pictures, **options):
    stream_video(pictures, clean_output="clean.mp4", results="case.jsonl", **options)
    return saved()


def shows(picture):
    return picture.max(axis=2) > 40


@pytest.mark.parametrize("ink", [(255, 255, 255), (0, 0, 0), (0, 255, 0)])
def test_a_ticking_clock_over_tissue_is_covered_from_its_first_frame(ink):
    plain = panning(8)
    written = [written_on(one, f"DOE, JANE 10:4{at}", ink) for at, one in enumerate(plain)]
    frames = record(plain[:3] + written[3:])
    assert all(shows(frame[LINE]).all() for frame in frames[:3])
    for frame, before, after in list(zip(frames, plain, written, strict=True))[3:]:
        assert not shows(frame)[(before != after).any(axis=2)].any()
        assert not shows(frame[:, :190]).any()
        assert shows(frame[:220, 270:530]).all()


@pytest.mark.parametrize(
    ("text", "x"), [("47", 300), ("11", 400), ("Li", 330), ("J.D.", 420), ("DOE, JANE 19", 142)]
)
def test_a_short_word_or_the_end_of_a_line_is_covered_in_a_single_still(text, x):
    written = Image.fromarray(screen())
    ImageDraw.Draw(written).text((x, 180), text, (225, 205, 205), ImageFont.load_default(10))
    still = Redactor().redact(Frame([np.array(written)]), Result([], 640, 360, None)).rgb()
    ink = shows(cv2.absdiff(screen(), np.array(written)))
    assert ink[:, PANEL_WIDTH:].any() and not shows(still)[ink].any()
    assert shows(still[:150, 270:530]).all()


def test_a_popup_is_blanked_in_its_first_frame_and_the_tissue_around_it_stays():
    pictures = panning(4)
    for picture in pictures[2:]:
        picture[130:290, 250:480] = 200
        picture[:] = written_on(picture, ink=(0, 0, 0))
    before, during = record(pictures)[1:3]
    assert shows(before[130:290, 250:480]).all()
    assert not shows(during[145:275, 265:465]).any()
    assert shows(during[:120, 270:530]).all()


def test_outside_the_body_nothing_is_marked_or_saved_and_the_results_say_when():
    dark = screen(flat((8, 8, 8), (400, 360)))
    inside = panning(20)
    frames = record([OUTSIDE] * 5 + inside[:10] + [dark] + inside[10:] + [OUTSIDE] * 10)
    has_tissue = [False] * 5 + [True] * 10 + [False] + [True] * 10 + [False] * 10
    assert [bool(shows(frame).any()) for frame in frames] == has_tissue
    for result, expected in zip(edgegastro.read_results("case.jsonl"), has_tissue, strict=True):
        assert (result.reason is None) == expected
        assert expected or (result.state, result.reason, result.lesions) == (
            "unusable", "no_tissue", []
        )  # fmt: skip
    lines = map(json.loads, Path("case.jsonl").read_text().splitlines())
    scope = [(line["event"], line["since"]) for line in lines if "since" in line]
    assert scope == [("scope_entered", 0.2), ("scope_left", 1.04)]


def test_the_wall_is_saved_and_unusable():
    glow = np.float32([[(190, 85, 15), (225, 120, 40)], [(200, 90, 20), (255, 175, 80)]])
    wall = screen(cv2.resize(glow, (400, 360), interpolation=cv2.INTER_CUBIC).clip(0, 255))
    frame = record([screen()] + [wall] * 10)[-1]
    assert shows(frame[70:290, 210:590]).all()
    assert frame_lines("case.jsonl")[-1]["reason"] == "against_wall"


def test_both_pictures_of_a_split_view_are_analysed_saved_and_stored():
    split = flat((8, 8, 8), (800, 400))
    split[20:380, 10:410], split[50:350, 430:790] = mucosa(), mucosa(size=(360, 300))
    (frame,) = record([split], confirm=0)
    assert shows(frame[20:380, 10:410]).mean() > 0.99 < shows(frame[50:350, 430:790]).mean()
    (result,) = edgegastro.read_results("case.jsonl")
    assert [one.box[0] for one in result.view.pictures] == pytest.approx([10, 430], abs=4)
    assert {lesion.box[0] > 420 for lesion in result.lesions} == {False, True}


def test_a_stored_view_that_takes_in_the_panel_is_not_trusted():
    with Stream() as stream:
        result = stream.push(screen())
    stale = replace(result, view=FieldOfView.whole((640, 360)), view_is_current=False)
    still = draw_overlay(written_on(screen()), stale, keep_border=False).rgb()
    assert not shows(still[:100, :190]).any() and not shows(still[258:270, 262:400]).any()
    assert shows(still[:60, 270:530]).all()


def test_a_live_picture_does_not_wait_for_the_screen_model_but_its_recording_does(monkeypatch):
    released, map_tissue = threading.Event(), finder.map_tissue

    def held(thumbnail):
        assert released.wait(60)
        return map_tissue(thumbnail)

    monkeypatch.setattr(finder, "map_tissue", held)
    with Stream(live=True) as stream:
        stream.attach(Recorder("clean.mp4", marks=False))
        states = [stream.push(one, at / 25).state for at, one in enumerate([screen(), OUTSIDE])]
        released.set()
        deadline = time.monotonic() + 60
        while stream.push(OUTSIDE, stream.summary.frames / 25).reason != "no_tissue":
            assert time.monotonic() < deadline
            time.sleep(0.04)
    assert states == ["starting"] * 2
    assert [shows(frame).any() for frame in saved()[:2]] == [True, False]


def test_a_failing_screen_model_is_a_fault_and_saves_nothing(monkeypatch):
    def fail(thumbnail):
        raise edgegastro.BackendError("it broke")

    monkeypatch.setattr(finder, "map_tissue", fail)
    (frame,) = record([screen()])
    assert not shows(frame).any()
    assert frame_lines("case.jsonl")[0]["error"] == "it broke"


def test_keep_border_saves_everything():
    (frame,) = record([written_on(OUTSIDE)], keep_border=True)
    assert np.abs(frame.astype(int) - written_on(OUTSIDE)).mean() < 6


def test_a_view_by_hand_is_analysed_and_saved_whatever_it_shows_but_for_its_writing():
    write_video("phantom.mp4", [written_on(screen(np.maximum(room((400, 360)), 70)))] * 3)
    run("stream", "phantom.mp4", "--view", "250,60,550,300", "--results", "case.jsonl",
        "--clean-output", "clean.mp4")  # fmt: skip
    edgegastro.replay("phantom.mp4", "case.jsonl", clean_output="replayed.mp4")
    assert {line["state"] for line in frame_lines("case.jsonl")} == {"active"}
    ink = shows(written_on(np.zeros((360, 640, 3), np.uint8)))
    for frame in saved()[0], saved("replayed.mp4")[0]:
        assert shows(frame[64:220, 254:546]).mean() > 0.9
        assert not shows(frame[:, :245]).any() and not shows(frame)[ink].any()
    assert "--view ends at" in refusal("stream", "phantom.mp4", "--view", "0,0,641,360")


@pytest.mark.parametrize("view", [(0, 0, 8, 100), (50, 0, 20, 100), (-2, 0, 99, 99), (0, 0, 99)])
def test_a_view_that_is_no_box_is_refused(view):
    with pytest.raises(InputError, match="x0,y0,x1,y1"):
        Stream(view=view)


@pytest.mark.parametrize("format", ["nv12", "uyvy422", "yuv444p", "bgr24"])
def test_blanking_keeps_the_frames_format_and_the_tissues_own_values(format):
    frame = Frame([written_on(screen())]).convert(format)
    with Stream() as stream:
        stream.paused = True
        still = draw_overlay(frame, stream.push(frame), keep_border=False)
    assert still.format == format
    assert np.array_equal(still.rgb()[:200, 270:530], frame.rgb()[:200, 270:530])
    assert still.rgb()[258:270, 262:400].max() <= 2
