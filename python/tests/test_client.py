"""The client, against a real server."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

import towpath

CONFIG = f"""
[tasks.add]
command = ["{sys.executable}", "-m", "towpath", "sums.py:add"]
warm = true
params = {{ a = {{ type = "integer" }}, b = {{ type = "integer", default = 1 }} }}

[tasks.copy]
command = ["cp", "{{file}}", "{{results}}/the copy"]
params.file = {{ type = "file" }}

[tasks.sleep]
command = ["sleep", "{{}}"]
"""


@pytest.fixture
def client() -> Iterator[towpath.Client]:
    Path("towpath.toml").write_text(CONFIG)
    Path("sums.py").write_text("def add(a, b): return a + b")
    token = subprocess.check_output(["towpath", "token", "create", "tester"], text=True)
    with subprocess.Popen(["towpath", "serve", "--listen=127.0.0.1:0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr or () if "listening on" in line)
            yield towpath.Client(next(word for word in line.split() if word.startswith("http")), token)
        finally:
            server.kill()


def test_parameters_reach_a_function_by_name(client: towpath.Client) -> None:
    job = client.submit("add", {"a": 41}, key="once", cooldown="1h")
    assert job.output() == b"42\n"
    assert client.submit("add", {"a": 1}, key="once") == towpath.Job(client, job.id, duplicate=True)


def test_file_goes_up_and_a_result_comes_down(client: towpath.Client) -> None:
    content = bytes(range(256)) * 1_000
    Path('odd "name".bin').write_bytes(content)
    with client.submit("copy", files={"file": 'odd "name".bin'}).result("the copy") as result:
        assert result.read() == content


def test_refusal_carries_the_servers_words(client: towpath.Client) -> None:
    with pytest.raises(towpath.Refused, match="whole number") as refusal:
        client.submit("add", {"a": "many"})
    assert refusal.value.status == 400


def test_waiting_ends_in_a_timeout_or_the_jobs_failure(client: towpath.Client) -> None:
    job = client.submit("sleep", items=[100])
    with pytest.raises(TimeoutError):
        job.wait(0.05)
    job.abort()
    with pytest.raises(towpath.JobFailed, match="ABORTED"):
        client.job(job.id).wait()
    with pytest.raises(towpath.JobFailed, match="exit 1"):
        client.submit("sleep", items=["soon"]).output()
