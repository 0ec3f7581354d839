"""Cameras on the loopback address, which hang up and stall as they are told."""

import base64
import io
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

LOGIN = "admin:hunter2"
_GROUND = np.random.default_rng(0).normal(110, 12, (12, 16, 1)).repeat(4, 0).repeat(4, 1)


def scene(count, *, visit=None, light=1.0, seed=0):
    """Return frames of a yard, which a square crosses in the frames of `visit`."""
    video = light * _GROUND + np.random.default_rng(seed).normal(0, 1.5, (count, 48, 64, 3))
    for step, t in enumerate(visit or ()):
        video[t, 18:28, 4 + 4 * step : 14 + 4 * step] = 250, 230, 40
    return video.clip(0, 255).astype(np.uint8)


class Session(NamedTuple):
    """What one connection gets."""

    video: np.ndarray
    stalls: bool = False  #: at its end, in place of hanging up
    pause: tuple[int, float] = (0, 0.0)  #: before this frame, so many seconds of silence
    catches_up: bool = False  #: after the pause, as if the network had held the frames


class Camera:
    """Serves one session to each connection, as "mjpeg" or "ts" over HTTP, or as "rtsp"."""

    def __init__(self, kind, sessions, rate=25):
        self.kind, self.rate, self._sessions = kind, rate, iter(sessions)
        self.sent = []  # the real time at which each frame was taken
        self.transports, self.connections = [], []
        self.stalled, self._closed = threading.Event(), threading.Event()
        self._server = socket.create_server(("127.0.0.1", 0))
        scheme = "rtsp" if kind == "rtsp" else "http"
        self.address = f"{scheme}://{LOGIN}@127.0.0.1:{self._server.getsockname()[1]}/live"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                viewer = self._server.accept()[0]
                viewer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=[viewer], daemon=True).start()

    def _serve(self, viewer):
        with suppress(OSError, StopIteration), viewer, viewer.makefile("rb") as requests:
            if self._greet(viewer, requests):
                self.connections.append(time.time())
                session = next(self._sessions)
                for payload in getattr(self, f"_{self.kind}")(self._paced(session)):
                    viewer.sendall(payload)
                if session.stalls:
                    self.stalled.set()
                    self._closed.wait()

    def _greet(self, viewer, requests):
        """Answer requests, and return whether one was to play."""
        while request := b"".join(iter(lambda: requests.readline().strip(b"\r\n") + b"\n", b"\n")):
            verb, path = request.decode().split()[:2]
            fields = dict(re.findall(r"(?m)^([\w-]+): (.*)$", request.decode()))
            status, extra, body = "200 OK", {"Session": 1}, ""
            if base64.b64encode(LOGIN.encode()).decode() not in fields.get("Authorization", ""):
                status, extra = "401 Unauthorized", {"WWW-Authenticate": 'Basic realm="yard"'}
            elif "/live" not in path:
                status = "404 Not Found"
            elif verb == "DESCRIBE":
                body = (
                    "v=0\r\ns=yard\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
                )
                extra["Content-Length"] = len(body)
            elif verb == "SETUP":
                self.transports.append(fields["Transport"])
                extra["Transport"] = "RTP/AVP/TCP;unicast;interleaved=0-1"
            elif self.kind == "mjpeg":
                extra["Content-Type"] = "multipart/x-mixed-replace;boundary=frame"
            lines = [f"{'RTSP' if self.kind == 'rtsp' else 'HTTP'}/1.0 {status}"]
            lines += [f"{k}: {v}" for k, v in ({"CSeq": fields.get("CSeq", 0)} | extra).items()]
            viewer.sendall("\r\n".join([*lines, "", body]).encode())
            if verb in ("GET", "PLAY"):
                return status == "200 OK"
        return False

    def _paced(self, session):
        began = time.time()
        for t, image in enumerate(session.video):
            if t == session.pause[0]:
                time.sleep(session.pause[1])
                began += 0 if session.catches_up else session.pause[1]
            time.sleep(max(began + t / self.rate - time.time(), 0))
            self.sent.append(began + t / self.rate)
            yield image

    def _mjpeg(self, images):
        for image in images:
            Image.fromarray(image).save(jpeg := io.BytesIO(), "JPEG", quality=95)
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
            yield head.encode() + jpeg.getvalue() + b"\r\n"

    def _encoded(self, images, format):
        """Yield the bytes of each frame. Their timestamps count frames, and so leave out pauses."""
        written = io.BytesIO()
        with av.open(written, "w", format, container_options={"flush_packets": "1"}) as output:
            options = {"tune": "zerolatency", "crf": "12", "g": "10", "threads": "1"}
            stream = output.add_stream("libx264", self.rate, options, width=64, height=48)
            for t, image in enumerate(images):
                frame, start = av.VideoFrame.from_ndarray(image, "rgb24"), written.tell()
                frame.pts, frame.time_base = t, Fraction(1, self.rate)
                output.mux(stream.encode(frame))
                yield written.getvalue()[start:]

    def _ts(self, images):
        return self._encoded(images, "mpegts")

    def _rtsp(self, images):
        sequence = 0
        for t, frame in enumerate(self._encoded(images, "h264")):
            units = re.split(b"\0?\0\0\1", frame)[1:]
            for unit in units:
                sequence += 1
                kind = 96 | 128 * (unit is units[-1])
                packet = struct.pack(">BBHII", 128, kind, sequence, 90000 * t // self.rate, 1)
                yield struct.pack(">cBH", b"$", 0, len(packet + unit)) + packet + unit
