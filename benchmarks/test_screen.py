"""Both errors of blanking: writing and scenes that get saved, and tissue that gets lost.

`EDGEGASTRO_SCREENS` names a folder of test clips, which must not come from the training generator.
Beside each NAME.mp4 lies a lossless NAME.truth.mkv: 255 is tissue, and 128 must not be saved.
"""

import json
import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import edgegastro
from benchmarks import short_words
from edgegastro.imaging.stills import images_under
from edgegastro.models.bundle import ASSETS
from edgegastro.models.lesions import Result
from edgegastro.pipeline.signal_monitor import SignalMonitor
from edgegastro.screen.finder import ViewFinder, thumbnail_of, view_of_still
from edgegastro.screen.writing import WritingFinder
from edgegastro.sinks.redaction import Redactor, blanked

TISSUE, SECRET = 255, 128
VISIBLE = 40  # grey levels
UNSEEN_SETS = [
    "kvasir-seg/val/images",
    "kvasir-seg/test/images",
    "neopolyp/val/images",
    "neopolyp/test/images",
    "gastric-polyps/val/images",
    "cp-child/val",
    "polypgen/clear/val",
    "cvc-clinicdb/images",
]
MOSTLY_SEEN_SETS = ["edd2020/images", "polypgen/unmasked", "polypgen/blurred"]
UNSEEN_FONTS = sorted(Path("/usr/share/fonts").rglob("Liberation*.ttf"))
needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")


def words_in(pictures):
    """What Tesseract reads in each picture, if that is a word or a number of some length."""
    Image.fromarray(pictures[0]).save(
        "pages.tif", save_all=True, append_images=map(Image.fromarray, pictures[1:])
    )
    command = ["tesseract", "pages.tif", "-", "--psm", "11"]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    read = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return [set(re.findall(r"[A-Z]{4,}|\d{4,}", page)) for page in read.stdout.split("\f")]


def grey(frame):
    return cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2GRAY)


def as_a_still(frame):
    """What a still or a report keeps of a frame, with no earlier frame to go by."""
    return Redactor().redact(frame, Result([], *frame.size, None))


