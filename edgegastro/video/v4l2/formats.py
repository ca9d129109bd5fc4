"""Agreeing a format with a V4L2 driver, and reading buffers in that format."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fcntl import ioctl
from fractions import Fraction
from typing import Any

import cv2

from edgegastro.errors import InputError
from edgegastro.imaging.colour import Colour
from edgegastro.imaging.frame import Frame, plane_view
from edgegastro.imaging.pixel_formats import FORMATS, OTHER_NAMES, V210, is_yuv
from edgegastro.video.capture import AS_IT_IS, Capture
from edgegastro.video.v4l2 import ioctls as v4l2

# In order of preference.
PIXEL_FORMATS = {
    "YUYV": "yuyv422",
    "UYVY": "uyvy422",
    "NV12": "nv12",
    "NV21": "nv21",
    "NV16": "nv16",
    "YU12": "yuv420p",
    "422P": "yuv422p",
    "NM12": "nv12",  # these six have each plane in memory of its own
    "NM21": "nv21",
    "NM16": "nv16",
    "YM12": "yuv420p",
    "YM16": "yuv422p",
    "YM24": "yuv444p",
    "BGR3": "bgr24",
    "RGB3": "rgb24",
    "XR24": "bgra",
    "AR24": "bgra",
    "BGR4": "bgra",
    "XB24": "rgba",
    "AB24": "rgba",
    "P010": "p010le",
    "v210": V210,  # the kernel's header has no such code, but SDI cards' drivers use it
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


def fourcc(format: v4l2.AnyFormat) -> str:
    """Return the four-letter code of a pixel format."""
    return format.pixelformat.to_bytes(4, "little").decode("latin-1")


def describe(format: v4l2.AnyFormat, capture: Capture = AS_IT_IS) -> str:
    """Describe a format in a few words, for messages."""
    text = f"{format.width}x{format.height} {fourcc(format)}"
    colour = capture.colour(colour_of(format))
    name = PIXEL_FORMATS.get(fourcc(format), "")
    if name == V210 or (name in FORMATS and is_yuv(name)):
        text += f" ({colour.matrix}, {'full' if colour.full_range else 'limited'} range)"
    if format.field in v4l2.INTERLACED_FIELDS | v4l2.SEQUENTIAL_FIELDS:
        text += ", interlaced"
    return text


def _buffer_type(descriptor: int) -> int:
    device = v4l2.Capability()
    ioctl(descriptor, v4l2.QUERYCAP, device)
    if device.device_caps & v4l2.CAP_VIDEO_CAPTURE:
        return v4l2.BUF_TYPE_VIDEO_CAPTURE
    return v4l2.BUF_TYPE_VIDEO_CAPTURE_MPLANE


def current_format(descriptor: int) -> v4l2.AnyFormat:
    """Ask a device for the format that it is set to."""
    kind = _buffer_type(descriptor)
    is_plain = kind == v4l2.BUF_TYPE_VIDEO_CAPTURE
    format = v4l2.Format(type=kind) if is_plain else v4l2.MultiPlanarFormat(type=kind)
    ioctl(descriptor, v4l2.G_FMT, format)
    return format


def frame_rate(descriptor: int, wanted: float | None = None) -> float | None:
    """Ask the device for the rate `wanted`, and return the one that it then states, if any."""
    timing = v4l2.StreamParameters(type=_buffer_type(descriptor))
    with suppress(OSError):  # drivers need not tell, or obey
        if wanted:
            period = 1 / Fraction(wanted).limit_denominator(1001)
            timing.numerator, timing.denominator = period.numerator, period.denominator
            ioctl(descriptor, v4l2.S_PARM, timing)
    timing.numerator = 0
    with suppress(OSError):
        ioctl(descriptor, v4l2.G_PARM, timing)
    return timing.denominator / timing.numerator if timing.numerator else None


def negotiate(
    descriptor: int, capture: Capture, preferred: str, lines: int
) -> v4l2.AnyFormat | None:
    """Set the format that `capture` asks for, or else the first that the device agrees to.

    `preferred` is tried first, and then the current one. Returns None if the device takes none.
    `lines` is the height of a grabber's input, or 0.
    """
    codes = [preferred, fourcc(current_format(descriptor)), *PIXEL_FORMATS]
    if capture.format:
        asked = capture.format.strip().upper()
        name = OTHER_NAMES.get(asked.lower(), asked.lower())
        codes = [
            code for code, its_name in PIXEL_FORMATS.items() if asked == code or name == its_name
        ]
        if not codes:
            raise InputError(
                f"unknown format {capture.format!r}; choose from {', '.join(PIXEL_FORMATS)}"
            )
    for code in filter(PIXEL_FORMATS.__contains__, codes):
        format = current_format(descriptor)
        size = capture.size or (format.width, format.height)
        is_sequential = format.field in v4l2.SEQUENTIAL_FIELDS
        if is_sequential or (code, size) != (fourcc(format), (format.width, format.height)):
            format.pixelformat = int.from_bytes(code.encode(), "little")
            format.clear_strides()
            if format.field == v4l2.FIELD_ALTERNATE and not capture.size:
                size = size[0], lines or 2 * size[1]
            format.field = v4l2.FIELD_INTERLACED if is_sequential else format.field
            format.width, format.height = size
            ioctl(descriptor, v4l2.S_FMT, format)
        is_readable = format.field not in v4l2.SEQUENTIAL_FIELDS - {v4l2.FIELD_ALTERNATE}
        if (
            is_readable
            and fourcc(format) == code
            and capture.size in (None, (format.width, format.height))
        ):
            return format
    return None


def colour_of(format: v4l2.AnyFormat) -> Colour:
    """Defaults follow V4L2_MAP_YCBCR_ENC_DEFAULT and V4L2_MAP_QUANTIZATION_DEFAULT."""
    by_default = MATRIX_OF_COLORSPACE.get(format.colorspace, "bt601")
    is_jpeg = format.colorspace == v4l2.COLORSPACE_JPEG
    full_range = (
        format.quantization == v4l2.QUANTIZATION_FULL_RANGE if format.quantization else is_jpeg
    )
    return Colour(MATRIX_OF_ENCODING.get(format.ycbcr_enc, by_default), full_range)


def unpacker(format: v4l2.AnyFormat) -> Callable[[Sequence[Any], float], Frame | None]:
    """Makes a frame of a buffer's planes of memory and its time, or None of a damaged one."""
    name, colour = PIXEL_FORMATS[fourcc(format)], colour_of(format)
    if name == "mjpeg":
        from edgegastro.video.decoding import JpegDecoder

        decode = JpegDecoder()
        return lambda contents, time: decode(contents[0], time)
    size, strides = (format.width, format.height), format.strides
    tags: dict[str, Any] = {"colour": colour, "interlaced": format.field in v4l2.INTERLACED_FIELDS}

    def unpack(contents: Sequence[Any], time: float) -> Frame | None:
        try:
            if len(contents) == 1:
                stride = strides[0] or None
                frame = Frame.from_buffer(
                    contents[0], *size, name, stride=stride, time=time, **tags
                )
            else:
                parts = zip(contents, FORMATS[name], strides, strict=True)
                planes = [plane_view(one, plane, size, stride) for one, plane, stride in parts]
                frame = Frame(planes, name, time=time, **tags)
        except InputError:  # the driver filled only a part
            return None
        if format.field == v4l2.FIELD_ALTERNATE:  # each field is a picture of half the height
            frame = replace(frame, pixel_aspect=Fraction(1, 2))
        if frame.colour is None and format.quantization == v4l2.QUANTIZATION_LIM_RANGE:
            stretched = cv2.addWeighted(
                frame.planes[0], 255 / 219, frame.planes[0], 0, -16 * 255 / 219
            )
            return replace(frame, planes=[stretched])
        return frame

    return unpack
