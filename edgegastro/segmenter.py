"""`Segmenter`: lesions in single pictures."""

from edgegastro.aliases import PathLike
from edgegastro.backends import open_backend
from edgegastro.bundle import DEFAULT_MODEL, Bundle, open_bundle
from edgegastro.closing import Closing
from edgegastro.lesions import Result
from edgegastro.video.frame import Picture


class Segmenter(Closing):
    """A model on a back end. It keeps nothing between calls, and any thread may call it.

    `model` is a bundled name, a bundle or a training run.
    """

    def __init__(self, model: PathLike | Bundle = DEFAULT_MODEL, backend: str = "auto") -> None:
        self.bundle = open_bundle(model, "segmentation")
        self.backend = open_backend(self.bundle, backend)

    def __call__(self, picture: Picture) -> Result:
        """`picture` is H x W x 3 uint8 RGB, in NumPy or on the GPU, or a `Frame`."""
        return self.backend.detect(picture)

    def close(self) -> None:
        self.backend.close()
