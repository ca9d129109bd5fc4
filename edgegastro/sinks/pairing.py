"""Pairing stored results with the frames of their video, and refusing any other video."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

from edgegastro.base.aliases import PathLike
from edgegastro.base.files import is_pipe_or_device
from edgegastro.errors import InputError
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.letterbox import unboxed
from edgegastro.pipeline.results import StreamResult
from edgegastro.sinks.fingerprints import (
    MAX_CHANCE_SIMILARITY,
    MIN_SIMILARITY,
    are_alike,
    similarity,
)
from edgegastro.sinks.results_reader import StoredResults
from edgegastro.video.opening import open_video
from edgegastro.video.source import VideoSource

Entry = tuple[StreamResult, str | None]  # with its fingerprint
TIME_SLACK = 0.002  # Matroska keeps milliseconds
PICTURES_TO_ACCEPT = 4  # that differ from each other: every case may open with the same menu
UNRELATED_TO_REFUSE = 4  # pictures in a row
LENGTH_SLACK, KILL_SLACK = 0.2, 3.0  # seconds; a kill cuts each file at another place
log = logging.getLogger(__name__)


def check_video(stored: StoredResults, video: PathLike) -> None:
    """Refuse, before anything is drawn, a video that the results were not made from.

    The source and its recordings pass, re-encoded too. Only the start is read if it has enough
    fingerprints. Without any, only the size, the times and the length can be checked.

    Raises:
        InputError: It is another video.
    """
    if is_pipe_or_device(Path(video)):
        raise InputError(f"{video} can be read only once; give a video file")
    matches, mismatches, last_match = 0, 0, None
    with open_video(video) as source:
        if source.live:
            raise InputError(f"{source.name} is live; give a recording")
        pairs = FramePairs(stored, source, warn=False)
        for _ in pairs:
            if pairs.comparison is None:
                continue
            fingerprint, score = pairs.comparison
            if last_match and are_alike(last_match, fingerprint) and score > MAX_CHANCE_SIMILARITY:
                continue  # the same picture again is no new evidence
            if score >= MIN_SIMILARITY:
                matches, last_match = matches + 1, fingerprint
            else:
                mismatches += 1
            if matches >= PICTURES_TO_ACCEPT + mismatches:
                return
        # One odd picture, such as a damaged frame, does not outweigh a match.
        if mismatches > min(1, matches) and mismatches >= matches:
            raise pairs.refusal("their pictures differ")
        if not matches:
            _check_times_and_length(stored, pairs)
            log.warning(
                "No picture of %s can be compared with %s; only its size and length fit",
                source.name,
                stored.path,
            )


def _check_times_and_length(stored: StoredResults, pairs: "FramePairs") -> None:
    results_end = max(result.time for result in stored)
    surplus, summary = pairs.video_end() - results_end, stored.summary
    if pairs.paired + (summary.skipped_frames if summary else 0) <= pairs.seen / 2:
        raise pairs.refusal("their frames have other times")
    if summary is None:
        shortest, longest = -KILL_SLACK, math.inf
    else:
        lost_frames = max(summary.sink_drops.values(), default=0) + summary.skipped_frames
        slack = LENGTH_SLACK + min(KILL_SLACK, lost_frames / pairs.video.frame_rate)
        has_failed_recording = any("recording" in name for name in summary.sink_errors)
        shortest = -math.inf if has_failed_recording else -slack
        longest = slack if summary.ending in (None, "finished") else math.inf
    if not shortest <= surplus <= longest:
        raise pairs.refusal(
            f"it lasts {results_end + surplus:.1f} s, and the results {results_end:.1f} s"
        )


class FramePairs:
    """Gives each result with its frame. They are paired by time, since either may lack frames.

    Iterating raises `InputError` when several pictures in a row are unlike their fingerprints.

    Args:
        stored: The results.
        video: Their video, which has not been read yet.
        warn: Whether to log frames without a result, and a video that is cut short.
        start: The time from which pairs are wanted. The video seeks towards it if it can. From a
            later start than 0, there are no pairs, and no error, if either file ends before it.
        entries: The results with their fingerprints, if they are being read already.

    Attributes:
        first_time: The time of the first frame that was decoded, which may be before `start`.
        comparison: The last pair's fingerprint and its similarity, if there was one to compare.
        seen: How many frames of the video lie within the time of the results.
        paired: How many of those have a result.
    """

    def __init__(
        self,
        stored: StoredResults,
        video: VideoSource,
        *,
        warn: bool = True,
        start: float = 0.0,
        entries: Iterator[Entry] | None = None,
    ) -> None:
        self.stored, self.video, self._warn = stored, video, warn
        self._start, self._entries = start, entries
        self.first_time: float | None = None
        if start:
            video.skip_towards(start)
        self.comparison: tuple[str, float] | None = None
        self.seen = self.paired = self._unrelated_in_a_row = 0
        self._last_time = 0.0

    def __iter__(self) -> Iterator[tuple[StreamResult, Frame]]:
        results = self._entries or self.stored.with_fingerprints()
        result, fingerprint = next(results, (None, None))
        for frame in self._up_to_a_cut():
            time = frame.time or 0
            if time < self._start - TIME_SLACK:
                continue
            while result and result.time < time - TIME_SLACK:
                result, fingerprint = next(results, (None, None))
            if result is None:
                break
            self.seen += 1
            if math.isclose(result.time, time, abs_tol=TIME_SLACK):
                size_error = max(abs(frame.width - result.width), abs(frame.height - result.height))
                if not (self.paired or self._start) and size_error > 1:
                    break
                self.paired += 1
                picture = unboxed(frame, (result.width, result.height))
                self._compare(result, fingerprint, picture)
                yield result, picture
        if not (self.paired or self._start):
            raise self.refusal("their frames differ")
        if self.paired < self.seen and self._warn:
            log.warning("%d frames of %s have no result", self.seen - self.paired, self.video.name)

    def video_end(self) -> float:
        """Read the rest of the video, and return the time of its last frame."""
        for _ in self._up_to_a_cut():
            pass
        return self._last_time

    def refusal(self, reason: str) -> InputError:
        """Make the error for a video that is not that of the results."""
        return InputError(
            f"{self.video.name} is not the video of {self.stored.path}: {reason}; "
            "give that run's source or recording"
        )

    def _compare(self, result: StreamResult, fingerprint: str | None, frame: Frame) -> None:
        self.comparison = None
        if not (fingerprint and result.view):
            return
        if (score := similarity(fingerprint, frame, result.view)) is None:
            return
        self.comparison = fingerprint, score
        is_unrelated = score <= MAX_CHANCE_SIMILARITY
        self._unrelated_in_a_row = self._unrelated_in_a_row + 1 if is_unrelated else 0
        if self._unrelated_in_a_row == UNRELATED_TO_REFUSE:
            raise self.refusal(f"their pictures differ at {result.time:.1f} s")

    def _up_to_a_cut(self) -> Iterator[Frame]:
        """Read on from where the video stands. A cut after its first frame only ends it."""
        try:
            for frame in self.video:
                self._last_time = frame.time or 0
                if self.first_time is None:
                    self.first_time = self._last_time
                yield frame
        except InputError as error:
            if self.first_time is None and not self._start:
                raise
            if self._warn:
                log.warning("%s", error)
