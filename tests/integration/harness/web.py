"""A plain HTTP client that ignores proxy variables and returns every status."""

import http.client
import json
from typing import NamedTuple
from urllib.parse import urlsplit


class Response(NamedTuple):
    status: int
    text: str

    def json(self):
        return json.loads(self.text)


def http_request(method, url, body=None, headers=None, timeout=20, tls=None):
    """Raises OSError when no whole reply arrives."""
    parts = urlsplit(url)
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    if tls:
        connection = http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=timeout)
    try:
        connection.request(method, target or "/", body, headers or {})
        reply = connection.getresponse()
        return Response(reply.status, reply.read().decode(errors="replace"))
    except http.client.HTTPException as error:
        raise ConnectionError(f"{url}: {error!r}") from error
    finally:
        connection.close()


def http_get(url, headers=None, timeout=20):
    return http_request("GET", url, None, headers, timeout)
