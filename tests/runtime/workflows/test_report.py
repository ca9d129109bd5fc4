"""The report's figures, its choice of pictures, and its limits."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edgegastro import InputError, read_results, replay, report, stream_video
from edgegastro.video.container import ContainerSource
from edgegastro.workflows.report.key_pictures import key_pictures
from edgegastro.workflows.report.procedure import Procedure
from tests.support.commands import run
from tests.support.pictures import PANEL_WIDTH, flat, mucosa, save, screen, write_video
from tests.support.recordings import QUICK, case_pictures

STARTED = "2027-03-01T09:30:00+01:00"
VIEW = [[200, 0], [600, 0], [600, 360], [200, 360]]


def mark(id, side=80, label="polyp", score=0.9):
    x0, y0, x1, y1 = 440 - side // 2, 162 - side // 2, 440 + side // 2, 162 + side // 2
    return {"id": id, "box": [x0, y0, x1, y1], "score": score, "label": label}


def case(event, number=1, id=None):
    return {"event": event, "number": number, "id": id, "started": STARTED}


def write_results(steps, period=1, **header):
    """Each step is an event, or a frame: "out" of the body, a state, or its own keys."""
    lines = [{"format": "edgegastro-results", "format_version": 1, "started": STARTED, **header}]
    frame, had_view = 0, False
    for step in steps:
        time = round(frame * period, 6)
        if isinstance(step, dict) and "event" in step:
            lines.append({"time": time, **step})
            continue
        if (step != "out") != had_view:
            had_view = not had_view
            lines.append({"event": "view", "time": time, "outline": VIEW if had_view else None})
        keys = step if isinstance(step, dict) else {"state": step.replace("out", "unusable")}
        empty = {"width": 640, "height": 360, "state": "active", "lesions": []}
        lines.append({"frame": frame, "time": time, **empty, **keys})
        frame += 1
    lines.append({"event": "summary", "ending": "finished"})
    Path("a.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return "a.jsonl"


def pictures_in(page):
    found = re.findall(r'base64,([^"]+)', Path(page).read_text())
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(one)))) for one in found]


def test_the_figures_at_the_top():
    steps = [case("case_started", id='</style><script>"'), *["out"] * 10, *["active"] * 30]
    steps += [{"event": "landmark", "name": "caecum"}, *["active"] * 20, *["out"] * 2]
    steps += [{"lesions": [mark(7, label="adenoma")], "labels": {"site": "<b>colon"}}] * 8
    steps += [{"event": "landmark", "name": "rectum"}, *["active"] * 10, *["out"] * 20]
    results = write_results([*steps, case("case_ended")], classes=["adenoma", "hyperplastic"])
    procedure, page = report(results, "a.html"), Path("a.html").read_text()
    assert (procedure.seconds, procedure.seconds_in_body) == (100, 70)
    assert (procedure.withdrawal_seconds, procedure.share_looking) == (40, 0.68)
    assert procedure.share_looking_in_body == 68 / 70 and 'class="warning"' not in page
    top = page[page.index("<body>") : page.index("Timeline")]
    for words in ("2027-03-01", "&lt;script&gt;", "1 Adenoma", "1 min 10 s", "40.0 s", "68%"):
        assert words in top
    assert "&lt;b&gt;colon, 8.0 s" in page and "<script" not in page and page.count("</style>") == 1


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (["active", *["out"] * 60], "no tissue"),
        ([*["out"] * 5, "active", *["paused"] * 3, *["active"] * 9], "paused"),
        (["fault"] * 3, "the model failed"),
    ],
)
def test_a_run_that_hardly_looked_says_so_first(steps, cause):
    report(write_results(steps, 0.2), "a.html")
    top = Path("a.html").read_text().partition('class="facts"')[0]
    assert "was looking for only" in top and f"main cause: {cause}" in top


def test_several_cases_in_one_file_are_never_mixed():
    steps = [{"lesions": [mark(1)]}, case("case_started", 1, "A"), {"lesions": [mark(2)]}]
    steps += [case("case_ended", 1, "A"), case("case_started", 2, "B"), "active"]
    results = write_results([*steps, {"lesions": [mark(3), mark(4)]}, "active"])
    with pytest.raises(InputError, match=r"cases 1 \(A\), 2 \(B\); choose one with `case`"):
        report(results, "a.html")
    assert list(report(results, "a.html", case="A").findings) == [2]
    second = report(results, "b.html", case=2)
    assert [(id, one.number) for id, one in second.findings.items()] == [(3, 1), (4, 2)]
    assert (second.start, second.end) == (2, 4)
    assert "no case was open are left out: 1" in Path("b.html").read_text()


def test_a_lesions_picture_is_its_largest_sharp_one_and_not_its_surest():
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 25, (360, 400)), (0, 0), 1)
    tissue = np.clip(mucosa() + noise[..., None], 0, 255).astype(np.uint8)
    moved, unfocused = cv2.blur(tissue, (15, 1)), cv2.GaussianBlur(tissue, (0, 0), 3)
    video = write_video("a.mp4", list(map(screen, [tissue, tissue, moved, tissue, unfocused])))
    marks = [mark(1, 12, score=0.99), mark(1, 90), mark(1, 150), mark(1, 120), mark(1, 160)]
    stored = read_results(write_results([{"lesions": [one]} for one in marks], 1 / 25))
    first, chosen = key_pictures(stored, video, Procedure(stored).findings.values(), [0])
    assert (first.result.frame, first.finding, chosen.result.frame) == (0, None, 3)
    assert chosen.frame.rgb()[:, : PANEL_WIDTH - 8].max() < 20 < chosen.frame.rgb().mean()


@pytest.mark.parametrize(("name", "most_decoded"), [("a.mp4", 30), ("a.mkv", 30), ("a.ts", 50)])
def test_lesions_far_apart_are_sought_where_the_video_can_seek(name, most_decoded, monkeypatch):
    pictures = [flat((5 * second, 80, 64), (64, 36)) for second in range(40)]
    video = write_video(name, pictures, ticks=range(0, 1000, 25), options={"g": "2"})
    size = {"width": 64, "height": 36}
    steps = [size | {"lesions": [mark(n)] * (n in (1, 15, 25, 38, 50))} for n in range(52)]
    stored, decoded = read_results(write_results(steps)), []
    monkeypatch.setattr("edgegastro.workflows.report.key_pictures.check_video", lambda *_: None)
    read = ContainerSource.read_frames
    counted = lambda source: (decoded.append(one) or one for one in read(source))  # noqa: E731
    monkeypatch.setattr(ContainerSource, "read_frames", counted)
    keys = list(key_pictures(stored, video, Procedure(stored).findings.values(), keep_border=True))
    assert [key.result.frame for key in keys] == [1, 15, 25, 38] and len(decoded) <= most_decoded
    assert [round(key.frame.rgb()[..., 0].mean() / 5) for key in keys] == [1, 15, 25, 38]


def test_a_video_is_read_past_a_picture_only_until_it_matches_again(monkeypatch):
    pictures, slowly = case_pictures(1, 14), {"ticks": range(0, 182, 13), "options": QUICK}
    stream_video(write_video("a.mp4", pictures, **slowly), results="a.jsonl", model="polyp-fast")
    monkeypatch.setattr("edgegastro.workflows.report.key_pictures.check_video", lambda *_: None)
    stored = read_results("a.jsonl")
    write_video("later.mp4", [*pictures[:3], *(one[::-1] for one in pictures[3:])], **slowly)
    assert len(list(key_pictures(stored, "later.mp4", frames=[2], keep_border=True))) == 1
    with pytest.raises(InputError, match="their pictures differ"):
        list(key_pictures(stored, "later.mp4", frames=[3], keep_border=True))


def test_a_still_that_was_saved_whole_is_blanked_and_a_missing_one_is_named():
    save("elsewhere/one.png", screen())
    steps = [{"event": "still", "name": "one.png"}, "active"]
    steps += [{"event": "still", "name": "../elsewhere/one.png/two.png"}, "active"]
    report(write_results(steps), "a.html", stills="elsewhere")
    (picture,) = pictures_in("a.html")
    assert picture.shape[1] / picture.shape[0] < 1.2
    assert "two.png was not found" in Path("a.html").read_text()


def test_thousands_of_tracks_give_a_page_of_bounded_size(monkeypatch):
    monkeypatch.setattr("edgegastro.workflows.report.pictures.MAX_LESION_PICTURES", 4)
    monkeypatch.setattr("edgegastro.workflows.report.pictures.MAX_BYTES", 20_000)
    video = write_video("a.mp4", [screen()] * 10, options=QUICK)
    steps = [{"lesions": [mark(10 + 300 * n + k) for k in range(300)]} for n in range(10)]
    for step in steps[4:]:
        step["lesions"].append(mark(1))
    procedure = report(write_results(steps, 1 / 25), "a.html", video=video, keep_border=True)
    page = Path("a.html").read_text()
    assert len(procedure.findings) == page.count('id="lesion-') == 3001
    assert len(pictures_in("a.html")) == 4 and '<figure id="lesion-1501">' in page
    assert len(page) < 300 * 3001 and page.count("<rect") < 20


@pytest.mark.slow
def test_from_the_command_line_a_case_folder_is_all_that_a_report_needs():
    video = write_video("a.mp4", [screen(np.roll(mucosa(), n, axis=1)) for n in range(6)])
    run("stream", video, "--cases", "cases", "--case-id", "A/1", "--backend", "onnxruntime")
    (folder,) = Path("cases").iterdir()
    assert "1 lesions" in run("report", folder, "--out", "a.html").stdout
    assert len(pictures_in("a.html")) == 1 and "<b>A/1</b>" in Path("a.html").read_text()


def test_a_cases_folder_is_replayed_and_is_reported_even_with_its_video_damaged(day):
    folder = Path(shutil.copytree(min((day / "cases").iterdir()), "case"))
    assert replay(folder).frames == read_results(folder).summary.frames
    with pytest.raises(InputError, match="not a case's folder"):
        replay(folder / "video.mp4")
    (folder / "video.mp4").write_bytes(bytes(100))
    assert report(folder, "a.html").findings and "video is damaged" in Path("a.html").read_text()
    with pytest.raises(InputError):
        report(folder, "b.html", video=folder / "video.mp4")
