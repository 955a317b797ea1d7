"""`agent-memory serve` in a process of its own, and a light client for it."""

import http.client
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode, urlsplit

from agent_memory import StorageSettings

_MODEL_SETTINGS = ("AGENT_MEMORY_", "OPENAI_", "OPENROUTER_")


class Worker:
    """One API process on loopback. It has no model, and comes back on the same port after a kill."""

    def __init__(self, token: str, path: Path, storage: StorageSettings, embeddings: str | None, *options: str) -> None:
        settings = {
            "TOKEN": token,
            "PATH": str(path),
            "DATABASE_URL": storage.database_url,
            "CHROMA_URL": storage.chroma_url,
            "EMBEDDINGS": embeddings,
        }
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(_MODEL_SETTINGS)}
        self._env |= {f"AGENT_MEMORY_{name}": value for name, value in settings.items() if value}
        self.port, self.log = 0, path.with_suffix(".log")
        self._options = options

    def start(self) -> None:
        command = [sys.executable, "-m", "agent_memory", "serve", "--json", "--port", str(self.port), *self._options]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(command, env=self._env, stdout=subprocess.PIPE, stderr=log)
        assert self._process.stdout
        with self._process.stdout as output:
            if not (line := output.readline()):
                raise RuntimeError(f"The API process did not start: {self.log.read_text()}")
        self.port = urlsplit(json.loads(line)["url"]).port or 0

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()


class Failed(Exception):
    """`status` is None if no answer came."""

    def __init__(self, status: int | None, detail: object) -> None:
        super().__init__(status, detail)
        self.status = status


class Client:
    """One kept-alive connection. It is the standard library's, so that the client takes little of the processors."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def call(self, route: str, token: str, body: object = None, **query: object) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            self._connection.request(method, f"/api/{route}?{urlencode(query)}", data, headers)
            response = self._connection.getresponse()
            answer = json.loads(response.read())
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise Failed(None, error) from None
        if response.status != 200:
            raise Failed(response.status, answer)
        return answer

    def close(self) -> None:
        self._connection.close()
