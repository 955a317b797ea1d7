"""Real database and Chroma servers on loopback, each in a temporary folder, for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class _Server:
    """Use as a context manager. `stop`, `start` and `restart` keep the port and the data."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="agent-memory-server-"))
        self.port, self.process = free_port(), None
        self._install()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _install(self):
        pass

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = self._launch(stdout=log, stderr=log, stdin=subprocess.DEVNULL, cwd=self.folder)
        deadline = time.monotonic() + 90
        while not self._ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{(self.folder / 'log').read_text()}")
            time.sleep(0.05)

    def stop(self):
        """Stop at once, as in a crash."""
        if self.process:
            self.process.send_signal(self._crash)
            self.process.wait()
            self.process = None

    def restart(self):
        self.stop()
        self.start()


class Postgres(_Server):
    _crash = signal.SIGQUIT

    @staticmethod
    def programs():
        found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
        return Path(found).resolve().parent if found else None

    @classmethod
    def missing(cls):
        return None if cls.programs() else "PostgreSQL is not installed (on Debian: apt-get install postgresql)"

    def _install(self):
        # PostgreSQL refuses to run as root.
        self._account = {"user": "postgres"} if os.geteuid() == 0 else {}
        if self._account:
            shutil.chown(self.folder, "postgres")
        command = [self.programs() / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run([*command, "--locale=C"], check=True, capture_output=True, cwd=self.folder, **self._account)

    def _launch(self, **streams):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return subprocess.Popen([self.programs() / "postgres", "-D", "data", *address], **streams, **self._account)

    def _ready(self):
        command = [self.programs() / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        return subprocess.call(command) == 0

    def new_database(self):
        """Return the URL of a new, empty database."""
        import psycopg

        name, server = f"test_{secrets.token_hex(6)}", f"postgresql://postgres@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


class PgBouncer(_Server):
    """A pooler in front of a running `Postgres`, with its own defaults but for `settings`."""

    _crash = signal.SIGKILL
    _program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")

    def __init__(self, postgres, **settings):
        self._postgres, self._settings = postgres, settings

    @classmethod
    def missing(cls):
        return None if cls._program else "PgBouncer is not installed (on Debian: apt-get install pgbouncer)"

    def _install(self):
        settings = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": "", "auth_type": "any"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._postgres.port} user=postgres", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in (settings | self._settings).items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        # It refuses to run as root too.
        self._account = {"user": "postgres"} if os.geteuid() == 0 else {}
        if self._account:
            for path in (self.folder, self.folder / "pgbouncer.ini"):
                shutil.chown(path, "postgres")

    def _launch(self, **streams):
        return subprocess.Popen([self._program, "pgbouncer.ini"], **streams, **self._account)

    def _ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=2):
            return True
        return False

    def in_front_of(self, url):
        """Return the URL that reaches the same database through the pooler."""
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")


class MySQL(_Server):
    """MariaDB, or the `mysqld` of MySQL or MariaDB that AGENT_MEMORY_TEST_MYSQLD names.

    Its defaults are the worst that users have: latin1, no strict mode, and tables without transactions.
    """

    _crash = signal.SIGKILL
    _program = (
        os.environ.get("AGENT_MEMORY_TEST_MYSQLD")
        or shutil.which("mariadbd")
        or shutil.which("mariadbd", path="/usr/sbin")
    )

    @classmethod
    def missing(cls):
        packages = "mariadb-server-core mariadb-client-core"
        return None if cls._program else f"MariaDB is not installed (on Debian: apt-get install {packages})"

    def _install(self):
        self._options = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-file-per-table=0"]
        # A commit is written but not synced, so it outlives a crash of the server, if not of the machine.
        self._options += ["--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0", "--skip-name-resolve"]
        self._account = ["--user=root"] * (os.geteuid() == 0)
        if "MariaDB" in subprocess.check_output([self._program, "--version"], text=True):
            self._options += ["--debug-no-sync", "--innodb-log-file-size=32M", "--innodb-use-native-aio=0"]
            install = ["mariadb-install-db", *self._options, "--auth-root-authentication-method=normal"]
            subprocess.run([*install, "--skip-test-db"], check=True, capture_output=True)
        else:
            self._options += ["--mysqlx=0", "--skip-log-bin", "--performance-schema=0", "--sql-require-primary-key"]
            (self.folder / "root.sql").write_text(
                "CREATE USER root@'%';\nGRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;"
            )
            install = [self._program, *self._options[:-1], *self._account, f"--init-file={self.folder}/root.sql"]
            subprocess.run([*install, "--initialize-insecure"], check=True, capture_output=True)

    def _launch(self, **streams):
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        worst = ["--character-set-server=latin1", "--sql-mode=NO_BACKSLASH_ESCAPES", "--default-storage-engine=MyISAM"]
        return subprocess.Popen([self._program, *self._options, *self._account, *address, *worst], **streams)

    def _ready(self):
        import pymysql

        with suppress(pymysql.OperationalError):
            return bool(self.run("SELECT 1"))
        return False

    def run(self, *statements):
        """Run statements as root, and return the rows of the last."""
        import pymysql

        root = pymysql.connect(host="127.0.0.1", port=self.port, user="root", autocommit=True, ssl_disabled=True)
        with root, root.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def new_database(self):
        """Return the URL of a new, empty database. Getting ready for TLS would be most of a connection's cost."""
        self.run(f"CREATE DATABASE {(name := f'test_{secrets.token_hex(6)}')}")
        return f"mysql://root@127.0.0.1:{self.port}/{name}?ssl_disabled=true"


class Chroma(_Server):
    _crash = signal.SIGKILL
    _program = Path(sys.executable).with_name("chroma")

    @classmethod
    def missing(cls):
        return None if cls._program.exists() else "the `chroma` command is not beside this Python"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def _launch(self, **streams):
        command = [self._program, "run", "--path", "data", "--host", "127.0.0.1", "--port", str(self.port)]
        return subprocess.Popen(command, env=os.environ | {"ANONYMIZED_TELEMETRY": "False"}, **streams)

    def _ready(self):
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/api/v2/heartbeat", timeout=2):
            return True
        return False

    def client(self):
        import chromadb

        return chromadb.HttpClient("127.0.0.1", self.port, settings=chromadb.Settings(anonymized_telemetry=False))

    def clear(self):
        client = self.client()
        for collection in client.list_collections():
            client.delete_collection(collection.name)
