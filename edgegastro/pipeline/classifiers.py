"""Frame classifiers, which run beside the lesion model a few times a second."""

import logging
import math
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from edgegastro.backends.base import Backend
from edgegastro.base.aliases import Array, PathLike
from edgegastro.base.closing import Closing
from edgegastro.base.parallel import usable_cores
from edgegastro.models.bundle import Bundle, open_bundle
from edgegastro.models.labels import class_probabilities
from edgegastro.pipeline.inference_worker import CLOSE_TIMEOUT
from edgegastro.pipeline.label_smoothing import LabelSmoother
from edgegastro.pipeline.loaded_model import LoadedModel
from edgegastro.pipeline.results import Event, State, Summary
from edgegastro.pipeline.sink_thread import BACKGROUND_NICENESS, lower_thread_priority
from edgegastro.pipeline.step import Step, describe_error

ClassifierModel = PathLike | Bundle | Backend
PERIOD = 0.25  # seconds between the frames that a classifier sees
LABEL_LASTS = 2.0  # seconds after its last answer, which bridges a moment against the wall
log = logging.getLogger(__name__)


class FrameClassifier(Closing):
    """One classifier, on a thread of its own that gives way to the lesion model and the picture.

    Attributes:
        model: Its bundle and back end.
        error: What ended its work, if anything has.
    """

    def __init__(self, model: LoadedModel) -> None:
        self.model = model
        self.error: BaseException | None = None
        manifest = model.bundle.manifest
        self._smoother = LabelSmoother(manifest.classes, overlapping=manifest.overlapping)
        self._thread = ThreadPoolExecutor(
            1, "edgegastro-classifier", lower_thread_priority, (2 * BACKGROUND_NICENESS,)
        )
        self._job: Future[Array] | None = None
        self.reset()

    @property
    def label(self) -> str | None:
        """Its smoothed label, unless it has nothing current to say."""
        return self._smoother.label

    def load(self) -> None:
        """Start to open its back end, which gets one core of a CPU."""
        self.model.load(usable_cores(), self._thread)

    def reset(self) -> None:
        """Take the label down, and disregard the frame that is being looked at."""
        self._smoother.reset()
        self._asked_at = self._answered_at = -math.inf
        self._lasts = LABEL_LASTS

    def update(self, step: Step, *, waits: bool, copies: bool) -> None:
        """Take the answer that is due, and hand over this frame if its turn has come.

        With `waits`, it takes each answer one period after its frame, and the first at once, so
        that a file gives the same labels on every run.
        """
        is_stale = not 0 <= step.time - self._answered_at <= self._lasts
        if step.state in (State.NO_SIGNAL, State.PAUSED) or step.time < self._asked_at:
            self.reset()
        elif is_stale:
            self._smoother.reset()
        is_due = step.time - self._asked_at >= PERIOD - 1e-6
        if self._job and (is_due if waits else self._job.done()):
            self._take_answer(self._job, step.time)
        if is_due and step.state.is_looking and not (self._job or self.error):
            if not waits and self.model.is_loading:
                return
            if copies:
                step = replace(step, frame=step.frame.copy(keep_on_gpu=True))
            self._job, self._asked_at = self._thread.submit(self._classify, step), step.time
            if waits and not self._smoother.has_answers:
                self._take_answer(self._job, step.time)

    def _classify(self, step: Step) -> Array:
        assert step.view, "a frame that is looked at has a view"
        logits = self.model.backend().infer_frame(step.frame, step.view)
        return class_probabilities(logits, self.model.bundle.manifest)

    def _take_answer(self, job: Future[Array], time: float) -> None:
        self._job, self.error = None, job.exception()
        if self.error:
            self.reset()
        elif self._asked_at > -math.inf:
            self._smoother.update(job.result(), self._asked_at)
            # A slow classifier's label must last until its next one.
            self._answered_at, self._lasts = time, max(LABEL_LASTS, 2 * (time - self._asked_at))

    def close(self) -> None:
        """End its thread, and close its back end unless that hangs."""
        if not (self._job and wait([self._job], CLOSE_TIMEOUT).not_done):
            self.model.close()
        self._thread.shutdown(wait=False)


class Classifiers(Closing):
    """A stream's frame classifiers. One that fails is dropped, and the summary names it.

    Args:
        models: Bundles, their folders, or back ends that are open already and stay so.
        lesion_model: They run on its kind of back end.

    Attributes:
        by_name: Each under its model's name, with a number after one that is taken.
        labels: The labels of the current frame.
        waits: Whether a frame waits for an answer that is due. Where pictures are on their way to
            a screen, it must not.
        copies: Whether the caller may refill a frame's buffer while they still read it.

    Raises:
        ModelError: A model is missing, damaged, or no frame classifier.
    """

    def __init__(
        self, models: ClassifierModel | Sequence[ClassifierModel], lesion_model: LoadedModel
    ) -> None:
        self.by_name: dict[str, FrameClassifier] = {}
        self.labels: dict[str, str] = {}
        self.waits = self.copies = True
        is_one = isinstance(models, str | os.PathLike) or not isinstance(models, Sequence)
        for model in [models] if is_one else models:  # type: ignore[union-attr]
            loaded = _model_of(model, lesion_model)  # type: ignore[arg-type]
            name = loaded.bundle.manifest.name
            if name in self.by_name:
                name = f"{name} {len(self.by_name) + 1}"
            self.by_name[name] = FrameClassifier(loaded)

    @property
    def models(self) -> list[LoadedModel]:
        """Their bundles and back ends."""
        return [classifier.model for classifier in self.by_name.values()]

    def load(self) -> None:
        """Start to open their back ends."""
        for classifier in self.by_name.values():
            classifier.load()

    def update(self, step: Step, state: State, summary: Summary) -> list[Event]:
        """Move on to a frame, and give an event for each label that has changed."""
        for name, classifier in self.by_name.items():
            if classifier.error is None:
                classifier.update(step, waits=self.waits, copies=self.copies)
                if classifier.error:
                    problem = describe_error(classifier.error)
                    summary.sink_errors[f"{name} classifier"] = f"{name} failed: {problem}"
                    log.error("The stream goes on without its %s classifier: %s", name, problem)
        return self._changes(step.time, state) if self.by_name else []

    def reset(self, time: float, state: State) -> list[Event]:
        """Take all labels down, and give the events for that."""
        for classifier in self.by_name.values():
            classifier.reset()
        return self._changes(time, state)

    def _changes(self, time: float, state: State) -> list[Event]:
        before = self.labels
        self.labels = {name: one.label for name, one in self.by_name.items() if one.label}
        return [
            Event("label", time, state, name=name, label=self.labels.get(name))
            for name in self.by_name
            if self.labels.get(name) != before.get(name)
        ]

    def close(self) -> None:
        """End their threads, and close the back ends that were opened here."""
        for classifier in self.by_name.values():
            classifier.close()


def _model_of(model: ClassifierModel, lesion_model: LoadedModel) -> LoadedModel:
    if isinstance(model, Backend):
        return LoadedModel(open_bundle(model.bundle, "frame-classification"), model)
    bundle = open_bundle(model, "frame-classification")
    is_alike = bundle.is_run == lesion_model.bundle.is_run  # only PyTorch runs a training run
    return LoadedModel(bundle, lesion_model.backend_name if is_alike else "auto")
