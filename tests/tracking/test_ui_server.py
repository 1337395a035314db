"""MLflow's UI: the life of its server."""

import json
import socket
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest

from gdlab.errors import InputError
from gdlab.tracking import open_store
from gdlab.ui.server import HOST
from gdlab.ui.serving import serve
from tests.servers import PASSWORD
from tests.tracking.samples import entry, python, wait_until


def alive(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


def test_a_moved_store_is_served_to_this_machine_only_and_nothing_is_left_behind():
    with open_store("first place/runs.db", create=True) as store:
        [run_id] = store.write("e", [entry()], once=False)
    moved = Path("first place").rename("é 100% why?") / "runs.db"
    with serve(str(moved)) as ui:
        process = psutil.Process(ui.process.pid)
        with urlopen(f"{ui.base_url}/get-artifact?run_uuid={run_id}&path=config.yaml") as artifact:
            assert artifact.read() == entry().artifacts["config.yaml"]
        for path in ("gdlab/views/1", f"api/2.0/mlflow/runs/get?run_id={run_id}"):
            with pytest.raises(HTTPError, match="403"):
                urlopen(Request(f"{ui.base_url}/{path}", headers={"Host": "elsewhere.example"}))
    wait_until(lambda: not alive([process]))
    assert [path.name for path in Path().iterdir()] == [moved.parent.name]


def test_the_server_shows_no_password_and_ends_when_gdlab_is_killed(postgres_uri, name, monkeypatch):
    with open_store(postgres_uri, create=True) as store:
        [run_id] = store.write(name, [entry()], once=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres_uri)
    code = """
        from gdlab.ui.serving import serve
        with serve(None) as ui:
            print(ui.base_url)
            ui.wait()
    """
    with python(code) as gdlab:
        base_url = gdlab.stdout.readline().strip()
        with urlopen(f"{base_url}/api/2.0/mlflow/runs/get?run_id={run_id}") as answer:
            assert json.load(answer)["run"]["info"]["status"] == "FINISHED"
        processes = psutil.Process(gdlab.pid).children(recursive=True)
        assert len(processes) == 1
        for process in processes:
            assert PASSWORD not in " ".join(process.cmdline())
            assert process.environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"
            assert {each.laddr.ip for each in process.net_connections()} <= {HOST}
    wait_until(lambda: not alive(processes))


def test_a_tracking_server_is_its_own_ui():
    with serve(f"https://me:{PASSWORD}@{HOST}:1/mlflow/") as ui:
        ui.wait()
    assert (ui.base_url, ui.process) == (f"https://{HOST}:1/mlflow", None)


def test_a_missing_store_and_a_busy_port_are_refused():
    with pytest.raises(InputError, match="No runs are stored"), serve(None):
        pass
    open_store(None, create=True).close()
    with socket.create_server((HOST, 0)) as busy:
        for port in (busy.getsockname()[1], 99_999):
            with pytest.raises(InputError, match=f"Port {port} is in use"), serve(None, port):
                pass
