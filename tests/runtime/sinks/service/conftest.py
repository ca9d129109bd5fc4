from importlib.util import find_spec

import pytest

from edgegastro import Stream
from edgegastro.sinks.service.sink import Service
from tests.support.pictures import screen
from tests.support.service import Client


@pytest.fixture(autouse=True)
def patient_service(monkeypatch):
    if not (find_spec("aiohttp") and find_spec("prometheus_client")):
        pytest.skip("needs the extra `service`")
    # Tests push a frame now and then, which must not look like a stream that has hung.
    monkeypatch.setattr("edgegastro.sinks.service.served_stream.STALLED_AFTER", 600)


@pytest.fixture
def stream(segment):
    with Stream(backend=segment.backend, confirm=0) as stream:
        yield stream


@pytest.fixture
def service(stream):
    service = Service("127.0.0.1:0")
    stream.attach(service)
    stream.push(screen())
    return service


@pytest.fixture
def client(service):
    return Client(service.url, service.token)
