"""A real Dask scheduler and two workers, on loopback only and in another folder."""

import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from aosolve.api.model import Model
from aosolve.experiments.generators import generate, parse_recipe
from aosolve.experiments.results import open_results
from aosolve.parallel import pools

distributed = pytest.importorskip("distributed")

SLURM = Path(__file__).parents[2] / "scripts/slurm.sh"
PRIVATE = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def cluster(start, tmp_path, monkeypatch):
    """The scheduler's address and process, and the workers' processes."""
    (tmp_path / "elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path / "elsewhere")
        patch.setenv("DASK_LOGGING__DISTRIBUTED", "critical")
        scheduler = start(f"dask scheduler {PRIVATE} --port 0 --scheduler-file scheduler.json")
        options = f"{PRIVATE} --scheduler-file scheduler.json --nthreads 1 --no-nanny --local-directory ."
        workers = [start(f"dask worker {options}") for _ in range(2)]
        with distributed.Client(scheduler_file="scheduler.json", timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
    assert address.startswith("tcp://127.0.0.1:")
    return address, scheduler, workers


def test_a_sweep_survives_the_loss_of_a_worker(cluster, start, aosolve, rows):
    address, _, workers = cluster
    aosolve("generate N=12,K=2,R=2,P=2,C=6,S=3,t=80 --seeds 30 -o set/net")
    aosolve("sweep set -a ao-c,ao-fc -j 1 -o plain.jsonl")
    file = Path("r.jsonl")
    sweep = start(f"aosolve sweep set -a ao-c,ao-fc --scheduler {address} -o r.jsonl")
    wait_until(lambda: file.exists() and file.read_bytes().count(b"\n") >= 10)
    workers[0].kill()
    assert sweep.wait(300) == 0
    plain, spread = (sorted((r["instance"], r["value"], r["nodes"]) for r in rows(f)) for f in ("plain.jsonl", file))
    assert len(plain) == 60 and spread == plain


def test_marginals_are_split_over_the_workers(cluster, monkeypatch):
    monkeypatch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)
    model = Model(generate(parse_recipe("N=24,K=2,R=2,P=2,C=12,S=3,t=90"), 1))
    spread = model.mar(algorithm="ao-fc", i_bound=0, scheduler=cluster[0])
    assert spread.statistics["subproblems"] > 1
    for name, states in model.mar().marginals.items():
        assert spread.marginals[name] == pytest.approx(states, abs=1e-12)


def test_a_split_solve_survives_the_loss_of_a_worker(cluster, monkeypatch):
    address, _, workers = cluster
    monkeypatch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)

    def kill_midway(run, progress):
        if "subproblems" in run.statistics and progress.done > 0.2:
            workers[0].kill()

    model = Model(generate(parse_recipe("N=36,K=2,R=2,P=2,C=20,S=3,t=90"), 1))
    plain = model.cpe(algorithm="ao-fc", i_bound=0, threads=1)
    spread = model.cpe(algorithm="ao-fc", i_bound=0, scheduler=address, on_progress=kill_midway)
    assert workers[0].wait(60) < 0
    assert (spread.solutions, spread.log10) == (plain.solutions, pytest.approx(plain.log10, abs=1e-12))


def test_the_counter_survives_the_loss_of_a_worker(cluster, monkeypatch):
    address, _, workers = cluster
    monkeypatch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)

    def kill_early(run, progress):
        if "subproblems" in run.statistics:
            workers[0].kill()

    model = Model(generate(parse_recipe("N=36,K=2,R=2,P=2,C=20,S=3,t=90"), 1))
    spread = model.cpe(algorithm="ao-learn", scheduler=address, on_progress=kill_early)
    assert workers[0].wait(60) < 0
    assert spread.log10 == pytest.approx(model.cpe().log10, abs=1e-12)


@pytest.mark.parametrize("fate", ["kill", "terminate"])
def test_a_lost_scheduler_ends_a_count_and_a_sweep_with_a_message(cluster, start, aosolve, rows, fate):
    address, scheduler, _ = cluster
    line, file = "sweep N=8,K=2,R=2,P=2,C=4,S=3,t=80 -a ao-c -o r.jsonl", Path("r.jsonl")
    sweep = start(f"aosolve {line} --seeds 20000 --scheduler {address}")
    wait_until(lambda: file.exists() and file.read_bytes().count(b"\n") >= 5)
    aosolve("generate N=200,K=3,C=120,S=3,t=95 -o endless")
    count = start(f"aosolve count endless.uai -a ao-c -i 0 --scheduler {address}")
    with distributed.Client(address, set_as_default=False) as client:
        wait_until(lambda: "_solve_part" in str(client.call_stack()))
    kept = rows()
    getattr(scheduler, fate)()
    message = f"aosolve: the connection to the Dask scheduler at {address} was lost\n"
    assert [(each.communicate(timeout=120)[1], each.returncode) for each in (count, sweep)] == [(message, 1)] * 2
    assert rows()[: len(kept)] == kept and {row["status"] for row in rows()} == {"solved"}
    assert "0 of them new" in aosolve(f"{line} --seeds {kept[0]['instance_seed']}..{kept[0]['instance_seed']}").err


