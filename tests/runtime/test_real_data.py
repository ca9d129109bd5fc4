"""The bundled model and the readers on the public data."""

import json
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import edgegastro
from edgegastro.datasets.folders import read_samples
from edgegastro.evaluation.video import box_jump_share
from edgegastro.pipeline.signal_monitor import SignalMonitor
from edgegastro.screen.finder import ViewFinder, thumbnail_of
from tests.support.commands import frame_lines
from tests.support.pictures import RED, close_to, contains

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("model", "folder", "bar"),
    [
        ("polyp", "kvasir-seg/test", 0.89),
        ("polyp", "cvc-clinicdb", 0.86),
        ("polyp", "neopolyp/test", 0.88),
        ("polyp-fast", "kvasir-seg/test", 0.87),
        ("polyp-fast", "neopolyp/test", 0.85),
    ],
)
def test_dice(data, model, folder, bar):
    """The bars leave room for one more missed image in bfloat16."""
    assert edgegastro.evaluate(data / folder, model=model).dice >= bar


def test_few_clear_screens_are_marked(data):
    assert edgegastro.evaluate(data / "polypgen/clear/val").marked_share <= 0.06


def test_few_lesion_free_images_are_marked_and_not_for_their_camera(data):
    assert edgegastro.evaluate(data / "cp-child/val/no-polyp").marked_share <= 0.02
    assert edgegastro.evaluate(data / "cp-child/val/polyp").marked_share >= 0.92


def test_gastric_polyps_are_found(data):
    assert edgegastro.evaluate(data / "gastric-polyps/val").boxes["f1"] >= 0.85


def test_the_polyp_of_a_real_clip_is_marked(data):
    events, results = [], []
    with edgegastro.Stream(backend="onnxruntime") as stream:
        stream.subscribe(events.append)
        clip = edgegastro.open_video(data / "video/colonoscopy.mpg")
        summary = stream.run(clip, [lambda result, frame: results.append(result)])
    assert summary.states == {"active": 199} and summary.marked_frames > 170
    assert [event.kind for event in events if event.lesion] == ["lesion_appeared", "lesion_left"]
    assert box_jump_share(results) < 0.06


def test_marks_land_on_the_true_boxes_of_a_processor_clip(data):
    clip = data / "video/processor-1080p60.mp4"
    edgegastro.stream_video(clip, results="a.jsonl", max_frames=480)
    truth = map(json.loads, clip.with_suffix(".truth.jsonl").read_text().splitlines())
    hits, false_marks = [], []
    for line, true in zip(frame_lines("a.jsonl"), truth, strict=False):
        centres = [np.reshape(lesion["box"], (2, 2)).mean(0) for lesion in line["lesions"]]
        if true["boxes"]:
            hits.append(any(contains(box, at) for box in true["boxes"] for at in centres))
        elif line["frame"] % 60 > 6:  # after the hold
            false_marks.append(bool(centres))
    assert np.mean(hits) > 0.8 and np.mean(false_marks) < 0.1


@pytest.mark.parametrize(
    ("name", "count", "size"),
    [
        ("red-bt709.mp4", 5, (320, 240)),
        ("red-full-range.mkv", 5, (320, 240)),
        ("red-10-bit.mkv", 5, (320, 240)),
        ("red-untagged-hd.mp4", 5, (1280, 720)),
        ("red-format-change.mjpeg", 10, (320, 240)),
        ("red-tagged-grey.tif", 1, (64, 64)),
        ("interlaced.mp4", 25, (320, 240)),
        ("size-change.ts", 50, (640, 360)),
        ("rotated.mp4", 25, (240, 320)),
        ("wide-pixels.mp4", 5, (720, 576)),
        ("odd-size.mkv", 5, (321, 241)),
        ("variable-rate.mkv", 13, (320, 240)),
        ("one-cut-frame.mjpeg", 4, (320, 240)),
    ],
)
def test_awkward_files(data, name, count, size):
    frames = []
    summary = edgegastro.stream_video(
        data / "awkward" / name, output="a.mp4", sinks=[lambda result, frame: frames.append(frame)]
    )
    saved = list(edgegastro.open_video("a.mp4"))
    assert (len(frames), frames[-1].size) == (count, size)
    assert [f.time for f in saved] == pytest.approx([f.time for f in frames], abs=1e-4)
    assert summary.damaged_frames == (name == "one-cut-frame.mjpeg")
    assert frames[0].interlaced == (name == "interlaced.mp4")
    assert saved[0].pixel_aspect == (Fraction(64, 45) if name == "wide-pixels.mp4" else 1)
    assert not name.startswith("red") or all(close_to(frame.rgb(), RED) for frame in frames)


def test_labelme_files_of_every_version(data):
    newest, middle, oldest, embedded = (sample.read() for sample in read_samples(data / "labelme"))
    assert embedded[0].shape == (907, 1210, 3) and 0.2 < embedded[1].mean() < 0.9
    assert (middle[1] != oldest[1]).mean() < 0.001
    for x, y in [(80, 80), (195, 84), (450, 80), (100, 370), (174, 201), (345, 174), (421, 228)]:
        assert newest[1][y, x] and oldest[1][y, x]
    assert newest[1][355, 467] and not middle[1][355, 467] and not newest[1][306, 418]


def test_a_freeze_and_colour_bars_are_seen(data):
    edgegastro.stream_video(data / "awkward/frozen.mp4", results="frozen.jsonl")
    frozen = [line["time"] for line in frame_lines("frozen.jsonl") if line["state"] == "frozen"]
    assert 1 < frozen[0] <= 2 and frozen[-1] == frame_lines("frozen.jsonl")[-1]["time"]
    bars = edgegastro.stream_video(data / "awkward/colour-bars.mp4")
    assert list(bars.states) == ["no_signal"] and not bars.lesions


def test_real_pictures_trip_no_state(data):
    def state_of(frame, finder, monitor):
        time = frame.time or 0
        return monitor.examine(frame, time, thumbnail_of(frame), finder.find(frame, time))[0]

    following = ViewFinder(), SignalMonitor()
    clip = edgegastro.open_video(data / "video/processor-1080p60.mp4")
    assert {state_of(frame, *following) for frame in clip} == {"active"}
    folders = (
        "cvc-clinicdb/images",
        "gastric-polyps/val/images",
        "cp-child/val/*",
        "kvasir-seg/val/images",
    )
    stills = [
        edgegastro.Frame([edgegastro.read_image(path)])
        for at in folders
        for path in sorted(data.glob(f"{at}/*"))[::2]
    ]
    states = Counter(state_of(still, ViewFinder(), SignalMonitor()) for still in stills)
    assert states["active"] >= 0.995 * len(stills)
