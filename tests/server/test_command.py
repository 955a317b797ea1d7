"""`agent-memory serve` and `token`, and the curl samples in the manual."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx
import psutil

from tests.server.helpers import TOKEN, bearer, events

MANUAL = Path(__file__).parents[2] / "docs" / "server.md"


@contextmanager
def running(path, *arguments, **variables):
    """Yield the process and the link that it printed."""
    env = os.environ | {"AGENT_MEMORY_PATH": str(path)} | variables
    command = [sys.executable, "-m", "agent_memory", *arguments, "--port", "0", "--embeddings", "fake"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process, next(line for line in process.stdout if line.startswith("Dashboard:")).split()[1]
        finally:
            process.kill()


def stop(process, how):
    process.send_signal(how)
    output = process.stdout.read()
    assert process.wait() == 0, output
    return output


def test_the_demo_prints_a_link_to_its_data_on_loopback_and_stops_on_ctrl_c(path):
    with running(path, "demo", "--serve") as (process, link):
        url, fragment = link.split("/#")
        (token,), (user,) = (parse_qs(fragment)[name] for name in ("token", "user"))
        listening = [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]
        assert listening == [("127.0.0.1", urlsplit(url).port)]
        with httpx.Client(base_url=url, params={"user": user}, trust_env=False, timeout=60) as http:
            assert 'id="root"' in http.get("/").text
            assert http.get("/api/status").status_code == 401
            with http.stream("GET", "/api/events", headers=bearer(token)) as response:
                stream = events(response.iter_lines())
                assert next(stream)[1]["messages"] > 600
                output = stop(process, signal.SIGINT)
                list(stream)  # It ends in good order, or this raises.
    assert token not in output and "Traceback" not in output


def test_the_manuals_curl_samples_work_and_the_server_logs_no_token_or_user(path, openai):
    samples = [code for code in re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL) if "curl" in code]
    openai.default = "Try a risotto."
    variables = {"AGENT_MEMORY_TOKEN": TOKEN, "OPENAI_API_KEY": "test-key", "OPENAI_BASE_URL": openai.url}
    with running(path, "serve", **variables) as (process, link):
        script = "\n".join(samples).replace("http://127.0.0.1:8765/", link)
        search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | variables | {"PATH": search, "no_proxy": "127.0.0.1"}
        shell = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)
        output = link + stop(process, signal.SIGTERM)
    assert shell.returncode == 0, shell.stdout + shell.stderr
    for expected in ('"signals"', "<memory>", 'data: "risotto."', "event: status", '"user":"alex@example.com"'):
        assert expected in shell.stdout
    assert not any(private in output for private in (TOKEN, "alex", "peanuts"))


def one_line(result):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
    return result.stderr


def test_a_port_in_use_gives_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in one_line(cli("serve", "--port", taken.getsockname()[1]))


def test_a_missing_extra_gives_one_line(cli, tmp_path):
    (tmp_path / "fastapi.py").write_text("raise ImportError")
    assert ".[server]" in one_line(cli("serve", "--port", 0, PYTHONPATH=str(tmp_path)))


def test_a_users_token_needs_the_main_one(cli):
    assert "AGENT_MEMORY_TOKEN" in one_line(cli("token", "--user", "alex"))