def test_a_scheduler_that_does_not_answer(aosolve, monkeypatch):
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        line = f"sweep N=5,K=2,R=1,P=1 --scheduler tcp://127.0.0.1:{unused.getsockname()[1]} -o r.jsonl"
        assert "no Dask scheduler answers" in aosolve(line, status=2).err


@pytest.fixture
def submit(tmp_path):
    """Starts scripts/slurm.sh on loopback, with shell scripts standing in for programs. `srun` runs one task."""
    if sys.platform != "linux" or not shutil.which("openssl"):
        pytest.skip("needs Linux and OpenSSL")
    (tmp_path / "bin").mkdir()
    (tmp_path / "my keys").mkdir()
    path = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {"PATH": path, "INTERFACE": "lo", "KEY_FOLDER": str(tmp_path / "my keys")}
    jobs = []

    def call(line, start_seconds=120, **programs):
        for name, text in ({"srun": 'while [ "$1" != dask ]; do shift; done; exec "$@"'} | programs).items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / "bin" / name).chmod(0o700)
        with open("log", "w") as log:
            environment = os.environ | settings | {"START_SECONDS": str(start_seconds)}
            jobs.append(subprocess.Popen([SLURM, *line.split()], env=environment, stderr=log))
        return jobs[-1]

    yield call
    for job in jobs:
        job.terminate()
        job.wait()
    assert os.listdir(tmp_path / "my keys") == []


def answers_a_stranger(port):
    """One who speaks TLS, and has no key."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(("127.0.0.1", port), timeout=60) as plain:
        try:
            with context.wrap_socket(plain) as connection:
                return bool(connection.recv(1))  # Dask speaks first
        except (ssl.SSLError, ConnectionError):
            return False


def http_status(port, route):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", route)
        return connection.getresponse().status


def test_the_slurm_job_does_its_sweep_and_admits_no_one_else(submit, aosolve, rows, monkeypatch):
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 0.5)
    line = "sweep N=8,K=2,R=2,P=2,C=4,S=3,t=80 --seeds 4 -a ao-c"
    with open_results("r.jsonl"):  # so that the job's sweep waits
        job = submit(f"{line} -o r.jsonl")
        wait_until(lambda: job.poll() is not None or "Registered to" in Path("log").read_text())
        (private,) = Path("my keys").iterdir()
        assert [path.stat().st_mode & 0o777 for path in (private, private / "key.pem")] == [0o700, 0o600]
        address = json.loads((private / "scheduler.json").read_text())["address"]
        for scheme in ("tcp:", "tls:"):
            refused = aosolve(f"{line} -o other.jsonl --scheduler {address.replace('tls:', scheme)}", status=2)
            assert "no Dask scheduler answers" in refused.err

        key = str(private / "key.pem")
        security = distributed.Security(require_encryption=True, tls_ca_file=key, tls_client_cert=key)
        with distributed.Client(address, security=security, set_as_default=False) as client:
            ((worker, about),) = client.scheduler_info(n_workers=-1)["workers"].items()
        secured = {int(each.removeprefix("tls://127.0.0.1:")) for each in (address, worker, about["nanny"])}
        assert not any(map(answers_a_stranger, secured))
        sockets = [c for child in psutil.Process(job.pid).children(True) for c in listening(child)]
        assert {ip for ip, _ in sockets} == {"127.0.0.1"}
        others = {port for _, port in sockets} - secured
        routes = ("/", "/health", "/metrics", "/json/identity.json", "/info/main/workers.html")
        assert len(others) == 2 and {http_status(port, route) for port in others for route in routes} == {404}
    assert job.wait(300) == 0, Path("log").read_text()
    assert [row["status"] for row in rows()] == ["solved"] * 4


def listening(process):
    with suppress(psutil.Error):  # it may have been a `sleep`
        return [each.laddr for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    return []


@pytest.mark.parametrize(
    ("start_seconds", "programs", "message"),
    [
        (120, {"dask": "exit 1"}, "scheduler did not start"),
        (1, {"dask": "exec sleep 300"}, "scheduler did not start"),
        (120, {"srun": "exit 1"}, "workers have ended"),
    ],
)
def test_the_slurm_job_does_not_wait_for_what_has_failed(submit, start_seconds, programs, message):
    assert submit("sweep N=5,K=2,R=1,P=1 -o r.jsonl", start_seconds, **programs).wait(100) == 1
    assert message in Path("log").read_text()
