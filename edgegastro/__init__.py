"""Real-time lesion outlining for endoscopy video. Research use only.

Importing this package loads neither PyTorch, PyAV nor a GUI.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from edgegastro.backends import open_backend
from edgegastro.errors import BackendError, EdgeGastroError, InputError, ModelError, OutputError
from edgegastro.imaging.colour import Colour
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.stain import Stain
from edgegastro.imaging.stills import read_image
from edgegastro.models.bundle import open_bundle
from edgegastro.models.lesions import Lesion, Result
from edgegastro.pipeline.controls import Controls
from edgegastro.pipeline.operating_point import OperatingPoint
from edgegastro.pipeline.results import Case, Event, State, StopStream, StreamResult, Summary
from edgegastro.pipeline.run import Run
from edgegastro.pipeline.segmenter import Segmenter
from edgegastro.pipeline.sink import Sink
from edgegastro.pipeline.stream import Stream
from edgegastro.sinks.case_writer import CaseWriter
from edgegastro.sinks.chime import Chime
from edgegastro.sinks.key_output import KeyOutput
from edgegastro.sinks.overlay import draw_key, draw_overlay
from edgegastro.sinks.recorder import Recorder
from edgegastro.sinks.results_reader import StoredResults, read_results
from edgegastro.sinks.results_writer import ResultsWriter
from edgegastro.sinks.service.sink import Service
from edgegastro.sinks.still_saver import StillSaver
from edgegastro.sinks.style import Style
from edgegastro.sinks.window import Window
from edgegastro.version import __version__
from edgegastro.video.capture import Capture
from edgegastro.video.opening import open_video
from edgegastro.video.source import VideoSource

if TYPE_CHECKING:
    from edgegastro.pathology.classifier import Classified, Classifier
    from edgegastro.workflows.batch import analyse_recordings
    from edgegastro.workflows.bench.comparison import compare_benches
    from edgegastro.workflows.bench.run import bench
    from edgegastro.workflows.build.run import build_engines
    from edgegastro.workflows.classify import classify
    from edgegastro.workflows.convert.conversion import Conversion, convert
    from edgegastro.workflows.convert.study_fields import StudyFields
    from edgegastro.workflows.demo import demo
    from edgegastro.workflows.doctor import doctor
    from edgegastro.workflows.evaluate import evaluate, evaluate_video
    from edgegastro.workflows.explain import explain
    from edgegastro.workflows.predict import predict
    from edgegastro.workflows.replay import replay
    from edgegastro.workflows.report.page import report
    from edgegastro.workflows.save_patches import save_patches
    from edgegastro.workflows.slide import classify_slides
    from edgegastro.workflows.stream import stream_video
else:
    # Whole jobs are imported on first use, since a program needs few and each adds to its start.
    _MODULE_OF = {
        "Classified": "pathology.classifier",
        "Classifier": "pathology.classifier",
        "analyse_recordings": "workflows.batch",
        "compare_benches": "workflows.bench.comparison",
        "bench": "workflows.bench.run",
        "build_engines": "workflows.build.run",
        "classify": "workflows.classify",
        "Conversion": "workflows.convert.conversion",
        "convert": "workflows.convert.conversion",
        "StudyFields": "workflows.convert.study_fields",
        "demo": "workflows.demo",
        "doctor": "workflows.doctor",
        "evaluate": "workflows.evaluate",
        "evaluate_video": "workflows.evaluate",
        "explain": "workflows.explain",
        "predict": "workflows.predict",
        "replay": "workflows.replay",
        "report": "workflows.report.page",
        "save_patches": "workflows.save_patches",
        "classify_slides": "workflows.slide",
        "stream_video": "workflows.stream",
    }

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__():
        return sorted({*globals(), *_MODULE_OF})


__all__ = [
    "BackendError",
    "Capture",
    "Case",
    "CaseWriter",
    "Chime",
    "Classified",
    "Classifier",
    "Colour",
    "Controls",
    "Conversion",
    "EdgeGastroError",
    "Event",
    "Frame",
    "InputError",
    "KeyOutput",
    "Lesion",
    "ModelError",
    "OperatingPoint",
    "OutputError",
    "Recorder",
    "Result",
    "ResultsWriter",
    "Run",
    "Segmenter",
    "Service",
    "Sink",
    "Stain",
    "State",
    "StillSaver",
    "StopStream",
    "StoredResults",
    "Stream",
    "StreamResult",
    "StudyFields",
    "Style",
    "Summary",
    "VideoSource",
    "Window",
    "__version__",
    "analyse_recordings",
    "bench",
    "build_engines",
    "classify",
    "classify_slides",
    "compare_benches",
    "convert",
    "demo",
    "doctor",
    "draw_key",
    "draw_overlay",
    "evaluate",
    "evaluate_video",
    "explain",
    "open_backend",
    "open_bundle",
    "open_video",
    "predict",
    "read_image",
    "read_results",
    "replay",
    "report",
    "save_patches",
    "stream_video",
]
