"""`Service`: the sink that lets other programs, and a browser, watch and control a stream."""

import logging
from contextlib import ExitStack
from functools import partial

from edgegastro.base.aliases import PathLike
from edgegastro.errors import OutputError, require_extra
from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.results import Event, StreamResult
from edgegastro.pipeline.run import Run
from edgegastro.pipeline.sink import Sink
from edgegastro.pipeline.sink_thread import lower_thread_priority
from edgegastro.sinks.service.served_stream import ServedStream
from edgegastro.sinks.style import PLAIN, Style

DEFAULT_ADDRESS = "127.0.0.1:8750"
log = logging.getLogger(__name__)


class Service(Sink):
    """Serves a stream over HTTP: `/health`, `/metrics`, `/events`, `/control` and a page at `/`.

    The stream never waits for a client, and pictures are always blanked. On loopback, `/health`
    and `/metrics` are open; all else needs the header `Authorization: Bearer TOKEN`. It takes its
    port at once, so that a wrong address fails before any file is touched, and answers from the
    time that it is given to a stream. It needs the extra `service`.

    Args:
        address: "HOST:PORT", or a port alone for loopback. Port 0 takes any free one.
        token: The secret that clients must send. By default one is made. It is never logged.
        token_file: A file that holds the token. If there is no such file, a new token is saved
            there, for this user's eyes only.
        tls_cert: A PEM certificate, with which it serves HTTPS.
        tls_key: Its private key, unless that is in the same file.
        style: How the picture looks, and the words of the state.

    Attributes:
        url: Where it listens, such as "http://127.0.0.1:8750".
        token: The token.

    Raises:
        InputError: The address, the token or the certificate cannot be used.
        OutputError: The port is taken; or, on opening, there is no stream to serve.
        BackendError: The extra is not installed.

    Example:
        >>> service = Service("127.0.0.1:8750", token_file="token")
        >>> stream.run(video, [service])
    """

    never_wait = True
    backlog = 2000  # of results; it holds only the newest frame
    close_timeout = 1.0

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        token_file: PathLike | None = None,
        tls_cert: PathLike | None = None,
        tls_key: PathLike | None = None,
        style: Style = PLAIN,
    ) -> None:
        from edgegastro.sinks.service import listening

        require_extra("service", "aiohttp", "prometheus_client")
        self.name, self._style, self._token_file = "service", style, token_file
        self._tls = listening.tls_context(tls_cert, tls_key)
        with ExitStack() as stack:
            self._listener = stack.enter_context(listening.open_socket(address))
            host, port = self._listener.getsockname()[:2]
            self._is_public = not listening.is_loopback(host)
            self.token = listening.settle_token(token, token_file, is_public=self._is_public)
            self.resources.push(stack.pop_all())
        self.url = f"http{'s' if self._tls else ''}://{f'[{host}]' if ':' in host else host}:{port}"

    def on_open(self, run: Run) -> None:
        from edgegastro.sinks.service.access import Access
        from edgegastro.sinks.service.routes import Routes
        from edgegastro.sinks.service.server import Server

        if run.pipeline is None:
            raise OutputError("a Service needs its stream; give it to Stream.attach or Stream.run")
        lower_thread_priority()  # and so that of the server's threads, which start from this one
        self._stream = ServedStream(run, run.pipeline, self._style)
        self._routes = Routes(self._stream, Access(self.token, is_public=self._is_public))
        self._server = Server(self._routes, self._listener, self._tls)
        self._drops = 0
        run.listeners.append(self._queue_for_clients)
        self.resources.callback(run.listeners.remove, self._queue_for_clients)
        token_place = f"; the token is in {self._token_file}" if self._token_file else ""
        log.info("Listening on %s%s", self.url, token_place)
        if self._is_public and not self._tls:
            log.warning("Without `tls_cert`, the token and the pictures cross the network in clear")

    def submit(self, result: StreamResult, frame: Frame) -> None:
        self._stream.note(result, frame)
        self._routes.metrics.note(result, frame)
        self._queue_for_clients(result)

    def on_close(self) -> None:
        self._server.close()
        self._stream.newest = None

    def _queue_for_clients(self, entry: StreamResult | Event) -> None:
        if self._routes.events:
            self._queue_job(partial(self._send, entry))

    def _send(self, entry: StreamResult | Event) -> None:
        drops = self.run.summary.sink_drops.get(self.name, 0)
        self._server.send_event(entry, follows_a_gap=drops > self._drops)
        self._drops = drops
