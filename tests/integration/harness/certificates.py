"""A private certificate authority with one certificate for the addresses and one for a client."""

import ssl

from harness.programs import require_program


class Certificates:
    def __init__(self, processes, folder, addresses=("127.0.0.1",)):
        self.folder = folder
        self._processes = processes
        self.ca = folder / "ca.crt"
        self._issue("ca")
        leaf = ["-CA", self.ca, "-CAkey", folder / "ca.key"]
        names = ",".join(f"IP:{address}" for address in addresses)
        leaf += ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"]
        self._issue("server", *leaf)
        self._issue("client", *leaf)

    def _issue(self, name, *options):
        request = [require_program("openssl"), "req", "-x509", "-nodes", "-subj", f"/O={name}"]
        request += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", *options]
        request += ["-keyout", self.folder / f"{name}.key", "-out", self.folder / f"{name}.crt"]
        issued = self._processes.run(request)
        assert issued.returncode == 0, issued

    @property
    def plan(self):
        """The value of a plan's tls key."""
        folder = self.folder
        return {"ca": self.ca, "cert": folder / "client.crt", "key": folder / "client.key"}

    def server_context(self):
        """For a server that demands a client certificate."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_cert_chain(self.folder / "server.crt", self.folder / "server.key")
        return context

    def client_context(self):
        context = ssl.create_default_context(cafile=self.ca)
        context.load_cert_chain(self.folder / "client.crt", self.folder / "client.key")
        return context
