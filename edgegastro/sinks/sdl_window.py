"""An SDL window that takes YUV as it is, and draws lines and labels at the screen's resolution."""

import ctypes
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from edgegastro.base.aliases import Array, Box, Rgb, Size
from edgegastro.base.closing import Closing
from edgegastro.cuda.probe import DEVICE_NODES
from edgegastro.errors import OutputError
from edgegastro.imaging.colour import Colour
from edgegastro.imaging.frame import Frame
from edgegastro.sinks.desktop import no_screen_error
from edgegastro.sinks.ribbons import Triangles
from edgegastro.sinks.sdl import sdl2

TEXTURE_FORMATS = {
    "rgb24": sdl2.SDL_PIXELFORMAT_RGB24,
    "bgr24": sdl2.SDL_PIXELFORMAT_BGR24,
    # Alpha is not shown, since many hosts leave it at 0. These two are named by 32-bit words.
    "rgba": sdl2.SDL_PIXELFORMAT_XBGR8888,
    "bgra": sdl2.SDL_PIXELFORMAT_XRGB8888,
    "yuv420p": sdl2.SDL_PIXELFORMAT_IYUV,
    "nv12": sdl2.SDL_PIXELFORMAT_NV12,
    "nv21": sdl2.SDL_PIXELFORMAT_NV21,
    "yuyv422": sdl2.SDL_PIXELFORMAT_YUY2,
    "uyvy422": sdl2.SDL_PIXELFORMAT_UYVY,
}
YUV_MODES = {
    Colour("bt601", full_range=True): sdl2.surface.SDL_YUV_CONVERSION_JPEG,
    Colour("bt601"): sdl2.surface.SDL_YUV_CONVERSION_BT601,
    Colour("bt709"): sdl2.surface.SDL_YUV_CONVERSION_BT709,
}
SCREENLESS_DRIVERS = {b"offscreen", b"dummy", b"evdev"}
GPU_NODES = [Path(node) for node in ("/dev/dri", "/dev/dxg", *DEVICE_NODES)]
MIN_WIDTH, MIN_SHARE_OF_SCREEN = 720, 0.5


