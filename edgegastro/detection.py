"""One picture through one model: the path shared by the stream, evaluation and training."""

from edgegastro.aliases import Array
from edgegastro.field_of_view import FieldOfView, view_of_still
from edgegastro.lesions import Result, find_lesions
from edgegastro.manifest import Manifest
from edgegastro.preprocess import model_input
from edgegastro.references import Infer
from edgegastro.video.frame import Frame, as_frame


def detect(
    infer: Infer, model: Manifest, picture: Frame | Array, view: FieldOfView | None = None
) -> Result:
    frame = as_frame(picture)
    view = view or view_of_still(frame)
    logits = infer(model_input(frame, view, model.input_size))
    lesions = find_lesions(logits, view.box, model.threshold, model.min_area)
    return Result(lesions, frame.width, frame.height, view)