def errors(source, saved, truth):
    """Whether a secret shows, and the pixels of visible tissue: those kept, and all of them."""
    secret = cv2.dilate((truth == SECRET).view(np.uint8), None) > 0  # dark ink shows by its ground
    tissue = (truth == TISSUE) & (source > VISIBLE)
    kept = np.count_nonzero(tissue & (saved > source // 2))
    return (saved[secret] > VISIBLE).any(), kept, np.count_nonzero(tissue)


@needs_tesseract
def test_composed_clips(note, tmp_path, monkeypatch):
    if "EDGEGASTRO_SCREENS" not in os.environ:
        pytest.skip("set EDGEGASTRO_SCREENS to a folder of clips with their truth")
    clips = sorted(Path(os.environ["EDGEGASTRO_SCREENS"]).resolve().rglob("*.mp4"))
    monkeypatch.chdir(tmp_path)
    totals, pages, originals, least_kept = {"video": [], "stills": []}, [], [], 1
    with edgegastro.Segmenter() as segmenter:
        for clip in clips:
            recorder = edgegastro.Recorder("saved.mp4", marks=False, overwrite=True)
            with edgegastro.Stream(backend=segmenter.backend) as stream:
                stream.paused = True  # the lesion model has no part in this
                stream.run(edgegastro.open_video(clip), [recorder])
            rows = []
            with av.open(str(clip.with_suffix(".truth.mkv"))) as truths:
                videos = edgegastro.open_video(clip), edgegastro.open_video("saved.mp4")
                frames = zip(*videos, truths.decode(video=0), strict=True)
                for index, (source, saved, truth) in enumerate(frames):
                    before, after, truth = grey(source), grey(saved), truth.to_ndarray()
                    rows.append(errors(before, after, truth))
                    if index % 5 == 0:
                        totals["stills"].append(errors(before, grey(as_a_still(source)), truth))
                    if index in (0, 20):
                        pages.append(after)
            originals.append(before)
            leaks, kept, tissue = np.sum(rows, axis=0)
            totals["video"] += rows
            least_kept = min(least_kept, kept / tissue)
            if leaks or kept < 0.99 * tissue:
                note(f"{clip}: a secret shows in {leaks} frames; {kept / tissue:.2%} is kept")
    for kind, rows in totals.items():
        leaks, kept, tissue = np.sum(rows, axis=0)
        note(f"{kind}: a secret shows in {leaks} of {len(rows)}; {kept / tissue:.2%} is kept")
    note(f"The worst of {len(clips)} clips keeps {least_kept:.2%} of its tissue")
    read = words_in(originals[:13])
    known = set.union(*read)
    legible = sum(bool(words & known) for words in words_in(pages))
    note(f"Tesseract reads {sum(map(bool, read))} of 13 sources, {legible} of {len(pages)} saved")


@needs_tesseract
@pytest.mark.skipif(not UNSEEN_FONTS, reason="needs the Liberation fonts")
def test_a_name_on_real_screens(note, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, stamped, saved, showing = np.random.default_rng(0), [], [], 0
    for path in images_under(data / "polypgen/clear/val"):
        screen = Image.open(path).convert("RGB")
        font = ImageFont.truetype(rng.choice(UNSEEN_FONTS), int(rng.integers(14, 30)))
        layer = Image.new("L", screen.size)
        for place in ((0.01, 0.01), rng.uniform((0.42, 0.2), (0.55, 0.8))):
            corner = tuple(np.multiply(place, screen.size))
            ImageDraw.Draw(layer).text(corner, "MUSTERFRAU, ERIKA 1961", 255, font)
        screen.paste([(255, 255, 255), (255, 255, 0), (0, 255, 0)][rng.integers(3)], mask=layer)
        frame = edgegastro.Frame([np.array(screen)])
        stamped.append(grey(frame))
        saved.append(grey(as_a_still(frame)))
        showing += (saved[-1][np.array(layer) > 127] > VISIBLE).mean() > 0.01
    read_before, read_after = (
        sum(bool(words & {"MUSTERFRAU", "ERIKA", "1961"}) for words in words_in(pages))
        for pages in (stamped[::8], saved)
    )
    note(
        f"Stamped name: over 1% of its ink shows in {showing} of {len(saved)}; Tesseract reads it "
        f"in {read_after}, and in {read_before} of {len(stamped[::8])} before blanking"
    )


def as_saved_first(frame):
    """What a recording keeps of its first frame, given the true view."""
    result = [], *frame.size, short_words.VIEW, 0, 0.0, edgegastro.State.ACTIVE, ""
    saved = Redactor().redact(frame, edgegastro.StreamResult(*result, view_is_current=True))
    return saved.rgb().any(axis=2)


@pytest.mark.skipif(not short_words.UNSEEN_FONTS, reason="needs the Liberation and Open Sans fonts")
@pytest.mark.parametrize(
    ("sets", "seed"),
    [
        (["neopolyp/val", "kvasir-seg/val", "gastric-polyps/val"], 0),
        (["neopolyp/test", "kvasir-seg/test"], 1),
    ],
    ids=["validation", "test"],
)
def test_short_words_and_clean_tissue(note, data, sets, seed):
    """A word stays if over a fifth of its ink does, whether or not it can still be read."""
    rng, stays, covered = np.random.default_rng(seed), defaultdict(list), []
    for path in (path for name in sets for path in images_under(data / name / "images")):
        screen = short_words.clean_screen(path)
        written, words = short_words.written_on(screen, rng)
        clean, written = (short_words.as_captured(one, rng) for one in (screen, written))
        lit = blanked(clean, short_words.VIEW, []).rgb().any(axis=2)
        covered.append(1 - as_saved_first(clean)[lit].mean())
        kept = as_saved_first(written)
        for word in words:
            stays[word.kind].append(kept[word.place][word.ink].mean() > 0.2)
    counts = ", ".join(f"{kind} {sum(one)} of {len(one)}" for kind, one in sorted(stays.items()))
    note(
        f"{', '.join(sets)}: words that stay: {counts}. Of {len(covered)} clean pictures, "
        f"{np.count_nonzero(covered)} get a cover; {np.mean(covered):.3%} of the tissue is "
        f"covered, {max(covered):.1%} at worst"
    )


@pytest.mark.parametrize("name", ["neopolyp/test", "cvc-clinicdb"])
def test_false_covers_on_whole_stills(note, data, name):
    """These sets have polyps, highlights and bubbles, and no writing over the tissue."""
    covered = []
    for path in images_under(data / name / "images"):
        frame = edgegastro.Frame([edgegastro.read_image(path)])
        view = view_of_still(frame)
        frame = blanked(frame, view, [])  # NeoPolyp has writing around the view
        covers = WritingFinder().find(frame, 0, view.box)
        whole, kept = (np.count_nonzero(grey(blanked(frame, view, one))) for one in ([], covers))
        covered.append(1 - kept / whole)
    note(
        f"{name}: {np.count_nonzero(covered)} of {len(covered)} stills get a cover; "
        f"{np.mean(covered):.3%} of the tissue is covered, {max(covered):.1%} at worst"
    )


def condition(frame):
    view = ViewFinder().find(frame, 0)
    return view, SignalMonitor().examine(frame, 0, thumbnail_of(frame), view)[1]


def test_real_stills(note, data):
    for name in UNSEEN_SETS + MOSTLY_SEEN_SETS:
        reasons = [
            condition(edgegastro.Frame([edgegastro.read_image(path)]))[1]
            for path in images_under(data / name)
        ]
        counts = {reason: reasons.count(reason) for reason in set(reasons) - {None}}
        note(f"{name}: {len(reasons)} stills, unusable {json.dumps(counts)}")


@pytest.mark.parametrize("name", ["colonoscopy.mpg", "processor-1080p60.mp4"])
def test_real_clips(note, data, name):
    finder, views = ViewFinder(), []
    for frame in edgegastro.open_video(data / "video" / name):
        views.append(finder.find(frame, frame.time))
    boxes = {view.box for view in views if view}
    note(f"{name}: no tissue in {views.count(None)} of {len(views)} frames; {len(boxes)} boxes")


@pytest.mark.parametrize("zoom", [1, 2])
def test_photographs_in_an_aperture(note, data, zoom):
    y, x = np.abs(np.mgrid[:720, :840] - np.array([360, 420])[:, None, None])
    taken = []
    for path in images_under(data / "photos/val"):
        photo = cv2.resize(edgegastro.read_image(path), (840 * zoom, 720 * zoom))
        screen = np.zeros((720, 1280, 3), np.uint8)
        screen[:, 420:1260] = cv2.getRectSubPix(photo, (840, 720), (420 * zoom, 360 * zoom))
        screen[:, 420:1260][x + y > 650] = 0
        taken.append(condition(edgegastro.Frame([screen]))[0] is not None)
    note(f"Photographs at {zoom}x: {sum(taken)} of {len(taken)} are taken for tissue")


@pytest.mark.parametrize("size", [(640, 360), (1920, 1080), (3840, 2160)], ids=str)
def test_cost(note, clip, size):
    cv2.setNumThreads(1)  # as the command does
    finder, redactor, seconds = ViewFinder(), Redactor(), []
    with edgegastro.open_video(clip) as video:
        for source, _ in zip(video, range(120), strict=False):
            planes = [
                cv2.resize(plane, None, fx=size[0] / source.width, fy=size[1] / source.height)
                for plane in source.planes
            ]
            frame = replace(source, planes=planes)
            start = time.process_time()
            view = finder.find(frame, frame.time)
            found = time.process_time()
            result = [], *frame.size, view, 0, frame.time, edgegastro.State.ACTIVE, ""
            redactor.redact(frame, edgegastro.StreamResult(*result, view_is_current=True))
            seconds.append((found - start, time.process_time() - found))
    finding, blanking = 1000 * np.mean(seconds[1:], axis=0)  # the first frame opens the models
    note(f"{size}: ms of CPU a frame: the view {finding:.2f}, blanking {blanking:.2f}")


def test_size(note):
    note(f"{sum(path.stat().st_size for path in ASSETS.glob('screen*/*')):,} bytes")
