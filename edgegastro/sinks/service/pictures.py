"""The newest picture as a JPEG: blanked, with its marks, and made once for all who ask."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from time import monotonic

import cv2

from edgegastro.imaging.frame import Frame
from edgegastro.imaging.resizing import shrink
from edgegastro.pipeline.results import State, StreamResult
from edgegastro.sinks.overlay import draw_in_place
from edgegastro.sinks.redaction import Redactor
from edgegastro.sinks.service.served_stream import ServedStream

LONGER_SIDE = 1280  # pixels, whatever the source's are, so that the label is sharp
QUALITY = 80
MAX_RATE = 10  # pictures a second
MAX_SHARE = 0.3  # of the time, so that a slow processor is left to the stream


class Pictures:
    """Makes pictures only on request, on one thread. Use it from the service's event loop.

    Args:
        stream: The stream.
    """

    def __init__(self, stream: ServedStream) -> None:
        self._stream, self._style = stream, replace(stream.style, corners=True)
        self._redactor = Redactor()
        self._worker = ThreadPoolExecutor(1, "edgegastro-service-picture")
        self._next: asyncio.Task[bytes | None] | None = None
        self._last: tuple[StreamResult, bytes] | None = None
        self._rests_until = 0.0

    async def newest(self) -> bytes | None:
        """Wait for the next picture that is made; None while there is no signal."""
        if self._next is None or self._next.done():
            self._next = asyncio.create_task(self._make())
        return await asyncio.shield(self._next)  # a client that leaves cancels no other's

    def close(self) -> None:
        """End the thread."""
        self._worker.shutdown(cancel_futures=True)

    async def _make(self) -> bytes | None:
        await asyncio.sleep(self._rests_until - monotonic())
        start, newest = monotonic(), self._stream.newest
        if newest is None or self._stream.state is State.NO_SIGNAL:
            return None
        if self._last is None or self._last[0] is not newest[0]:
            loop = asyncio.get_running_loop()
            self._last = newest[0], await loop.run_in_executor(self._worker, self._encode, *newest)
        spent = min(1, monotonic() - start)  # the first one loads models
        self._rests_until = start + max(1 / MAX_RATE, spent / MAX_SHARE)
        return self._last[1]

    def _encode(self, result: StreamResult, frame: Frame) -> bytes:
        shape = float(frame.width * frame.pixel_aspect), frame.height
        width, height = (max(1, round(side * LONGER_SIDE / max(shape))) for side in shape)
        blanked = self._redactor.redact(frame, result)
        small = Frame([shrink(blanked, (0, 0, *frame.size), (width, height))])
        rgb = draw_in_place(small, result, self._style, may_hide=True).planes[0]
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()
