"""Which of an experiment's runs count: each result once, and none whose data or code has changed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gdlab.config.folders import GROUPS
from gdlab.config.keys import nest
from gdlab.errors import GdlabError
from gdlab.records.inputs import Input, paths_of, stamp_of
from gdlab.records.run import Run
from gdlab.tracking import Store
from gdlab.tracking.lookup import read_runs
from gdlab.version import NUMERICS


@dataclass(frozen=True)
class Selection:
    current: list[Run]
    outdated: list[tuple[Run, str]]
    """Each with the reason."""
    replaced: list[Run]
    """Those that a newer run has computed again."""

    @property
    def dropped(self) -> list[Run]:
        return [*self.replaced, *(run for run, _ in self.outdated)]


def select(store: Store, experiment: str, *, as_last_swept: bool = False) -> Selection:
    """`as_last_swept` leaves aside whatever has changed since then, on disk or in gdlab."""
    return among(read_runs(store, experiment), as_last_swept=as_last_swept)


def among(runs: Sequence[Run], *, as_last_swept: bool = False) -> Selection:
    runs = sorted(runs, key=lambda run: run.confirmed_ms)
    users = {each: run for run in runs for each in run.inputs}
    reasons = {} if as_last_swept else _changed_on_disk(users) | _moved(users)
    # Only running the code shows some changes, so the version that a command saw last is the one that counts.
    latest = {each.name: each.version for run in runs for each in run.inputs if each not in reasons}
    for each in users:
        if each not in reasons and each.version != latest[each.name]:
            reasons[each] = f"{each.subject} has changed"

    valid, outdated = [], []
    for run in runs:
        if found := [reasons[each] for each in run.inputs if each in reasons]:
            outdated.append((run, found[0]))
        elif run.numerics != str(NUMERICS) and not as_last_swept:
            outdated.append((run, "this version of gdlab computes them differently"))
        else:
            valid.append(run)
    current = each_once(valid)
    kept = {run.id for run in current}
    return Selection(current, outdated, [run for run in valid if run.id not in kept])


def each_once(runs: Sequence[Run]) -> list[Run]:
    """The last run of each setting, problem and seed, unless it failed and an earlier one did not."""
    chosen: dict[tuple[str, str, str | None], Run] = {}
    for run in runs:
        identity = (run.problem, run.setting, run.seed)
        if run.outcome != "failed" or identity not in chosen or chosen[identity].outcome == "failed":
            chosen[identity] = run
    return list(chosen.values())


def set_aside_notes(outdated: Iterable[tuple[Run, str]]) -> list[str]:
    counts = Counter(reason for _, reason in outdated)
    return [
        f"{count:,} outdated {'run is' if count == 1 else 'runs are'} set aside: {reason}."
        for reason, count in counts.items()
    ]


def _changed_on_disk(users: dict[Input, Run]) -> dict[Input, str]:
    """`users` has a run for each input."""
    reasons = {each: f"{file} has changed" for each in users if (file := each.changed_file())}
    reasons |= {each: each.outdated for each in users if each.outdated}
    doubtful = {each: path for each in users if (path := _data_file(each)) and stamp_of(path) != each.stamp}
    if doubtful:
        from gdlab.data import DatasetConfig, DatasetLoader  # Seldom needed

        tables = DatasetLoader()
        for each, path in doubtful.items():
            dataset = nest(users[each].params).get("dataset", {}) | {"path": str(path), "function": None}
            try:
                same = tables.load(DatasetConfig.parse(dataset)).digest == each.version
            except GdlabError:
                same = False
            if not same:
                reasons[each] = f"{each.subject} has changed"
    return reasons


def _moved(users: dict[Input, Run]) -> dict[Input, str]:
    """Code whose file is gone, while the option that named it names other code now."""
    options = {
        each: f"{role}={run.params.get(f'{role}.name')}"
        for each, run in sorted(users.items(), key=lambda item: item[1].confirmed_ms)
        for role in GROUPS
        if each.files and each.subject == run.params.get(f"{role}.function")
    }
    gone = {each for each in options if not any(paths_of(name) for name, _ in each.files)}
    named = {option: each.subject for each, option in options.items() if each not in gone}
    return {
        each: f"{each.subject} is gone, and {options[each]} names {now}"
        for each in gone
        if (now := named.get(options[each], each.subject)) != each.subject
    }


def _data_file(data: Input) -> Path | None:
    """Where the run's command would find it, or else where it was. A missing file may be a colleague's."""
    places = (Path(place).expanduser() for place in (data.subject, data.location)) if data.location else ()
    return next((path for path in places if path.is_file()), None)
