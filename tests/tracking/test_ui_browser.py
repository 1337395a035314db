"""What Chromium shows of real sweeps, against `gdlab compare --json` and the stored histories."""

import re

import pytest
from playwright.sync_api import expect

from gdlab.records.history_file import history_from_csv
from gdlab.tracking import open_store
from gdlab.ui import links
from gdlab.ui.serving import serve
from tests.command import answer, gdlab
from tests.tracking.browser import browser_page

MIXED = "sweep tol=1e-2 epochs=60 parallel.n_jobs=1 batch_size=1,full checks_per_epoch=10 seed=0,1,2"
NAMES = ".ag-pinned-left-cols-container .ag-row a[href*='/runs/']"
CURVES = """() => {
    const plot = document.querySelector(".js-plotly-plot");
    const lines = (plot?.data ?? []).filter((_, index) => index % 2 == 0);  // Each is there twice.
    return lines.length && {
        lines: lines.map((line) => [line.uuid, line.x, line.y, line.marker.color, line.metricKey]),
        axis: plot.querySelector(".xtitle")?.textContent,
        bottom: plot.getBoundingClientRect().bottom,
    };
}"""


def rows(experiment, uri=None):
    """The settings that did not diverge, as the terminal ranks them."""
    ranking = answer(f"compare {experiment}" + (f" --uri {uri}" if uri else ""))["ranking"]
    listed = [row for row in ranking if row["converged"] + row["not_converged"]]
    return sorted(listed, key=lambda row: row["rank"] > 1)  # The winners come first.


def assert_shows(page, expected, uri=None):
    """The rows in their order, each with the curve of its middle seed by epoch, in a colour of its own."""
    ids = [row["run_ids"][0] for row in expected]
    page.wait_for_function(f"ids => String(({CURVES})().lines?.map(line => line[0])) == String(ids)", arg=ids)
    page.locator(".xtitle").first.wait_for()
    chart = page.evaluate(CURVES)
    assert (chart["axis"], len({line[3] for line in chart["lines"]})) == ("epoch", len(ids))
    with open_store(uri, create=False) as store:
        for run_id, epochs, gaps, _, metric in chart["lines"]:
            history = history_from_csv(store.read_artifact(run_id, "history.csv"))
            gap_at = dict(zip(history.epoch.tolist(), history.gap.tolist(), strict=True))
            assert (metric, epochs[-1]) == ("curve/gap", history.epoch[-1])
            assert gaps == pytest.approx([gap_at[epoch] for epoch in epochs])
    listed = page.locator(NAMES).evaluate_all(
        "all => all.sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y)"
        ".map(link => [link.href.split('/').pop(), link.textContent])"
    )
    assert [(run_id, name.split()[0]) for run_id, name in listed] == [
        (row["run_ids"][0], f"#{row['rank']}") for row in expected
    ]
    assert len({name for _, name in listed}) == len(listed)
    return chart


def test_the_view_is_right_and_stays_put():
    gdlab(f"{MIXED} alpha=0.02,0.3 tracking.experiment=mixed")
    gdlab("sweep alpha=0.1,0.3,5 tracking.experiment=other")
    with open_store(None, create=False) as store:
        path, other = (links.way_to(store, name, own_server=True)[0] for name in ("mixed", "other"))
    with serve(None) as ui, browser_page(1280, 800) as page:
        page.goto(ui.base_url + path)
        assert assert_shows(page, rows("mixed"))["bottom"] < 800
        for clutter in ("shared view", "Ask questions about"):
            expect(page.get_by_text(clutter)).not_to_be_in_viewport()

        page.get_by_role("link", name="Runs", exact=True).first.click()
        page.wait_for_url(re.compile("orderByKey=tags"))

        winner = rows("mixed")[0]["run_ids"][0]
        page.get_by_role("link", name="#1 ").click()
        for text in (f"gdlab reproduce {winner[:12]}", "theta/bedrooms", "portland (", "gdlab 0."):
            expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)
        page.go_back()
        assert_shows(page, rows("mixed"))

        gdlab(f"{MIXED} alpha=0.02,0.05,0.3 tracking.experiment=mixed")
        gdlab(f"{MIXED} dataset=synthetic alpha=0.01 tracking.experiment=mixed")
        page.reload()
        assert_shows(page, rows("mixed"))
        assert rows("mixed")[0]["run_ids"][0] != winner
        assert [name.split()[1] for name in page.get_by_role("link", name="#1 ").all_inner_texts()] in (
            ["portland", "synthetic"],
            ["synthetic", "portland"],
        )

        page.get_by_role("link", name="Experiments").first.click()
        page.get_by_role("link", name="other").click()
        assert_shows(page, rows("other"))
        page.get_by_test_id("saved-views-trigger").click()
        page.get_by_text("Diverged and failed").click()
        assert_shows(page, answer("compare other")["ranking"][2:])
        with page.expect_event("load"):  # The printed link, entered in the same tab
            page.goto(ui.base_url + other)
        assert_shows(page, rows("other"))


def test_a_teams_server_gets_the_same_view_and_can_keep_it(server):
    gdlab(f"{MIXED} alpha=0.02 tracking.experiment=team tracking.uri={server.uri}")
    shown = gdlab(f"ui team --uri {server.uri}")
    expected = rows("team", server.uri)
    with browser_page() as page:
        page.goto(shown.stdout.strip())
        assert_shows(page, expected, server.uri)
        assert "Override saved view" in shown.stderr
        page.get_by_role("button", name="Override saved view").click()
        page.get_by_text("was overridden").wait_for()
        page.reload()
        assert_shows(page, expected, server.uri)
