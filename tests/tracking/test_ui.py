"""MLflow's UI: the server's life, the saved view, and what a browser draws from it."""

import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest

from gdlab.errors import InputError
from gdlab.records.entry import Curve
from gdlab.tracking import open_store
from gdlab.tracking.ui.server import HOST
from gdlab.tracking.ui.serving import serve
from gdlab.tracking.ui.view import install_view
from tests.servers import PASSWORD
from tests.tracking.browser import browser_page
from tests.tracking.samples import entry, public_client, python, wait_until


def run(setting, values, outcome="converged", measure="gap", current="true", seed=0):
    epochs = len(values) - 1
    return entry(
        name=f"{setting} seed={seed}",
        params={"alpha": setting, "seed": str(seed), "dataset.name": "portland"},
        tags={"gdlab.config": setting, "gdlab.outcome": outcome, "gdlab.current": current},
        metrics={f"final/{measure}": values[-1], "final/epochs": epochs}
        | ({"convergence/epochs": epochs} if outcome == "converged" else {}),
        curves={f"curve/{measure}": Curve(range(len(values)), values)},
    )


def saved_view():
    with closing(sqlite3.connect("outputs/mlflow.db")) as db:
        [(view,)] = db.execute("SELECT value FROM experiment_tags WHERE key LIKE 'mlflow.sharedViewState.%'")
    return json.loads(view)


