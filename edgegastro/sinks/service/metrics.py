"""A stream's figures for Prometheus. They hold nothing about lesions, cases or patients."""

from collections.abc import Callable, Iterator, Mapping
from time import monotonic

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.results import State, StreamResult
from edgegastro.sinks.service.served_stream import ServedStream
from edgegastro.version import __version__

PREFIX = "edgegastro_"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
DELAY_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.5, 1.0)


class Metrics(Collector):
    """Counts each frame's delays, and reads the rest from the summary when it is asked.

    Args:
        stream: The stream.
        clients: Gives the number of clients of `/events`.
    """

    def __init__(self, stream: ServedStream, clients: Callable[[], int]) -> None:
        self._stream, self._clients = stream, clients
        self._registry = CollectorRegistry()  # its own, so that a process can serve several streams
        self._picture_delay = self._histogram(
            "picture_delay_seconds", "From a live frame's arrival until the outputs get it"
        )
        self._mark_age = self._histogram(
            "mark_age_seconds", "How much older than a frame the picture is that its marks are from"
        )
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def note(self, result: StreamResult, frame: Frame) -> None:
        """Count a frame's delays."""
        if frame.arrived is not None:
            self._picture_delay.observe(monotonic() - frame.arrived)
        if result.analysed is not None:
            self._mark_age.observe(result.time - result.analysed)

    def text(self) -> bytes:
        """All figures, in Prometheus's text format."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        stream, summary = self._stream, self._stream.run.summary
        health = stream.health()
        about = {
            "version": __version__,
            "model": stream.run.model,
            "backend": summary.backend or "",
        }
        info = GaugeMetricFamily(PREFIX + "info", "What runs", labels=list(about))
        info.add_metric(list(about.values()), 1)
        yield info
        for name, meaning, value in (
            ("healthy", "Whether /health gives 200", health["healthy"]),
            ("looking", "Whether the model is looking", health["looking"]),
            ("seconds_since_frame", "Since the last frame", health["seconds_since_frame"]),
            ("failed_outputs", "Outputs that have failed", len(health["failed_outputs"])),
            ("event_clients", "Clients of /events", self._clients()),
        ):
            yield GaugeMetricFamily(PREFIX + name, meaning, float(value))
        states = {state.value: int(state.value == health["state"]) for state in State}
        yield _by_label(GaugeMetricFamily, "state", "1 for the present state", "state", states)
        frames = {state.value: summary.states.get(state.value, 0) for state in State}
        dropped = {"damaged": summary.damaged_frames, "late": summary.skipped_frames}
        for name, meaning, label, counts in (
            ("frames", "Frames that got a result", "state", frames),
            ("dropped_frames", "Frames that got none", "cause", dropped),
            ("output_dropped_frames", "Frames that an output missed", "output", summary.sink_drops),
        ):
            yield _by_label(CounterMetricFamily, name, meaning, label, counts)
        for name, meaning, value in (
            (
                "unanalysed_frames",
                "Frames that a busy model passed over",
                summary.unanalysed_frames,
            ),
            ("reconnections", "How often a lost source came back", summary.reconnections),
        ):
            yield CounterMetricFamily(PREFIX + name, meaning, value)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(PREFIX + name, meaning, buckets=DELAY_BUCKETS, registry=self._registry)


def _by_label(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[str, int],
) -> Metric:
    family = kind(PREFIX + name, meaning, labels=[label])
    for key, value in list(values.items()):
        family.add_metric([key], value)
    return family
