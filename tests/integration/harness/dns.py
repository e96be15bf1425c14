"""A name server on loopback, for HAProxy's resolvers."""

import socket
import struct
import threading
from socketserver import BaseRequestHandler, UDPServer

from harness.ports import free_port

TYPE_A, NO_SUCH_NAME = 1, 3


class Question(BaseRequestHandler):
    def handle(self):
        packet, connection = self.request
        labels, at = [], 12
        while packet[at]:
            labels.append(packet[at + 1 : at + 1 + packet[at]].decode())
            at += 1 + packet[at]
        known = self.server.names.get(".".join(labels), [])
        addresses = known if packet[at + 2] == TYPE_A else []
        head = struct.pack(">5H", 0x8180 | (0 if known else NO_SUCH_NAME), 1, len(addresses), 0, 0)
        records = b"".join(
            struct.pack(">3HIH", 0xC00C, TYPE_A, 1, 1, 4) + socket.inet_aton(address)
            for address in addresses
        )
        reply = packet[:2] + head + packet[12 : at + 5] + records
        connection.sendto(reply, self.client_address)


class NameServer(UDPServer):
    """names maps each name to its addresses, and may be changed at any time."""

    def __init__(self, names):
        self.names = names
        port = free_port()
        super().__init__(("127.0.0.1", port), Question)
        holds = "".join(f"  hold {kind} 100ms\n" for kind in ("nx", "valid", "obsolete"))
        self.haproxy_section = (
            f"resolvers dns\n  nameserver one 127.0.0.1:{port}\n"
            f"  timeout resolve 100ms\n  timeout retry 100ms\n{holds}"
        )
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
