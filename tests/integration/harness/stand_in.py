"""A scriptable HTTP host, for the replies that a real frontend cannot be made to give.

routes maps a path to a reply: text, bytes, a dict or list (sent as JSON), (status, body),
(status, body, headers), or a function of the Request that returns one of those. A function that
returns None has written its own reply, as hung, endless, dripping and raw do.
"""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from harness.ports import free_port

OPEN_ENDED_HEAD = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"


def hung(request):
    request.server.closing.wait()


def endless(request):
    """A body larger than any limit."""
    request.wfile.write(OPEN_ENDED_HEAD)
    while not request.server.closing.is_set():
        request.wfile.write(b"x" * 65536)


def dripping(request):
    """A body that keeps coming, too slowly ever to reach a size limit."""
    request.wfile.write(OPEN_ENDED_HEAD)
    while not request.server.closing.wait(0.05):
        request.wfile.write(b"x")


def raw(data):
    """Exactly these bytes, and then the connection closes."""

    def send(request):
        request.wfile.write(data)

    return send


garbled = raw(b"\x00\xff\x1b[2J this is not HTTP\r\n\r\n")


def metrics(**values):
    """Prometheus text, as in metrics(process_threads="NaN")."""
    return "".join(f"{name} {value}\n" for name, value in values.items())


def in_turn(*replies):
    """Each reply once, and then the last for ever."""
    remaining = list(replies)
    return lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0]


class Request(BaseHTTPRequestHandler):
    """Has command (the method), path (with its query), headers and body."""

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        reply = self.server.routes.get(self.path.partition("?")[0], (404, "no such page\n"))
        with suppress(ConnectionError):
            while callable(reply):
                reply = reply(self)
            if reply is not None:
                self._send(*(reply if isinstance(reply, tuple) else (200, reply)))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def _send(self, status, body, headers=None):
        if isinstance(body, (dict, list)):
            body = json.dumps(body)
        data = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """By default a healthy host: /restart changes the /boot of /status, and /work passes."""

    request_queue_size = 512

    def __init__(self, routes=None, tls=None, port=None, address="127.0.0.1"):
        self.port = port or free_port()
        super().__init__((address, self.port), Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        self.closing = threading.Event()
        self.requests = []
        self.restarts = 0
        self.routes = {
            "/status": lambda _: {"boot": f"boot-{self.restarts}"},
            "/restart": self._restart,
            "/work": "ok\n",
            "/health": "ok\n",
            **(routes or {}),
        }
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def server_bind(self):
        """HTTPServer's would ask the machine's name server what the address is called."""
        TCPServer.server_bind(self)

    def _accept(self):
        while not self.closing.is_set():
            self.handle_request()

    def _restart(self, _):
        self.restarts += 1
        return "restarted\n"

    def on_restart(self, action):
        """Calls action() just before each restart."""
        restart = self.routes["/restart"]

        def watched(request):
            action()
            return restart(request)

        self.routes["/restart"] = watched

    def hits(self, path):
        return [request for request in self.requests if request.path.partition("?")[0] == path]

    def close(self):
        """From now on connections are refused. Harmless when repeated."""
        self.closing.set()
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # Wakes the acceptor.
        self._acceptor.join()
        self.server_close()
