"""Real Redis and MongoDB servers on loopback. Each asks for `PASSWORD`."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from tests.servers import _Server

PASSWORD = "s3cret@/word"
_INSTALLED = Path.home() / ".cache/agent-memory/servers"
_HOW = f"micromamba create -y -p {_INSTALLED} -c conda-forge mongodb redis-server"


class _HistoryServer(_Server):
    _crash = signal.SIGKILL

    @classmethod
    def program(cls):
        return shutil.which(cls._name) or shutil.which(cls._name, os.X_OK, _INSTALLED / "bin")

    @classmethod
    def missing(cls):
        return None if cls.program() else f"{cls._name} is not installed ({_HOW})"

    def _ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=2):
            return True
        return False

    @property
    def url(self):
        return f"{self._account}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}"


class Redis(_HistoryServer):
    _name, _account = "redis-server", "redis://"

    def _launch(self, **streams):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", PASSWORD]
        return subprocess.Popen([self.program(), *options], **streams)


class MongoDB(_HistoryServer):
    _name, _account = "mongod", "mongodb://app"

    def _launch(self, **streams):
        options = ["--bind_ip", "127.0.0.1", "--port", str(self.port), "--dbpath", ".", "--nounixsocket", "--auth"]
        return subprocess.Popen([self.program(), *options, "--wiredTigerCacheSizeGB", "0.25"], **streams)

    def __enter__(self):
        from pymongo import MongoClient

        super().__enter__()
        with MongoClient("127.0.0.1", self.port) as client:
            client.admin.command("createUser", "app", pwd=PASSWORD, roles=["root"], mechanisms=["SCRAM-SHA-1"])
        return self