class SdlWindow(Closing):
    """Shows frames and reads keys. Use it from one thread.

    A picture is made by the `draw_` methods, in the screen's own pixels. They must cover all of it.

    Args:
        title: The text in its title bar.
        full_screen: Whether it starts by filling the screen.

    Attributes:
        needs_drawing: Whether it has been uncovered or resized since `present`.

    Raises:
        OutputError: There is no screen, or the desktop refuses this user.
    """

    def __init__(self, title: str, *, full_screen: bool = False) -> None:
        self._title, self._full_screen = title, full_screen
        self._window = self._renderer = self._texture = None
        self._layout: object = None
        self._uploaded: Frame | None = None
        self._images: dict[int, tuple[Image.Image, Any]] = {}  # with their textures, by `id`
        self._drawn_images: set[int] = set()
        self.needs_drawing = False
        sdl2.SDL_SetHint(sdl2.SDL_HINT_RENDER_SCALE_QUALITY, b"linear")
        has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        # Without one, go straight to the screen: looking for Wayland would print an error.
        sdl2.SDL_SetHint(b"SDL_VIDEODRIVER", b"" if has_desktop else b"kmsdrm")
        if has_desktop and sys.platform == "linux" and not any(map(Path.exists, GPU_NODES)):
            # OpenGL would be emulated then, which is far slower than SDL's own drawing.
            sdl2.SDL_SetHint(sdl2.SDL_HINT_RENDER_DRIVER, b"software")
            sdl2.SDL_SetHint(sdl2.SDL_HINT_FRAMEBUFFER_ACCELERATION, b"0")
        self._started = sdl2.SDL_InitSubSystem(sdl2.SDL_INIT_VIDEO) == 0
        if not self._started or sdl2.SDL_GetCurrentVideoDriver() in SCREENLESS_DRIVERS:
            self.close()
            raise no_screen_error()

    def open(self, shown: Size, extra_rows: Callable[[Size], int] = lambda size: 0) -> None:
        """Open the window, unless it is open, to suit a picture with some rows below it."""
        if self._window is not None:
            return
        screen = sdl2.SDL_Rect()
        sdl2.SDL_GetDisplayUsableBounds(0, screen)
        wanted = max(1, MIN_WIDTH / shown[0], MIN_SHARE_OF_SCREEN * screen.h / shown[1])
        scale = min(wanted, screen.w / shown[0], screen.h / shown[1])
        width, height = (max(1, round(side * scale)) for side in shown)
        height = min(screen.h, height + extra_rows((width, height + extra_rows((width, height)))))
        if self._full_screen:  # without a window manager, nothing else would size it
            width, height = screen.w, screen.h
        centre = sdl2.SDL_WINDOWPOS_CENTERED
        flags = sdl2.SDL_WINDOW_RESIZABLE | sdl2.SDL_WINDOW_ALLOW_HIGHDPI
        self._window = _checked(
            sdl2.SDL_CreateWindow(self._title.encode(), centre, centre, width, height, flags)
        )
        self._fit_screen()
        self._renderer = _checked(sdl2.SDL_CreateRenderer(self._window, -1, 0))

    @property
    def size(self) -> Size:
        """The open window's size, in the screen's own pixels."""
        width, height = ctypes.c_int(), ctypes.c_int()
        sdl2.SDL_GetRendererOutputSize(self._renderer, width, height)
        return max(1, width.value), max(1, height.value)

    def draw_frame(self, frame: Frame, box: Box) -> None:
        """Draw a frame, which must not change afterwards, so that it fills `box`."""
        if frame is not self._uploaded:
            self._upload(_in_a_texture_format(frame.on_host()))
            self._uploaded = frame
        sdl2.SDL_RenderCopy(self._renderer, self._texture, None, _rectangle(box))

    def draw_image(self, image: Image.Image, x: int, y: int) -> None:
        """Draw an RGB or RGBA image. It is uploaded once, while each picture has that object."""
        if id(image) not in self._images:
            format, access = sdl2.SDL_PIXELFORMAT_RGBA32, sdl2.SDL_TEXTUREACCESS_STATIC
            texture = _checked(sdl2.SDL_CreateTexture(self._renderer, format, access, *image.size))
            sdl2.SDL_UpdateTexture(texture, None, image.convert("RGBA").tobytes(), 4 * image.width)
            if image.mode == "RGBA":
                sdl2.SDL_SetTextureBlendMode(texture, sdl2.SDL_BLENDMODE_BLEND)
            self._images[id(image)] = image, texture
        self._drawn_images.add(id(image))
        place = sdl2.SDL_Rect(x, y, *image.size)
        sdl2.SDL_RenderCopy(self._renderer, self._images[id(image)][1], None, place)

    def draw_box(self, box: Box, colour: Rgb) -> None:
        """Fill a box."""
        sdl2.SDL_SetRenderDrawBlendMode(self._renderer, sdl2.SDL_BLENDMODE_NONE)
        sdl2.SDL_SetRenderDrawColor(self._renderer, *colour, 255)
        sdl2.SDL_RenderFillRect(self._renderer, _rectangle(box))

    def draw_triangles(self, triangles: Triangles) -> None:
        """Draw triangles, blended with what is under them."""
        points, colours, indices = triangles
        sdl2.SDL_SetRenderDrawBlendMode(self._renderer, sdl2.SDL_BLENDMODE_BLEND)
        sdl2.SDL_RenderGeometryRaw(
            self._renderer,
            None,
            *_with_stride(points, ctypes.c_float),
            *_with_stride(colours, sdl2.SDL_Color),
            None,
            0,
            len(points),
            indices.ctypes.data,
            indices.size,
            indices.itemsize,
        )

    def present(self) -> None:
        """Put the picture on the screen."""
        sdl2.SDL_RenderPresent(self._renderer)
        for key in self._images.keys() - self._drawn_images:
            sdl2.SDL_DestroyTexture(self._images.pop(key)[1])
        self._drawn_images.clear()
        self.needs_drawing = False

    def operator_input(self) -> list[str | tuple[int, int]]:
        """List the keys pressed since the last call, by lower-case name, and the places clicked.

        Closing the window is "q".
        """
        event = sdl2.SDL_Event()
        found: list[str | tuple[int, int]] = []
        while sdl2.SDL_PollEvent(event):
            if event.type == sdl2.SDL_QUIT:
                found.append("q")
            elif event.type == sdl2.SDL_KEYDOWN and not event.key.repeat:
                found.append(sdl2.SDL_GetKeyName(event.key.keysym.sym).decode().lower())
            elif event.type == sdl2.SDL_MOUSEBUTTONDOWN and self._window:
                width = ctypes.c_int()
                sdl2.SDL_GetWindowSize(self._window, width, None)
                density = self.size[0] / max(1, width.value)
                found.append((round(event.button.x * density), round(event.button.y * density)))
            elif event.type == sdl2.SDL_WINDOWEVENT:
                self.needs_drawing = True
        return found

    def toggle_full_screen(self) -> None:
        """Switch between a window and the full screen."""
        self._full_screen = not self._full_screen
        self._fit_screen()

    def _fit_screen(self) -> None:
        sdl2.SDL_SetWindowFullscreen(
            self._window, sdl2.SDL_WINDOW_FULLSCREEN_DESKTOP if self._full_screen else 0
        )
        sdl2.SDL_ShowCursor(not self._full_screen)

    def close(self) -> None:
        if self._renderer:
            sdl2.SDL_DestroyRenderer(self._renderer)  # and its textures
        if self._window:
            sdl2.SDL_DestroyWindow(self._window)
        if self._started:
            sdl2.SDL_QuitSubSystem(sdl2.SDL_INIT_VIDEO)
        self._window = self._renderer = self._texture = self._uploaded = None
        self._started = False
        self._images.clear()

    def _upload(self, frame: Frame) -> None:
        if (layout := (frame.format, frame.size, frame.colour)) != self._layout:
            self._layout = layout
            self._create_texture(frame)
        arguments: list[object] = []
        planes = list(map(_with_whole_rows, frame.planes))
        for plane in planes:
            arguments += _with_stride(plane, ctypes.c_uint8)
        updates = sdl2.SDL_UpdateTexture, sdl2.SDL_UpdateNVTexture, sdl2.SDL_UpdateYUVTexture
        _checked(updates[len(planes) - 1](self._texture, None, *arguments) == 0)

    def _create_texture(self, frame: Frame) -> None:
        if self._texture:
            sdl2.SDL_DestroyTexture(self._texture)
        if frame.colour:
            sdl2.surface.SDL_SetYUVConversionMode(YUV_MODES[frame.colour])
        format, access = TEXTURE_FORMATS[frame.format], sdl2.SDL_TEXTUREACCESS_STREAMING
        self._texture = _checked(
            sdl2.SDL_CreateTexture(self._renderer, format, access, *frame.size)
        )


def _in_a_texture_format(frame: Frame) -> Frame:
    if frame.colour and frame.colour not in YUV_MODES:
        return frame.convert("rgb24")
    if frame.format in TEXTURE_FORMATS:
        return frame
    return frame.convert("yuv420p")


def _with_whole_rows(plane: Array) -> Array:
    """SDL takes padded rows as they are, but no other gaps."""
    has_whole_rows = plane[0].flags.c_contiguous and plane.strides[0] >= plane[0].nbytes
    return plane if has_whole_rows else plane.copy()


def _with_stride(array: Array, element: Any) -> tuple[Any, int]:
    return array.ctypes.data_as(ctypes.POINTER(element)), array.strides[0]


def _rectangle(box: Box) -> Any:
    return sdl2.SDL_Rect(box[0], box[1], box[2] - box[0], box[3] - box[1])


def _checked(result: Any) -> Any:
    if not result:
        raise OutputError(
            f"the window failed ({sdl2.SDL_GetError().decode()}); pass `display=False`"
        )
    return result
