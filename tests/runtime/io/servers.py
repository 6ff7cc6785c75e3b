"""HTTP and RTSP servers on the loopback interface, for the tests of stream URLs."""

import base64
import re
import socketserver
import struct
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler

import av


@contextmanager
def _run_server(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()


def serve_http(directory):
    """Serve `directory`, without range requests. The context's value is the address."""
    return _run_server(partial(SimpleHTTPRequestHandler, directory=directory))


def serve_rtsp(path):
    """Serve a raw H.264 file once, as a live camera would. The context's value is the address."""
    with av.open(path) as container:
        frames = [
            [unit.rstrip(b"\0") for unit in bytes(packet).split(b"\0\0\1")[1:]]
            for packet in container.demux(video=0)
            if packet.size
        ]
    return _run_server(partial(_RtspHandler, frames))


class _RtspHandler(socketserver.StreamRequestHandler):
    def __init__(self, frames, *arguments):
        self._frames = frames
        super().__init__(*arguments)

    def handle(self):
        parameter_sets = b",".join(base64.b64encode(unit) for unit in self._frames[0][:2])
        description = (
            b"v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
            b"a=fmtp:96 sprop-parameter-sets=" + parameter_sets + b"\r\n"
        )
        while request := b"".join(iter(lambda: self.rfile.readline().lstrip(b"\r\n"), b"")):
            body = description if request.startswith(b"DESCRIBE") else b""
            self.wfile.write(
                b"RTSP/1.0 200 OK\r\nCSeq: %b\r\nSession: 1\r\n"
                b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nContent-Length: %d\r\n\r\n%b"
                % (re.search(rb"CSeq: (\d+)", request)[1], len(body), body)
            )
            if request.startswith(b"PLAY"):
                self._send_frames()
                return

    def _send_frames(self):
        sequence_number = 0
        for index, units in enumerate(self._frames):
            for unit in units:
                marker = 0x80 * (unit is units[-1])
                header = struct.pack(">BBHII", 0x80, 96 | marker, sequence_number, 3600 * index, 1)
                self.wfile.write(b"$\0" + struct.pack(">H", len(header + unit)) + header + unit)
                sequence_number += 1
