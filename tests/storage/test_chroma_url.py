"""The path in `chroma_url` reaches the server, as it must behind a reverse proxy, and a wrong one is explained."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent_memory import ConfigurationError, StorageSettings
from tests.servers import free_port


class Forward(BaseHTTPRequestHandler):
    def do_GET(self):
        prefix, api, rest = self.path.partition("/api/v2")
        self.server.seen.add(prefix)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        connection = http.client.HTTPConnection("127.0.0.1", self.server.target)
        connection.request(self.command, api + rest, body, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        self.send_response(answer.status)
        self.end_headers()
        self.wfile.write(answer.read())
        connection.close()

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(chroma):
    chroma.clear()
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.target, server.seen = chroma.port, set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("given", "sent"), [("", ""), ("/", ""), ("/chroma", "/chroma"), ("/a/b%20c/", "/a/b%20c"), ("/a/api/v2/", "/a")]
)
def test_the_path_is_kept(proxy, chroma, open_memory, given, sent):
    memory = open_memory(storage=StorageSettings(chroma_url=f"http://127.0.0.1:{proxy.server_port}{given}"))
    memory.user("alex").remember("Keeps bees")
    memory.flush()
    assert proxy.seen == {sent}
    assert [collection.count() for collection in chroma.client().list_collections()] == [1]


@pytest.mark.parametrize("url", ["127.0.0.1:8000", "http://[::1", "http://127.0.0.1:port"])
def test_a_malformed_url_is_refused(open_memory, url):
    with pytest.raises(ConfigurationError, match="chroma_url must look like"):
        open_memory(storage=StorageSettings(chroma_url=url))


def test_a_server_that_is_down_is_named(open_memory):
    memory = open_memory(storage=StorageSettings(chroma_url=f"http://127.0.0.1:{free_port()}"))
    memory.user("alex").remember("Keeps bees")
    (failure,) = memory.flush()
    assert "Chroma failed" in str(failure.error) and "Check chroma_url" in str(failure.error)
