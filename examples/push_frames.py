"""A host that owns its loop and its NV12 buffers: python push_frames.py"""

import edgegastro

WIDTH, HEIGHT, STRIDE = 1280, 720, 1344


def grab():
    """Stands in for your capture card's SDK, with a plain pink picture."""
    return bytes([140]) * (STRIDE * HEIGHT) + bytes([110, 170]) * (STRIDE * HEIGHT // 4)


with edgegastro.Stream() as stream:
    for index in range(5):
        frame = edgegastro.Frame.from_buffer(
            grab(), WIDTH, HEIGHT, "nv12", stride=STRIDE, colour=edgegastro.Colour("bt709")
        )
        result = stream.push(frame, time=index / 60)
        shown = edgegastro.draw_overlay(frame, result)  # a new frame; your buffer is untouched
        luma, chroma = shown.planes
        print(result.frame, result.state, [lesion.box for lesion in result.lesions], luma.shape)
