"""The commands and code that the docs show, run in order in an empty folder."""

import re
from pathlib import Path

import pytest

from gdlab.config import folders
from tests.command import gdlab

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```', re.MULTILINE)
ELSEWHERE = ("make ", "pip ", "source ", "gdlab ui")
"""CI runs the set-up, and a browser test the UI."""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.name
)
def test_the_page_works(page, folder, no_workers):
    run_id = output = ""
    for language, title, text in FENCE.findall(page.read_text()):
        if title:
            (folder / title).parent.mkdir(parents=True, exist_ok=True)
            (folder / title).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in re.sub(r" +#.*|\\\n", "", text).splitlines():
                if not line.startswith(ELSEWHERE):
                    output = gdlab(line.removeprefix("gdlab ").replace("RUN", run_id)).stdout
                    run_id = [run_id, *re.findall(r"Run (\w{32})", output)][-1]
        elif page.name == "tutorial.md":
            assert text in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_experiment_is_listed():
    listed = re.findall(r"^\| `(\w+)` \| .*\? \|$", (ROOT / "docs/config.md").read_text(), re.MULTILINE)
    assert sorted(listed) == list(folders.options(folders.config_files(), "experiment"))
