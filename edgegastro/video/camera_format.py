"""Agreeing a format with a V4L2 driver, and reading buffers in that format."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fcntl import ioctl

import cv2

from edgegastro.errors import InputError
from edgegastro.video import v4l2
from edgegastro.video.colour import Colour
from edgegastro.video.formats import FORMATS, is_yuv
from edgegastro.video.frame import Frame

# In order of preference.
PIXEL_FORMATS = {
    "YUYV": "yuyv422",
    "UYVY": "uyvy422",
    "NV12": "nv12",
    "YU12": "yuv420p",
    "422P": "yuv422p",
    "BGR3": "bgr24",
    "RGB3": "rgb24",
    "MJPG": "mjpeg",
    "JPEG": "mjpeg",
}
MATRIX_OF_ENCODING = {
    1: "bt601",
    2: "bt709",
    3: "bt601",
    4: "bt709",
    6: "bt2020",
    7: "bt2020",
    8: "bt709",
}
MATRIX_OF_COLORSPACE = {
    v4l2.COLORSPACE_REC709: "bt709",
    v4l2.COLORSPACE_DCI_P3: "bt709",
    v4l2.COLORSPACE_SMPTE240M: "bt709",
    v4l2.COLORSPACE_BT2020: "bt2020",
}


def fourcc(format: v4l2.Format) -> str:
    return format.pixelformat.to_bytes(4, "little").decode("latin-1")


def describe(format: v4l2.Format) -> str:
    text, colour = f"{format.width}x{format.height} {fourcc(format)}", colour_of(format)
    if (name := PIXEL_FORMATS.get(fourcc(format))) in FORMATS and is_yuv(str(name)):
        text += f" ({colour.matrix}, {'full' if colour.full_range else 'limited'} range)"
    return text + ", interlaced" * (format.field in v4l2.INTERLACED_FIELDS)


def current_format(descriptor: int) -> v4l2.Format:
    format = v4l2.Format(type=v4l2.BUF_TYPE_VIDEO_CAPTURE)
    ioctl(descriptor, v4l2.G_FMT, format)
    return format


def frame_rate(descriptor: int) -> float | None:
    timing = v4l2.StreamParameters(type=v4l2.BUF_TYPE_VIDEO_CAPTURE)
    with suppress(OSError):  # drivers need not tell
        ioctl(descriptor, v4l2.G_PARM, timing)
    return timing.denominator / timing.numerator if timing.numerator else None


def negotiate(descriptor: int) -> v4l2.Format | None:
    """The device's current format if it is readable, or else the first that it agrees to."""
    format = current_format(descriptor)
    if _is_readable(format):
        return format
    for code in PIXEL_FORMATS:
        format.pixelformat, format.bytesperline = int.from_bytes(code.encode(), "little"), 0
        if format.field in v4l2.SEQUENTIAL_FIELDS:
            format.field = v4l2.FIELD_INTERLACED
        ioctl(descriptor, v4l2.S_FMT, format)
        if _is_readable(format):
            return format
    return None


def colour_of(format: v4l2.Format) -> Colour:
    """Defaults follow V4L2_MAP_YCBCR_ENC_DEFAULT and V4L2_MAP_QUANTIZATION_DEFAULT."""
    by_default = MATRIX_OF_COLORSPACE.get(format.colorspace, "bt601")
    is_jpeg = format.colorspace == v4l2.COLORSPACE_JPEG
    full_range = (
        format.quantization == v4l2.QUANTIZATION_FULL_RANGE if format.quantization else is_jpeg
    )
    return Colour(MATRIX_OF_ENCODING.get(format.ycbcr_enc, by_default), full_range)


def unpacker(format: v4l2.Format) -> Callable[[bytes, float], Frame | None]:
    """Makes a frame of a buffer's content and time, or None of a damaged one."""
    name, colour = PIXEL_FORMATS[fourcc(format)], colour_of(format)
    if name == "mjpeg":
        from edgegastro.video.decoding import JpegDecoder

        return JpegDecoder()

    def unpack(content: bytes, time: float) -> Frame | None:
        try:
            frame = Frame.from_buffer(
                content,
                format.width,
                format.height,
                name,
                stride=format.bytesperline or None,
                time=time,
                colour=colour,
                interlaced=format.field in v4l2.INTERLACED_FIELDS,
            )
        except InputError:  # the driver filled only a part
            return None
        if frame.colour is None and format.quantization == v4l2.QUANTIZATION_LIM_RANGE:
            stretched = cv2.addWeighted(
                frame.planes[0], 255 / 219, frame.planes[0], 0, -16 * 255 / 219
            )
            return replace(frame, planes=[stretched])
        return frame

    return unpack


def _is_readable(format: v4l2.Format) -> bool:
    return fourcc(format) in PIXEL_FORMATS and format.field not in v4l2.SEQUENTIAL_FIELDS
