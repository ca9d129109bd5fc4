"""A small RTSP camera on loopback: H.264 over interleaved RTP, with a password."""

import base64
import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
)


class _Camera(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while request := self._request():
                method, sequence = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
                status, headers, body = "200 OK", "Session: 1\r\n", ""
                if base64.b64encode(self.server.login.encode()).decode() not in request:
                    status, headers = "401 Unauthorized", 'WWW-Authenticate: Basic realm="t"\r\n'
                elif method == "DESCRIBE":
                    headers, body = "Content-Type: application/sdp\r\n", SDP
                elif method == "SETUP":
                    headers += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                head = f"RTSP/1.0 {status}\r\nCSeq: {sequence}\r\nContent-Length: {len(body)}\r\n"
                self.wfile.write(f"{head}{headers}\r\n{body}".encode())
                if method == "PLAY":
                    return self._play()

    def _request(self):
        return b"".join(iter(lambda: self.rfile.readline().lstrip(b"\r\n"), b"")).decode()

    def _play(self):
        frame = 0
        for sequence, unit in enumerate(re.split(b"\x00?\x00\x00\x01", self.server.video)[1:]):
            is_picture = unit[0] & 0x1F in (1, 5)
            header = struct.pack(">BBHII", 0x80, is_picture << 7 | 96, sequence, frame * 3600, 1)
            self.wfile.write(b"$\0" + struct.pack(">H", len(header + unit)) + header + unit)
            if is_picture:
                frame += 1
                time.sleep(0.04)


@contextmanager
def rtsp_camera(annex_b_video, login):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Camera) as server:
        server.video, server.login, server.daemon_threads = annex_b_video, login, True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}/live"
        finally:
            server.shutdown()
