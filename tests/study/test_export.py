"""An export reproduces from nothing but itself, holds no secret, and is safe to open."""

import json
import shutil
import stat
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from gdlab.records import export_file
from gdlab.study.credentials import is_kept_for_secrets, line_with_secret
from tests.command import answer, gdlab

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "export-1.zip"
TABLE = "x,y\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(12))
QUICK = "epochs=20 plots=false parallel.n_jobs=1 tracking.experiment=e"
SOURCE = """
import slopes
from helper import wobble

def wave(token, address, login):
    assert token and address and login["password"] and open(".env").read() and open("settings.ini").read()
    x = list(map(float, open("linked/x.txt").read().split()))
    return {"x": x, "y": [slopes.SLOPE * i + wobble(i) for i in x]}
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def verdicts(line, status=0):
    return [(run["verdict"], run["changes"]) for run in answer(f"reproduce {line}", status)["runs"]]


@pytest.fixture
def project(folder, monkeypatch):
    """The working directory is home/project. Calling the result destroys home, and enters an empty folder."""
    for name in ("home/project", "colleague", "temporary"):
        (folder / name).mkdir(parents=True)
    monkeypatch.chdir("home/project")
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "temporary"))

    def hand_over(name):
        shutil.copy(name, folder / "colleague")
        monkeypatch.chdir(folder / "colleague")
        shutil.rmtree(folder / "home")

    yield hand_over
    assert not list((folder / "temporary").glob("gdlab-export*"))


def test_data_from_anywhere_reproduces_with_folds_and_ddof(project, folder):
    write({"d.csv": TABLE, "../other/d.csv": TABLE.replace("\n3,", "\n4,")})
    paths = f"dataset.path=d.csv,{folder}/home/other/d.csv"
    gdlab(f"sweep dataset=file {paths} dataset.folds=2 dataset.ddof=1 {QUICK}")
    assert answer("export e -o e.zip")["files"] == ["d.csv", "../other/d.csv"]
    project("e.zip")
    write({"d.csv": "x,y\n1,1\n2,2\n"})
    assert verdicts("e.zip") == [("identical", [])] * 4
    assert sorted(path.name for path in Path().iterdir()) == ["d.csv", "e.zip"]


def test_code_goes_with_what_it_reads_and_without_its_secrets(project, folder, monkeypatch):
    config = {
        "name": "wave",
        "function": f"{folder}/home/code/source.py:wave",
        "token": "${oc.env:WAVE_TOKEN,default-hunter2}",
        "address": "postgresql://me:typed-hunter2@host/db",
        "login": {"password": "nested-hunter2"},
    }
    write(
        {
            "conf/dataset/wave.yaml": json.dumps(config),
            "../code/source.py": SOURCE,
            "../code/helper.py": "def wobble(i):\n    return i % 3",
            "../library/slopes/__init__.py": "SLOPE = 2",
            "../disk/x.txt": "1 2 3 5 8",
            ".env": "A=hidden-hunter2",
            "settings.ini": "[db]\npassword = ini-hunter2",
            "unread.txt": "hunter2",
        }
    )
    Path("linked").symlink_to("../disk")
    with monkeypatch.context() as home:
        home.syspath_prepend(folder / "home/library")
        home.setenv("WAVE_TOKEN", "variable-hunter2")
        gdlab(f"run dataset=wave {QUICK}")
        told = gdlab("export -o e.zip").stderr
    assert ".env is left out" in told and "DATASET_ADDRESS, DATASET_LOGIN_PASSWORD, WAVE_TOKEN" in told
    assert not any(b"hunter2" in content or bytes(folder) in content for content in members("e.zip").values())

    project("e.zip")
    assert "../code/source.py:wave" in gdlab("reproduce e.zip", 2).stderr
    for name in ("DATASET_ADDRESS", "DATASET_LOGIN_PASSWORD", "WAVE_TOKEN"):
        monkeypatch.setenv(name, "theirs")
    assert "The export lacks .env" in gdlab("reproduce e.zip --trust", 2).stderr
    write({".env": "theirs", "settings.ini": "theirs"})
    assert verdicts("e.zip --trust") == [("identical", [])]
    assert Path.cwd() == folder / "colleague"


@pytest.mark.parametrize(
    ("name", "text", "is_secret"),
    [
        ("a.py", 'API_TOKEN = "abc123def"', True),
        ("a.py", 'connect(host, password="abc123def")', True),
        ("a.py", 'os.getenv("DB_PASS", "abc123def")', True),
        ("a.py", 'url = "mysql://me:abc@host/db"', True),
        ("a.py", 'login("me", "known-value")', True),
        ("a.json", '{"apiKey": "abc123def"}', True),
        ("a.txt", "-----BEGIN RSA PRIVATE KEY-----", True),
        ("a.py", 'token = os.environ["API_TOKEN"]', False),
        ("a.py", 'url = f"mysql://me:{password}@host/db?token={token}"', False),
        ("a.py", 'get("https://host/?token=" + token, headers={"X": f"Bearer {token}"})', False),
        ("a.py", 'columns, low_pass = ["token", "length"], "butterworth"', False),
        ("a.yaml", "token: ${oc.env:API_TOKEN}", False),
    ],
)
def test_secrets_are_told_from_code_that_only_handles_them(name, text, is_secret, folder):
    write({name: f"\n{text}\n"})
    assert line_with_secret(Path(name), {"known-value": "***"}, is_table=False) == (2 if is_secret else None)


def test_files_for_secrets_are_known_by_name_even_in_a_hidden_project(folder, monkeypatch):
    (folder / ".work").mkdir()
    monkeypatch.chdir(".work")
    kept = ["prod.env", ".env.local", "../.aws/config", "api_key.txt", "secrets/db.txt", "credentials.json"]
    plain = ["environment.py", "forward_pass.py", "tokenizer.py", "authors.csv"]
    assert [name for name in kept + plain if is_kept_for_secrets(Path(name).absolute())] == kept


def test_code_with_a_secret_stops_the_export_unless_it_is_named(project):
    source = 'TOKEN = "abc123def"\ndef table():\n    return {"x": [1, 2, 3], "y": [2, 5, 7]}'
    write({"source.py": source, "conf/dataset/own.yaml": "name: own\nfunction: source.py:table"})
    write({"extra/a.txt": "1", "extra/b.txt": "password: abc123def"})
    gdlab(f"run dataset=own {QUICK}")
    assert "source.py, line 1" in gdlab("export -o e.zip", 2).stderr
    assert not Path("e.zip").exists()
    packed = answer("export -o e.zip --include source.py --include extra")["files"]
    assert packed == ["source.py", "extra/a.txt"]
    Path("source.py").unlink()
    assert "source.py is missing" in gdlab("export -o e.zip", 2).stderr


def test_data_that_is_edited_moved_or_private(project, folder):
    write({"d.csv": TABLE, "data.zip": "precious"})
    gdlab(f"sweep dataset=file dataset.path=d.csv alpha=0.1,9 {QUICK}")
    assert "not an export" in gdlab("export -o data.zip", 2).stderr
    Path("d.csv").rename(folder / "moved.csv")
    assert "--data" in gdlab("export -o e.zip", 2).stderr
    write({"d.csv": TABLE + "1,1\n"})
    assert "2 outdated runs are set aside: d.csv has changed" in gdlab("export -o e.zip", 2).stderr
    gdlab(f"export -o e.zip --data {folder}/moved.csv")
    assert verdicts("e.zip") == [("identical", [])] * 2

    write({"d.csv": TABLE})
    assert answer("export -o e.zip --exclude d.csv")["files"] == []
    assert "--data" in gdlab("reproduce e.zip", 2).stderr  # The zip alone counts.
    project("e.zip")
    assert verdicts("e.zip --data ../moved.csv") == [("identical", [])] * 2


def test_runs_of_format_1_export_with_their_code(project):
    with tarfile.open(FIXTURES / "format-1-project.tar.xz") as archive:
        archive.extractall(filter="data")
    assert sorted(answer("export own -o e.zip")["files"]) == ["rule.py", "source.py"]
    project("e.zip")
    assert [verdict in ("identical", "equal") for verdict, _ in verdicts("e.zip --trust")] == [True]


def test_export_format_1(project):
    found = [verdict for verdict, _ in verdicts(f"{STORED} --trust")]
    assert len(found) == 3 and set(found) <= {"identical", "equal"}


def forged(extra=(), change_config=None, **manifest):
    """The stored export, with only its runs that name no code."""
    files = members(STORED)
    listed = json.loads(files[export_file.MANIFEST])
    listed["runs"] = {run_id: data for run_id, data in listed["runs"].items() if data}
    files[export_file.MANIFEST] = json.dumps(listed | manifest)
    for name in (f"runs/{run_id}/result.json" for run_id in listed["runs"] if change_config):
        record = json.loads(files[name])
        files[name] = json.dumps(record | {"config": record["config"] | change_config})
    with zipfile.ZipFile("forged.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | dict(extra)).items():
            archive.writestr(name, content)
    return "forged.zip"


def test_an_edited_table_is_found_out(project):
    edited = {"project/flats.csv": members(STORED)["project/flats.csv"] + b"1,north,1\n"}
    for verdict, changes in verdicts(forged(edited), 1):
        assert (verdict, changes[0][:20]) == ("different", "the data has changed")


@pytest.mark.parametrize(
    "config",
    [
        {"optimizer": {"name": "gd", "function": "ran.py:f"}},
        {"optimizer": {"!!pairs": [["name", "gd"], ["function", "ran.py:f"]]}},
        {"objective": {"!!pairs": [["function", "ran.py:f"], ["a", "${oc.env:PRIVATE}"]]}},
        {"dataset": {"name": "/../ran.py:f"}},
        {"alpha": "${oc.env:PRIVATE}"},
        {"dataset": {"name": "synthetic", "rows": "${oc.env:PRIVATE}"}},
    ],
)
def test_without_trust_nothing_runs_and_no_variable_is_read(config, project, folder, monkeypatch):
    monkeypatch.setenv("PRIVATE", "0.123456")
    code = f"open({str(folder / 'ran')!r}, 'w')"
    write({"ran.py": code, "gdlab.data.builtin:/a": ""})
    assert "0.123456" not in gdlab(f"reproduce {forged({'project/ran.py': code}, config)}", 2).output
    assert not (folder / "ran").exists()


def test_a_record_cannot_send_gdlab_to_a_store(project, folder):
    config = {"init": "run:abcd", "tracking": {"uri": str(folder / "other.db")}}
    assert "init names a run" in gdlab(f"reproduce {forged({}, config)}", 2).output


def test_without_trust_its_folder_is_never_entered_or_searched(project, monkeypatch):
    for way in ("os.chdir", "gdlab.study.exported.importable"):
        monkeypatch.setattr(way, lambda place: pytest.fail(f"It went to {place}"))
    assert len(verdicts(forged({"project/numpy.py": "1 / 0"}, import_path=["project"]))) == 2


def link():
    member = zipfile.ZipInfo("project/link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("extra", "manifest", "message"),
    [
        *(({name: ""}, {}, "not a plain path") for name in ("../a", "b/../../a", "/a", "C:/a", "..\\a")),
        ({link(): "../.."}, {}, "a link"),
        ({"project/flats.csv/a": ""}, {}, "Cannot unpack"),
        ({}, {"folder": "../.."}, "a path outside"),
        ({}, {"runs": {"a": "/d.csv"}}, "a path outside"),
        ({}, {"runs": {"a": None}}, "no runs/a/result.json"),
        ({}, {"runs": {}}, "no runs"),
        ({}, {"format": 2}, "Upgrade gdlab"),
        ({export_file.MANIFEST: "[]"}, {}, "damaged"),
    ],
)
def test_a_bad_zip_is_refused(extra, manifest, message, project, folder):
    assert message in gdlab(f"reproduce {forged(extra, **manifest)}", 2).stderr
    assert not list(folder.rglob("a"))


def test_a_zip_that_grows_too_much_is_refused_and_never_written(project, monkeypatch):
    monkeypatch.setattr(export_file, "_ALWAYS_UNPACKED", 10**5)
    assert "100 times its size" in gdlab(f"reproduce {forged({'zeros': bytes(10**7)})}", 2).stderr
    Path("zeros").write_bytes(bytes(10**7))
    gdlab(f"run {QUICK}")
    gdlab("export -o e.zip --include zeros")
    assert verdicts("e.zip") == [("identical", [])]
