import csv
import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgegastro import Classifier, InputError, classify_slides, read_image, save_patches
from edgegastro.datasets.classes import class_samples
from tests.support.commands import refusal, run
from tests.support.pictures import flat, save
from tests.support.tissue import GLASS, two_sections, write_slide

EXPECTED = {
    (column, row): "dense" if column < 5 else "sparse"
    for column in (1, 2, 3, 4, 6, 7, 8, 9)
    for row in (2, 3, 4, 5)
}


def labels(path):
    rows = csv.DictReader(Path(path).read_text().splitlines())
    return {
        (int(row["x"]) / int(row["width"]), int(row["y"]) / int(row["height"])): row["label"]
        for row in rows
    }


@pytest.mark.parametrize(("scale", "levels"), [(1, 1), (2, 2), (6, 2)])
def test_patches_have_the_models_width_at_any_magnification(classifier, scale, levels):
    slide = write_slide("a.tif", two_sections(scale), 0.5 / scale, levels)
    summary = classify_slides(slide, "out", model=classifier).summaries[slide]
    assert labels("out/a.csv") == EXPECTED and summary["patch_pixels"] == [48 * scale] * 2
    assert summary["classes"] == {"dense": 16, "sparse": 16}
    assert summary["tissue_mm2"] == pytest.approx(32 * 0.024**2, abs=1e-4)
    first = json.loads(Path("out/a.geojson").read_text())["features"][0]
    assert first["geometry"]["coordinates"][0][::4] == [[48 * scale, 96 * scale]] * 2
    assert first["properties"]["classification"]["name"] == "dense"
    assert read_image("out/a.png").shape[1] > 1000


@pytest.mark.parametrize("mpp", [None, 264.6, 0.0005])
def test_no_or_implausible_spacing_is_refused_until_it_is_given(classifier, mpp):
    arguments = (
        "slide",
        write_slide("a.tif", two_sections(), mpp),
        "--model",
        classifier,
        "--out",
        "out",
    )
    assert "--mpp" in refusal(*arguments)
    assert "32 patches of tissue, 50% dense" in run(*arguments, "--mpp", 0.5).stdout


@pytest.mark.parametrize(("side", "cause"), [(200, "no tissue"), (20, "smaller than one patch")])
def test_a_slide_without_a_patch_of_tissue_fails(classifier, side, cause):
    slide = save("a.png", flat(GLASS, (side, side)))
    assert cause in refusal("slide", slide, "--model", classifier, "--out", "out", "--mpp", 0.5)
    assert not list(Path("out").glob("a.*"))


def test_the_page_needs_no_other_file_and_keeps_names_as_text(classifier):
    slide = write_slide("<b>&.tif", two_sections())
    assert not classify_slides(slide, "out", model=classifier).failures
    page = Path("out/<b>&.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;&amp;.tif" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 1 + 2 + 2 * 8 and all(one.startswith("data:image/") for one in sources)
    assert page.count("<td>0.009</td><td>50.0%</td>") == 2


def test_a_cohort_goes_past_a_bad_slide_resumes_and_overwrites_nothing(classifier):
    Path("slides").mkdir()
    for name in "acd":
        write_slide(f"slides/{name}.tif", two_sections())
    Path("slides/b.svs").write_text("no slide")

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        classify_slides("slides", "out", model=classifier, progress=interrupt)
    written = Path("out/a.csv").stat().st_mtime_ns
    Path("out/d.csv").write_text("someone's own")
    cohort = classify_slides("slides", "out", model=classifier)
    assert [path.stem for path in cohort.summaries] == ["a", "c"]
    assert "overwrite=True" in cohort.failures[Path("slides/d.tif")] and len(cohort.failures) == 2
    assert Path("out/a.csv").stat().st_mtime_ns == written
    assert Path("out/d.csv").read_text() == "someone's own"
    assert not classify_slides("slides", "out", model=classifier, min_tissue=0.2).summaries


def test_subfolders_are_mapped_with_the_model_opened_once(classifier, monkeypatch):
    opened = []
    monkeypatch.setattr(
        "edgegastro.workflows.slide.Classifier",
        lambda *arguments: opened.append(arguments) or Classifier(*arguments),
    )
    for folder in ("slides/one", "slides/two"):
        Path(folder).mkdir(parents=True)
        write_slide(f"{folder}/a.tif", two_sections())
    assert not classify_slides("slides", "out", model=classifier).failures
    assert labels("out/one/a.csv") == labels("out/two/a.csv") == EXPECTED and len(opened) == 1


@pytest.mark.slow
def test_a_cluster_finishes_though_a_worker_is_killed_midway(classifier):
    from distributed import LocalCluster

    slides = [write_slide(f"{index}.tif", two_sections(3), 0.5, 1) for index in range(6)]
    Path("bad.tif").write_text("no slide")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, ThreadPoolExecutor() as pool:
        options = {"model": classifier, "scheduler": cluster.scheduler_address}
        running = pool.submit(classify_slides, [*slides, "bad.tif"], "out", **options)
        while len(list(Path("out").glob(".*.unfinished"))) < 2:
            assert not running.done(), running.result()
            time.sleep(0.005)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        cohort = running.result(120)
    assert set(cohort.summaries) == set(slides) and list(cohort.failures) == [Path("bad.tif")]
    classify_slides(slides[0], "here", model=classifier)
    assert all(labels(f"out/{slide.stem}.csv") == labels("here/0.csv") for slide in slides)


def region(name, x0, y0, x1, y1, *holes):
    rings = [[(a, b), (c, b), (c, d), (a, d), (a, b)] for a, b, c, d in [(x0, y0, x1, y1), *holes]]
    geometry = {"type": "Polygon", "coordinates": rings}
    return {"geometry": geometry, "properties": {"classification": {"name": name}}}


def test_annotated_regions_become_a_training_set():
    slide = write_slide("case 1.tif", two_sections())
    regions = [
        region("Tumor", 0, 0, 260, 400, (96, 144, 144, 192)),
        region("../x", 288, 96, 400, 192),
    ]
    Path("case 1.geojson").write_text(json.dumps({"features": regions}), encoding="utf-8-sig")
    cohort = save_patches(slide, ".", "set", microns=24, pixels=48)
    assert not cohort.failures
    assert cohort.summaries[slide]["classes"] == {"Tumor": 15, "___x": 4}
    samples = class_samples(Path("set"))
    assert len(samples) == 19 and {sample.group for sample in samples} == {"case 1"}
    assert (read_image("set/Tumor/case 1_x48_y96.png") == two_sections()[96:144, 48:96]).all()
    Path("case 1.geojson").write_text("[]")
    assert "no area with a class" in refusal("slide", slide, "--annotations", ".", "--out", "other")
    with pytest.raises(InputError, match="must be a folder"):
        save_patches(slide, "nowhere", "set")
    with pytest.raises(InputError, match="`pixels` must be"):
        save_patches(slide, ".", "set", pixels=0, overwrite=True)


def test_real_svs_and_dicom_slides(data, classifier):
    cohort = classify_slides(data / "slides", "out", model=classifier)
    (svs,), (dicom,) = cohort.summaries.values(), cohort.failures.values()
    assert svs["mpp"] == [0.499] * 2 and 0.3 < svs["tissue_mm2"] < 0.8 and "no tissue" in dicom
