"""A server on loopback that speaks OpenAI's protocol, for the real clients to talk to."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent_memory.testing import FakeEmbeddings


@dataclass
class Answer:
    """What to do with one request. `cut` ends a stream early: "clean" closes it in good order, "broken" does not."""

    text: str | None = "OK."
    status: int = 200
    error: str = "Something went wrong."
    delay: float = 0
    wait_for: threading.Event | None = None
    cut: str | None = None
    refusal: str | None = None
    finish_reason: str = "stop"
    tool_calls: list = field(default_factory=list)  # Of (name, arguments).


class OpenAIServer:
    """Gives `answers` in order, then `default`. Each is a string, an `Answer`, or a function of the request."""

    def __init__(self):
        self.answers, self.default = [], "OK."
        self.requests, self.headers, self.paths = [], [], []
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._http.handle_error = lambda *_: None  # Clients hang up on purpose.
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def model(self, **options):
        from langchain_openai import ChatOpenAI

        defaults = {"model": "gpt-4o-mini", "max_retries": 0, "stream_usage": True}
        return ChatOpenAI(base_url=self.url, api_key="test-key", **defaults | options)

    def next_answer(self, request):
        answer = self.answers.pop(0) if self.answers else self.default
        answer = answer(request) if callable(answer) else answer
        return Answer(answer) if isinstance(answer, str) else answer

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        owner = self.server.owner
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        owner.requests.append(request)
        owner.headers.append(self.headers)
        owner.paths.append(self.path)
        if self.path.endswith("/embeddings"):
            texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
            data = [{"index": i, "embedding": v} for i, v in enumerate(FakeEmbeddings(64).embed_documents(texts))]
            return self._json(200, {"data": data, "model": request["model"], "usage": {}})
        answer = owner.next_answer(request)
        owner.closing.wait(answer.delay)
        if answer.wait_for:
            answer.wait_for.wait(30)
        if answer.status != 200:
            return self._json(answer.status, {"error": {"message": answer.error, "type": "error"}})
        calls = [
            {
                "index": index,
                "id": f"call_{len(owner.requests)}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(answer.tool_calls)
        ]
        extras = {"refusal": answer.refusal, **({"tool_calls": calls} if calls else {})}
        common = {"id": f"chatcmpl-{len(owner.requests)}", "created": 0, "model": request["model"]}
        sent, received = len(json.dumps(request["messages"])) // 4, len(answer.text or "") // 4 + 1
        usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
        ending = {"index": 0, "finish_reason": "tool_calls" if calls else answer.finish_reason}
        if request.get("stream"):
            return self._stream(answer, common | {"object": "chat.completion.chunk"}, extras, ending, usage)
        choice = ending | {"message": {"role": "assistant", "content": answer.text, **extras}}
        self._json(200, common | {"object": "chat.completion", "choices": [choice], "usage": usage})

    def _json(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, answer, common, extras, ending, usage):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        deltas = [{"role": "assistant", "content": "", **extras}]
        deltas += [{"content": piece} for piece in re.findall(r"\S+\s*", answer.text or "")]
        events = [json.dumps(common | {"choices": [{"index": 0, "delta": delta}]}) for delta in deltas]
        if not answer.cut:
            events.append(json.dumps(common | {"choices": [ending | {"delta": {}}]}))
            events += [json.dumps(common | {"choices": [], "usage": usage}), "[DONE]"]
        for event in events:
            data = f"data: {event}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if answer.cut == "broken":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def emptiest_answer(request):
    """Answer "OK.", or a request for structured output with the least that its schema allows."""
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
    return json.dumps(_emptiest(schema, schema.get("$defs"))) if schema else "OK."


def _emptiest(schema, definitions):
    if "$ref" in schema:
        return _emptiest(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _emptiest(schema["anyOf"][-1], definitions)
    kind = schema["type"][-1] if isinstance(schema["type"], list) else schema["type"]
    if kind == "object":
        return {name: _emptiest(inner, definitions) for name, inner in schema["properties"].items()}
    return {"array": [], "string": "", "integer": 0, "number": 0, "boolean": False, "null": None}[kind]
