import subprocess
import sys

import pytest

HOST = """
import signal
from edgegastro.backends import create_backend
from edgegastro.models.bundle import open_bundle

first, second = (create_backend(open_bundle("polyp-fast"), "openvino") for _ in range(2))
first.close()
second.close()
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGTERM)
"""


def test_a_signal_is_handled_after_openvino_back_ends_close_in_any_order():
    pytest.importorskip("edgegastro.backends.openvino")
    assert subprocess.check_output([sys.executable, "-c", HOST], text=True) == "handled\n"
