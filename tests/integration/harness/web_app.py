"""A WSGI application for the recipes' hosts. `web_app.py ADDRESS PORT` serves it with no graceful
stop, so that only a real drain keeps a request from failing. With a further SECONDS it serves on
for that long after SIGTERM."""

import os
import signal
import socketserver
import sys
import time
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

leaked = []
latched = []


def application(request, start_response):
    path = request["PATH_INFO"]
    if path == "/slow":
        time.sleep(0.2)
    elif path == "/leak":
        leaked.extend(os.dup(0) for _ in range(int(request["QUERY_STRING"])))
    elif path == "/latch":
        latched.append(True)
    start_response("500 Latched" if latched else "200 OK", [("Content-Type", "text/plain")])
    return [str(os.getpid()).encode()]


class Server(socketserver.ThreadingMixIn, WSGIServer):
    def server_bind(self):
        """Without the usual lookup of its own name."""
        socketserver.TCPServer.server_bind(self)
        self.server_name, self.server_port = self.server_address
        self.setup_environ()


class Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


if __name__ == "__main__":
    if sys.argv[3:]:
        signal.signal(signal.SIGTERM, lambda *_: signal.alarm(int(sys.argv[3])))
    make_server(sys.argv[1], int(sys.argv[2]), application, Server, Quiet).serve_forever()
