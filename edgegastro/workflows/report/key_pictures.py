"""Each lesion's largest sharp picture, and any other frames, from one reading of a video."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import cv2
import numpy as np

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.resizing import shrink
from edgegastro.models.lesions import Lesion
from edgegastro.pipeline.results import StreamResult
from edgegastro.sinks.fingerprints import MIN_SIMILARITY
from edgegastro.sinks.pairing import FramePairs, check_video
from edgegastro.sinks.redaction import Redactor
from edgegastro.sinks.results_reader import StoredResults
from edgegastro.video.opening import open_video
from edgegastro.workflows.report.procedure import Finding, share_of_frame

# After a picture, the video is read until it matches a fingerprint again, or for this long. A gap
# that is no longer is also read through, since seeking starts from an earlier key frame.
CHECK_AHEAD_SECONDS = 3
LONGEST_KEY_FRAME_GAP = 12  # seconds; a video that starts at 0 when asked for later cannot seek
LEAST_SHARE = 0.25  # of a lesion's largest area; a smaller picture of it never wins
MAX_HELD_BYTES = 100_000_000  # of frames that may yet be bettered
JUDGED_HEIGHT = 360  # sharpness is judged at one scale, whatever the lesion's size or the video's
BLUR = 9  # pixels, at that scale
GLARE = 235


@dataclass(frozen=True)
class KeyPicture:
    """A frame of the video with its result.

    Attributes:
        result: The frame's stored result, with all its marks.
        frame: The picture at full size, with nothing drawn on it. Only tissue is kept, unless
            `keep_border` was asked for.
        finding: The lesion that it was chosen for; None for a frame that was asked for by number.
        lesion: That lesion's mark in this frame.
    """

    result: StreamResult
    frame: Frame
    finding: Finding | None = None
    lesion: Lesion | None = None


def key_pictures(
    stored: StoredResults,
    video: PathLike,
    findings: Iterable[Finding] = (),
    frames: Collection[int] = (),
    *,
    keep_border: bool = False,
    progress: Progress = no_progress,
) -> Iterator[KeyPicture]:
    """Give one picture of each finding, and each of the numbered frames, as the video is read.

    Those that the video lacks, as a recording that dropped frames may, are left out.

    Args:
        stored: The results.
        video: Their source or one of its recordings.
        findings: The lesions, from a `Procedure` of these results.
        frames: The numbers of further frames, as in `StreamResult.frame`.
        keep_border: Whether to keep the whole screen, patient details too.
        progress: Called with the frames read and the number that are needed.

    Raises:
        InputError: The video cannot be read, or is not that of the results. That can come after
            some pictures, so keep none until the last has come.
    """
    check_video(stored, video)
    wanted, numbers = {finding.id: finding for finding in findings}, set(frames)
    stretches = [(one.first_frame, one.last_frame) for one in wanted.values()]
    stretches += [(number, number) for number in numbers]
    last = max((end for _, end in stretches), default=-1)
    ids, chooser = set(wanted), _BestFrames(wanted)

    def is_wanted(result: StreamResult) -> bool:
        has_lesion = result.frame <= last and any((one.id or 0) in ids for one in result.lesions)
        return has_lesion or result.frame in numbers

    def finished(picture: KeyPicture) -> KeyPicture:
        if keep_border:
            return picture
        return replace(picture, frame=Redactor().redact(picture.frame, picture.result))

    for result, frame in _pairs_around(stored, video, is_wanted, stretches):
        if result.frame in numbers:
            yield finished(KeyPicture(result, frame.copy()))
        yield from map(finished, chooser.advance(result, frame))
        progress(min(result.frame, last) + 1, last + 1)
    yield from map(finished, chooser.remaining())


def _pairs_around(
    stored: StoredResults,
    video: PathLike,
    is_wanted: Callable[[StreamResult], bool],
    stretches: list[tuple[int, int]],
) -> Iterator[tuple[StreamResult, Frame]]:
    """Give the wanted frames and some after each. The rest is sought past, and not decoded.

    Every wanted frame lies in one of the `stretches`, which are first and last frame numbers.
    """
    last = max((end for _, end in stretches), default=-1)
    entries = stored.with_fingerprints()
    for entry in entries:
        if entry[0].frame > last:
            return
        if not is_wanted(entry[0]):
            continue
        with open_video(video) as source:
            wanted_at = entry[0].time
            pairs = FramePairs(stored, source, start=wanted_at, entries=chain([entry], entries))
            for result, frame in pairs:
                yield result, frame
                wanted_at = result.time if is_wanted(result) else wanted_at
                # A video that cannot seek would be read from its start for every lesion.
                may_seek = pairs.first_time or entry[0].time < LONGEST_KEY_FRAME_GAP
                if not (may_seek or result.frame >= last):
                    continue
                if result.time > wanted_at + CHECK_AHEAD_SECONDS:
                    break
                if pairs.comparison and pairs.comparison[1] >= MIN_SIMILARITY:
                    soon = result.frame + CHECK_AHEAD_SECONDS * source.frame_rate
                    if not any(start <= soon and end > result.frame for start, end in stretches):
                        break
            else:
                return


class _BestFrames:
    """Holds each lesion's best frame so far, until the lesion has gone."""

    def __init__(self, wanted: dict[int, Finding]) -> None:
        self._wanted = wanted
        self._best: dict[int, tuple[float, KeyPicture]] = {}
        self._last_marks: dict[int, object] = {}

    def advance(self, result: StreamResult, frame: Frame) -> list[KeyPicture]:
        """Take a frame, and give the pictures that are settled by it."""
        kept = None
        for lesion in result.lesions:
            finding = self._wanted.get(lesion.id or 0)
            if finding and result.frame >= finding.first_frame:
                merit = self._merit(finding, lesion, result, frame)
                if merit > self._best.get(finding.id, (-math.inf,))[0]:
                    kept = kept or frame.copy()
                    self._best[finding.id] = merit, KeyPicture(result, kept, finding, lesion)
        gone = [id for id in self._best if self._wanted[id].last_frame <= result.frame]
        pictures = [self._settle(id) for id in gone]
        # Only results with dozens of lesions at once get here. The best so far must do for some.
        frame_bytes = sum(plane.nbytes for plane in frame.planes)
        while len({id(one.frame) for _, one in self._best.values()}) * frame_bytes > max(
            MAX_HELD_BYTES, 2 * frame_bytes
        ):
            pictures.append(self._settle(next(iter(self._best))))
        return pictures

    def remaining(self) -> list[KeyPicture]:
        """Give the pictures of the lesions whose last frames the video lacks."""
        return [self._settle(id) for id in list(self._best)]

    def _settle(self, id: int) -> KeyPicture:
        del self._wanted[id]
        return self._best.pop(id)[1]

    def _merit(self, finding: Finding, lesion: Lesion, result: StreamResult, frame: Frame) -> float:
        mark = lesion.box, lesion.score
        # A mark that is repeated was made for an earlier frame, and may have been left behind.
        is_repeated, self._last_marks[finding.id] = self._last_marks.get(finding.id) == mark, mark
        share = share_of_frame(lesion, result)
        if share < LEAST_SHARE * finding.largest_share:
            return share - 1  # under any that is judged, in case the video has no other
        merit = math.sqrt(share) * lesion.score * sharpness(frame, lesion) ** 2
        return merit / 2 if is_repeated else merit


