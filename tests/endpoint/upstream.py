"""A provider on loopback whose every byte a test can script."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

KEY = "sk-proj-Zq81upstreamsOwnKey7Hx4"
USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
BREAK = object()
_ids = count()


@dataclass
class Raw:
    """A response in pieces: bytes to send, a function to call, or `BREAK` to drop the connection."""

    pieces: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})


def whole(body, status=200, **headers):
    return Raw([json.dumps(body).encode()], status, {"Content-Type": "application/json", **headers})


def stream(*pieces):
    return Raw(list(pieces), headers={"Content-Type": "text/event-stream"})


def event(body):
    return b"data: %b\n\n" % json.dumps(body).encode()


def chunk(reason=None, index=0, **delta):
    choice = {"index": index, "delta": delta, "finish_reason": reason}
    return event({"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice]})


DONE = b"data: [DONE]\n\n"


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": f"call_{next(_ids)}", "type": "function", "function": function}]}


def answer(request, *messages):
    """Give these choices, each a text or a message's fields, as OpenAI would."""
    choices = [{"role": "assistant", **({"content": m} if isinstance(m, str) else m)} for m in messages]
    reasons = ["tool_calls" if "tool_calls" in message else "stop" for message in choices]
    if not request.get("stream"):
        listed = [{"index": n, "message": m, "finish_reason": reasons[n]} for n, m in enumerate(choices)]
        return whole({"id": "c", "object": "chat.completion", "model": "m", "choices": listed, "usage": USAGE})
    pieces = []
    for n, message in enumerate(choices):
        pieces += [chunk(index=n, role="assistant")]
        pieces += [chunk(index=n, content=word) for word in re.findall(r"\S+\s*", message["content"] or "")]
        for place, call in enumerate(message.get("tool_calls", ())):
            name, arguments = call["function"].values()
            parts = [call | {"function": {"name": name, "arguments": ""}}]
            parts += [{"function": {"arguments": part}} for part in (arguments[:5], arguments[5:])]
            pieces += [chunk(index=n, tool_calls=[{"index": place, **part}]) for part in parts]
        pieces += [chunk(reasons[n], n)]
    usage = [event({"id": "c", "choices": [], "usage": USAGE})] * bool(request.get("stream_options"))
    return stream(*pieces, *usage, DONE)


class Provider(ThreadingHTTPServer):
    """Gives `answers` in order, then `default`. Each is a choice, a `Raw`, or a function of the request."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answers, self.default = [], "OK."
        self.requests, self.headers, self.paths = [], [], []
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def prompt(self):
        return json.dumps(self.requests[-1]["messages"], ensure_ascii=False)

    def until_hung_up(self):
        """Use it as a piece: it sends nothing, and waits for the caller to close the connection."""
        handler = threading.current_thread().handler
        handler.connection.settimeout(20)
        if not handler.connection.recv(1):
            self.hung_up.set()

    def handle_error(self, request, client_address):
        pass  # Callers hang up on purpose.

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._note()
        model = {"id": "gpt-4o-mini", "object": "model", "created": 0, "owned_by": "openai"}
        self._send(whole({"object": "list", "data": [model]} if self.path.endswith("/models") else model))

    def do_POST(self):
        self._note()
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        given = self.server.answers.pop(0) if self.server.answers else self.server.default
        given = given(request) if callable(given) else given
        self._send(given if isinstance(given, Raw) else answer(request, given))

    def _note(self):
        threading.current_thread().handler = self
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)

    def _send(self, raw):
        self.send_response(raw.status)
        for name, value in {"Transfer-Encoding": "chunked", **raw.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in raw.pieces:
            if piece is BREAK:
                self.close_connection = True
                return
            piece() if callable(piece) else self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")
