"""Real-time lesion outlining for endoscopy video. Research use only.

Importing this package loads neither PyTorch, PyAV nor a GUI.
"""

from edgegastro.diagnosis import doctor
from edgegastro.engines.build import build_engines
from edgegastro.errors import BackendError, EdgeGastroError, InputError, ModelError, OutputError
from edgegastro.evaluation.evaluate import evaluate
from edgegastro.explaining import explain
from edgegastro.images import read_image
from edgegastro.lesions import Lesion, Result
from edgegastro.live.demo import demo
from edgegastro.live.overlay import draw_overlay
from edgegastro.live.results import State, StreamResult, Summary
from edgegastro.live.session import stream_video
from edgegastro.live.stream import StopStream, Stream
from edgegastro.pathology.classifier import Classified, Classifier, classify
from edgegastro.pathology.regions import save_patches
from edgegastro.pathology.slides import classify_slides
from edgegastro.pathology.stain import Stain
from edgegastro.predicting import predict
from edgegastro.segmenter import Segmenter
from edgegastro.version import __version__
from edgegastro.video.colour import Colour
from edgegastro.video.frame import Frame
from edgegastro.video.opening import open_video

__all__ = [
    "BackendError",
    "Classified",
    "Classifier",
    "Colour",
    "EdgeGastroError",
    "Frame",
    "InputError",
    "Lesion",
    "ModelError",
    "OutputError",
    "Result",
    "Segmenter",
    "Stain",
    "State",
    "StopStream",
    "Stream",
    "StreamResult",
    "Summary",
    "__version__",
    "build_engines",
    "classify",
    "classify_slides",
    "demo",
    "doctor",
    "draw_overlay",
    "evaluate",
    "explain",
    "open_video",
    "predict",
    "read_image",
    "save_patches",
    "stream_video",
]