def sharpness(frame: Frame, lesion: Lesion) -> float:
    """Return the share of the detail around a lesion that a blur would take away, from 0 to 1.

    It does not depend on contrast. It is that of the worse direction, so that movement counts.
    """
    scale = min(1.0, JUDGED_HEIGHT / frame.height)
    margin = round(2 * BLUR / scale)
    x0, y0, x1, y1 = np.add(lesion.box, (-margin, -margin, margin, margin)) // 2 * 2
    box = max(0, x0), max(0, y0), min(frame.width, x1), min(frame.height, y1)
    size = round((box[2] - box[0]) * scale), round((box[3] - box[1]) * scale)
    if min(size) <= BLUR:
        return 0.0
    # Green shows the vessels best. Highlights have hard edges even in a blurred picture.
    green = cv2.extractChannel(shrink(frame, box, size), 1)
    is_matte = cv2.erode((green < GLARE).view(np.uint8), np.ones((BLUR, BLUR), np.uint8))
    smooth = cv2.GaussianBlur(green.astype(np.float32), (3, 3), 0)  # noise is no detail
    shares = []
    for across, down in (1, 0), (0, 1):
        slopes = cv2.Sobel(smooth, cv2.CV_32F, across, down, ksize=1)
        blurred = cv2.blur(slopes, (BLUR, 1) if across else (1, BLUR))
        detail, left = (cv2.norm(one, cv2.NORM_L2SQR, is_matte) for one in (slopes, blurred))
        shares.append(max(0.0, 1 - left / detail) if detail else 0.0)
    return min(shares)
