"""`convert` to a table and to COCO."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgegastro import InputError, OutputError, read_results, replay, report
from edgegastro.datasets.folders import read_samples
from edgegastro.workflows.convert.conversion import convert
from edgegastro.workflows.convert.study_fields import StudyFields, settle_fields
from tests.support.cases import CASE_IDS, LESION_FRAMES
from tests.support.commands import refusal, run
from tests.support.pictures import PANEL_WIDTH


def rows(path="out.csv"):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def coco(folder="out"):
    return json.loads(Path(folder, "annotations/instances_default.json").read_text())


@pytest.mark.parametrize("results", ["cases", "day.jsonl"])
def test_a_table_has_a_row_for_each_lesion_and_no_formula(day, results):
    done = convert(day / results, "out.csv", to="csv")
    assert (done.cases, done.lesions) == (2, 2)
    assert [row["case_id"] for row in rows()] == ["'" + CASE_IDS[0], CASE_IDS[1]]
    assert all(row["label"] and float(row["first_seconds"]) < 0.3 for row in rows())
    marked = sum(bool(result.lesions) for result in read_results(day / "day.jsonl"))
    assert sum(int(row["marked_frames"]) for row in rows()) == marked
    with pytest.raises(OutputError, match="exists"):
        convert(day / results, "out.csv", to="csv")


def test_the_command_converts_and_names_its_own_flags(day):
    assert "2 cases, 2 lesions" in run("convert", day / "cases", "--to=csv", "--out=a.csv").stdout
    error = refusal("convert", day / "cases", "--to=csv", "--out=b.csv", "--patient-id=7")
    assert "--patient-id has no use with --to csv" in error


def test_results_of_the_first_release_convert(stored_by_0_1_0):
    results = next(Path().rglob("*.jsonl"))
    tracks = {lesion.id for result in read_results(results) for lesion in result.lesions}
    convert(results, "out.csv", to="csv")
    assert tracks and {int(row["track_id"]) for row in rows()} == tracks


def test_coco_frames_are_chosen_blanked_and_read_back_by_case(day, caplog):
    convert(day / "day.jsonl", "out", to="coco", video=day / "source.mp4")
    content = coco()
    assert "model-labelled" in content["info"]["description"]
    assert {image["chosen_as"] for image in content["images"]} == {"best", "doubtful", "unmarked"}
    assert not any(id in json.dumps(content, ensure_ascii=False) for id in CASE_IDS)
    results = list(read_results(day / "day.jsonl"))
    samples = read_samples(Path("out"))
    assert "is model-labelled" in caplog.text
    assert len({sample.group for sample in samples}) == 2 and len(samples) == len(content["images"])
    clear = []
    for sample in samples:
        picture, mask = sample.read()
        marked = results[int(sample.image.stem[-6:])].mask
        assert not picture[:, : PANEL_WIDTH - 10].any() and picture[180, 400].any()
        assert (mask ^ marked).sum() <= 0.05 * marked.sum()
        clear += [] if marked.any() else [sample.group]
    assert len(clear) == len(set(clear)) == 2  # a case's clear frames are all much alike


def test_coco_replaces_only_its_own_files_and_only_on_success(day):
    convert(day / "cases", "out", to="coco")
    Path("out/notes.txt").touch()
    before = sorted(Path("out").rglob("*"))
    with pytest.raises(OutputError, match="not empty"):
        convert(day / "cases", "out", to="coco")
    case = min((day / "cases").iterdir())
    replay(case / "video.mp4", case / "results.jsonl", output="marked.mp4")
    with pytest.raises(InputError, match="marks drawn in"):
        convert(case, "out", to="coco", video="marked.mp4", overwrite=True)
    assert sorted(Path("out").rglob("*")) == before
    convert(case, "out", to="coco", max_frames=1, overwrite=True)
    (image,) = Path("out/images").iterdir()
    assert Path("out/notes.txt").exists() and np.asarray(Image.open(image)).any()
    assert coco()["images"][0]["frame"] < LESION_FRAMES


def test_a_folder_of_results_finds_videos_of_their_names(day):
    for folder, name, source in (("a", "x.jsonl", "day.jsonl"), ("b", "x.MP4", "source.mp4")):
        Path(folder).mkdir()
        shutil.copy(day / source, Path(folder, name))
    assert convert("a", "out", to="coco", video="b", case=2, max_frames=1).pictures == 1


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        ("day.jsonl", {"to": "coco"}, "need its video"),
        ("day.jsonl", {"to": "csv", "case": "none"}, "choose one with `case`"),
        ("day.jsonl", {"to": "xml"}, "`to` must be"),
        (
            "day.jsonl",
            {"to": "csv", "study": StudyFields(patient_id="7")},
            "`patient_id` has no use",
        ),
        ("cases", {"to": "coco", "video": __file__}, "`video` suits one"),
        ("source.mp4", {"to": "csv"}, "not a results file"),
    ],
)
def test_a_refusal_leaves_nothing(day, results, options, message):
    with pytest.raises(InputError, match=message):
        convert(day / results, "out", **options)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "field",
    [
        {"patient_id": "a\\b"},
        {"patient_name": "ü" * 33},
        {"birth_date": "1970-02-30"},
        {"sex": "male"},
        {"accession_number": "1" * 17},
        {"study_uid": "1.02"},
    ],
)
def test_a_field_that_does_not_fit_dicom_is_named(field):
    with pytest.raises(InputError, match=f"`{next(iter(field))}` must"):
        settle_fields(StudyFields(**field), None)


def test_a_file_that_is_named_as_a_cases_hides_no_other_results(day):
    Path("in").mkdir()
    for name in ("results.jsonl", "second.jsonl"):
        shutil.copy(day / "day.jsonl", Path("in", name))
    assert convert("in", "out.csv", to="csv").cases == 4


def test_a_table_goes_into_a_pipe_which_stays_one(day):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        convert(day / "cases", "pipe", to="csv")
        assert Path("pipe").is_fifo() and pipe.read().startswith(b"results,case_id")


def test_a_tilde_is_the_home_folder_as_it_is_for_a_stream(day, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    shutil.copy(day / "day.jsonl", "a.jsonl")
    convert("~/a.jsonl", "~/a.csv", to="csv")
    report("~/a.jsonl", "~/a.html", case=1)
    assert {path.name for path in Path().iterdir()} == {"a.jsonl", "a.csv", "a.html"}