def alive(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


def test_a_browser_draws_the_best_settings_with_their_bands():
    lucky = [run("lucky <b>", [1, 0.1 * (seed + 1), 1e-30, *[0] * 9 * seed], seed=seed) for seed in range(3)]
    steady = [run("steady α", [1, 0.5 / (seed + 1), 0.01, 1e-6], seed=seed) for seed in range(3)]
    unwanted = [
        run("a", [1, 1e300], "diverged"),
        run("b", [1, 1], "failed"),
        run("c", [1, 0], current="false"),
    ]
    with open_store("first place/runs.db", create=True) as store:
        ids = store.write("e", lucky + steady + unwanted, once=False)
        link = install_view(store, "e", ranking=[ids[3:6], ids[:3]])
    moved = Path("first place").rename("é 100% why?") / "runs.db"

    with serve(str(moved)) as ui, browser_page() as page:
        server = psutil.Process(ui.server.pid)
        processes = [server, *server.children(recursive=True)]
        page.goto(ui.base_url + link)
        chart = page.locator(".js-plotly-plot").first
        chart.locator(".scatterlayer path.js-fill").nth(1).wait_for(state="attached")
        lines = chart.locator(".scatterlayer path.js-line").evaluate_all(
            "all => all.map(x => x.getTotalLength())"
        )
        assert sum(pixels > 100 for pixels in lines) >= 2
        traces = chart.evaluate("plot => plot.data")
        assert chart.evaluate("({_fullLayout: {yaxis}}) => [yaxis.type, ...yaxis.range]") == ["log", -7, 2]
        drawn = [trace["y"] for trace in traces if not trace.get("fill")][::2]  # Each is there twice.
        assert [curve[1] for curve in drawn] == pytest.approx([(0.5 + 0.25 + 0.5 / 3) / 3, 0.2])
        steady_band, lucky_band = (trace["y"] for trace in traces if trace.get("fill"))
        assert {0.5, 0.5 / 3} <= set(steady_band)
        assert {0.1, 1e-30} <= set(lucky_band)
        groups = page.get_by_text("Group: ").all_inner_texts()
        assert groups == ["Group: steady α", "Group: lucky <b>"]
        assert page.get_by_text("seed=").count() == 0

        page.goto(ui.base_url + link.replace("CHART", "TABLE"))
        page.get_by_role("columnheader", name="convergence/epochs").first.wait_for()
        with urlopen(f"{ui.base_url}/get-artifact?run_uuid={ids[0]}&path=config.yaml") as artifact:
            assert artifact.read() == lucky[0].artifacts["config.yaml"]
        with open_store(str(moved), create=True) as store:
            assert len(store.write("e", [entry()], once=False)) == 1
    wait_until(lambda: not alive(processes))
    assert [path.name for path in Path().iterdir()] == [moved.parent.name]


def test_the_server_shows_no_password_and_ends_when_gdlab_is_killed(postgres_uri, name, monkeypatch):
    with open_store(postgres_uri, create=True) as store:
        [run_id] = store.write(name, [entry()], once=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres_uri)
    code = """
        from gdlab.tracking.ui.serving import serve
        with serve(None) as ui:
            print(ui.base_url)
            ui.wait()
    """
    with python(code) as gdlab:
        base_url = gdlab.stdout.readline().strip()
        with urlopen(f"{base_url}/api/2.0/mlflow/runs/get?run_id={run_id}") as answer:
            assert json.load(answer)["run"]["info"]["status"] == "FINISHED"
        processes = psutil.Process(gdlab.pid).children(recursive=True)
        assert len(processes) == 2
        for process in processes:
            assert PASSWORD not in " ".join(process.cmdline())
            assert process.environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"
            assert {each.laddr.ip for each in process.net_connections()} <= {HOST}
    wait_until(lambda: not alive(processes))


def test_a_tracking_server_is_its_own_ui():
    with serve(f"https://me:{PASSWORD}@{HOST}:1/mlflow/") as ui:
        ui.wait()
    assert (ui.base_url, ui.server) == (f"https://{HOST}:1/mlflow", None)


def test_a_missing_store_and_a_busy_port_are_refused():
    with pytest.raises(InputError, match="No runs are stored"), serve(None):
        pass
    open_store(None, create=True).close()
    with socket.create_server((HOST, 0)) as busy:
        for port in (busy.getsockname()[1], 99_999):
            with pytest.raises(InputError, match=f"Port {port} is in use"), serve(None, port):
                pass


def test_a_plain_function_is_charted_by_its_gradient():
    runs = [run(alpha, [9, 1], "not_converged", "gradient_norm") for alpha in ("0.1", "0.2")]
    with open_store(None, create=True) as store:
        store.write("e", runs, once=False)
        install_view(store, "e")
    view = saved_view()
    assert [chart["metricKey"] for chart in view["compareRunCharts"]] == ["curve/gradient_norm"]
    assert view["orderByKey"] == "metrics.`final/gradient_norm`"
    assert [column for column in view["selectedColumns"] if "params" in column] == ["params.`alpha`"]
    assert view["groupBy"] is None


def test_runs_are_shown_if_all_diverged_and_no_runs_are_refused():
    with open_store(None, create=True) as store:
        with pytest.raises(InputError, match="holds no runs"):
            install_view(store, "e")
        store.write("e", [run("9", [1, 1e9], "diverged")], once=False)
        install_view(store, "e")
        found = public_client("outputs/mlflow.db").search_runs(
            [store.experiment_id("e")], saved_view()["searchFilter"]
        )
    assert len(found) == 1


def test_settings_that_share_a_label_are_not_averaged():
    tags = [{"gdlab.config": "gd", "gdlab.setting": setting} for setting in "aab"]
    with open_store(None, create=True) as store:
        store.write("e", [entry(tags=each) for each in tags], once=False)
        install_view(store, "e")
    assert list(saved_view()["groupsExpanded"]) == [
        "tag.gdlab.config.gd,tag.gdlab.setting.a",
        "tag.gdlab.config.gd,tag.gdlab.setting.b",
    ]


def test_the_view_of_many_settings_fits_in_its_tag():
    runs = [run(f"{'α' * 30}{index}", [1, 0.5], seed=seed) for index in range(300) for seed in range(2)]
    with open_store(None, create=True) as store:
        store.write("e", runs, once=False)
        install_view(store, "e")
    assert 30 < len(saved_view()["groupsExpanded"]) < 300
