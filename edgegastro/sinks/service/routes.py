"""What the service answers at each path."""

import asyncio
import base64
import hashlib
import json
import logging
import re
from importlib.resources import files
from typing import Any
from weakref import WeakSet

from aiohttp import web
from aiohttp.typedefs import Handler

from edgegastro.errors import EdgeGastroError, InputError, one_line
from edgegastro.pipeline.results import Event
from edgegastro.sinks.service.access import Access, is_from_another_site
from edgegastro.sinks.service.events import EventClients, as_message
from edgegastro.sinks.service.metrics import CONTENT_TYPE, Metrics
from edgegastro.sinks.service.pictures import Pictures
from edgegastro.sinks.service.served_stream import ServedStream

MAX_BODY = 4096  # bytes
BODY_SECONDS = 5.0
NO_TOKEN = "this needs the token; send the header 'Authorization: Bearer TOKEN'"
CHALLENGE = {"WWW-Authenticate": 'Bearer realm="edgegastro"'}
log = logging.getLogger(__name__)


class Routes:
    """The handlers of one stream's service.

    Args:
        stream: The stream.
        access: Who may ask for what.

    Attributes:
        events: The clients of `/events`.
        metrics: What `/metrics` gives.
        pictures: What `/picture.jpg` gives.
        trusted: The connections that have shown the token.
    """

    def __init__(self, stream: ServedStream, access: Access) -> None:
        self._stream, self._access = stream, access
        self.events, self.pictures = EventClients(), Pictures(stream)
        self.metrics = Metrics(stream, self.events.__len__)
        self.trusted = WeakSet[asyncio.BaseTransport]()
        self._page = (files(__package__) / "page.html").read_text(encoding="utf-8")
        self._headers = {
            "Cache-Control": "no-store",
            "Content-Security-Policy": _policy(self._page),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "Server": "edgegastro",
            "X-Content-Type-Options": "nosniff",
        }

    def application(self) -> web.Application:
        """Make the application that serves them."""
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_BODY)
        app.on_response_prepare.append(self._add_headers)
        app.add_routes(
            [
                web.get("/", self._show_page),
                web.get("/health", self._health),
                web.get("/metrics", self._show_metrics),
                web.get("/events", self._send_events, allow_head=False),
                web.get("/picture.jpg", self._picture),
                web.get("/control", self._status),
                web.post("/control", self._control),
            ]
        )
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Refuse what may not be asked, and give every failure as JSON."""
        if is_from_another_site(request):
            return _failure(403, "another site's page may not use this service")
        if self._access.has_token(request):
            self.trusted.update(filter(None, [request.transport]))
        elif not self._access.is_open_to(request):
            if request.path == "/":  # the page holds no data, and asks for the token
                return self._page_response(401, CHALLENGE)
            return _failure(401, NO_TOKEN, CHALLENGE)
        try:
            return await handler(request)
        except web.HTTPException as error:
            allowed = {name: error.headers[name] for name in ["Allow"] if name in error.headers}
            return _failure(error.status, error.text or error.reason, allowed)
        except InputError as error:
            return _failure(400, one_line(error))
        except Exception as error:  # the server's own log is off, since it would quote requests
            cause = one_line(error) if isinstance(error, EdgeGastroError) else type(error).__name__
            log.error("The service failed to answer a request: %s", cause)
            return _failure(500, cause)

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(self._headers)

    async def _show_page(self, request: web.Request) -> web.Response:
        return self._page_response(200, {})

    def _page_response(self, status: int, headers: dict[str, str]) -> web.Response:
        return web.Response(
            text=self._page, status=status, headers=headers, content_type="text/html"
        )

    async def _health(self, request: web.Request) -> web.Response:
        health = self._stream.health()
        return web.json_response(health, status=200 if health["healthy"] else 503)

    async def _show_metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=self.metrics.text(), headers={"Content-Type": CONTENT_TYPE})

    async def _send_events(self, request: web.Request) -> web.StreamResponse:
        stream = self._stream
        time, marks = stream.newest[0].time if stream.newest else 0.0, stream.pipeline.marks
        state = Event("state", time, stream.state, error=marks.error, reason=marks.reason)
        return await self.events.serve(request, as_message(state))

    async def _picture(self, request: web.Request) -> web.Response:
        if (jpeg := await self.pictures.newest()) is None:
            return _failure(503, "there is no signal, so there is no picture")
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(self._stream.status())

    async def _control(self, request: web.Request) -> web.Response:
        return web.json_response(self._stream.apply(await _json_body(request)))


async def _json_body(request: web.Request) -> Any:
    try:
        body = await asyncio.wait_for(request.read(), BODY_SECONDS)
    except asyncio.TimeoutError:
        raise web.HTTPRequestTimeout(text=f"the body took over {BODY_SECONDS:g} s") from None
    try:
        return json.loads(body, parse_int=float)  # or a long number would overflow later
    except (ValueError, RecursionError):
        raise InputError('the body must be JSON, such as {"paused": true}') from None


def _failure(status: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message}, status=status, headers=headers)


def _policy(page: str) -> str:
    """Let the page run its own script and style and no other, and stand in no other's frame."""
    rules = ["default-src 'none'", "connect-src 'self'", "img-src blob: data:"]
    for kind, text in re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL):
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        rules.append(f"{kind}-src 'sha256-{digest}'")
    return "; ".join([*rules, "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'"])
