"""The one way from a frame to a model's input, for training, evaluation and the stream."""

import cv2

from edgegastro.aliases import Array, Size
from edgegastro.field_of_view import FieldOfView
from edgegastro.video.frame import Frame
from edgegastro.video.shrink import shrink


def model_input(frame: Frame, view: FieldOfView, size: Size) -> Array:
    """The field of view stretched to `size` as uint8 RGB, black outside its outline.

    Scaling and normalisation are part of the network.
    """
    return cv2.copyTo(shrink(frame, view.box, size), view.mask(view.box, size))
