"""`Segmenter`: lesions in single pictures."""

from edgegastro.aliases import Array, PathLike
from edgegastro.backends import open_backend
from edgegastro.bundle import DEFAULT_MODEL, Bundle, open_bundle
from edgegastro.closing import Closing
from edgegastro.detection import detect
from edgegastro.lesions import Result
from edgegastro.video.frame import Frame


class Segmenter(Closing):
    """A model on a back end. It keeps nothing between calls, and any thread may call it.

    `model` is a bundled name, a bundle or a training run.
    """

    def __init__(self, model: PathLike | Bundle = DEFAULT_MODEL, backend: str = "auto") -> None:
        self.bundle = open_bundle(model)
        self.backend = open_backend(self.bundle, backend)

    def __call__(self, picture: Frame | Array) -> Result:
        """`picture` is H x W x 3 uint8 RGB, or a `Frame`."""
        return detect(self.backend.infer, self.bundle.manifest, picture)

    def close(self) -> None:
        self.backend.close()
