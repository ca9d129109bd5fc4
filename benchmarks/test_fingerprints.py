"""Both errors of a fingerprint: a picture's own copy refused, and another's picture accepted."""

import av
import cv2
import pytest

import edgegastro
from edgegastro.imaging.stills import images_under
from edgegastro.sinks.fingerprints import MIN_SIMILARITY, fingerprint, similarity

SETS = ["polypgen/clear/val", "gastric-polyps/val/images"]
SIZE = (640, 360)


def through_h264(frame, quantiser):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = *SIZE, "yuv420p"
    encoder.options = {"qp": str(quantiser), "preset": "veryfast", "x264-params": "ipratio=1"}
    picture = av.VideoFrame.from_ndarray(frame.rgb(), "rgb24")
    (packet,) = encoder.encode(picture) + encoder.encode(None)
    decoder = av.CodecContext.create("h264", "r")
    (decoded,) = decoder.decode(packet) + decoder.decode(None)
    return edgegastro.Frame([decoded.to_ndarray(format="rgb24")])


@pytest.fixture(scope="module")
def pictures(data):
    """Each with its examination, fingerprint and view, and its marked and blanked copy."""
    rows = []
    with edgegastro.Segmenter("polyp-fast") as segmenter:
        for path in (path for name in SETS for path in images_under(data / name)):
            frame = edgegastro.Frame([cv2.resize(edgegastro.read_image(path), SIZE)])
            result = segmenter(frame)
            if stored := fingerprint(frame, result.view):
                saved = edgegastro.draw_overlay(frame, result, keep_border=False)
                rows.append((path.name.split("_")[0], stored, result.view, saved))
    return rows


@pytest.mark.parametrize("quantiser", [23, 35])
def test_single_pictures(note, pictures, quantiser):
    own, others = [], []
    for index, (examination, stored, view, saved) in enumerate(pictures):
        copy = through_h264(saved, quantiser)
        own.append(similarity(stored, copy, view) or 0)
        others += [
            similarity(other_stored, copy, other_view) or 0
            for other, other_stored, other_view, _ in pictures[index % 4 :: 4]
            if other != examination
        ]
    note(
        f"QP {quantiser}: {sum(score < MIN_SIMILARITY for score in own)} of {len(own)} own copies "
        f"do not match; {sum(score >= MIN_SIMILARITY for score in others)} of {len(others)} "
        "pictures of other examinations do"
    )
