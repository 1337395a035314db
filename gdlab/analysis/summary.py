"""One table over several problems: each method's time on each, its mean rank, and AlgoPerf's score."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from gdlab.analysis import caveats, leaderboard, looks
from gdlab.analysis.filtering import SCALING_KEYS, is_of_problem
from gdlab.analysis.methods import OPTIMIZER, Methods
from gdlab.analysis.ranking import Board, Ranking, Standing, best_per, grouped, methods_of
from gdlab.analysis.rejudging import TIMES, UNKNOWN
from gdlab.errors import InputError
from gdlab.records import identity
from gdlab.records.labels import Labeller

MOST_RATIO = 4
"""A method that takes this many times as long as the best scores nothing on that problem."""
SCORE_IN_WORDS = f"On each problem the quickest scores 1, and one that takes {MOST_RATIO} times as long 0."
_LEAST_FILLED = 0.75
"""With fewer of its cells run, a table tells more of what was tried than of the methods."""
_MOST_NAMED, _ROOM_FOR_NAMES = 5, 50


@dataclass(frozen=True)
class Method:
    """A row. Each list has an item for each problem."""

    label: str
    standings: Sequence[Standing | None]
    """None where it was not run."""
    times: list[float]
    """Infinite where it did not solve the problem."""
    ratios: list[float]
    """Its time over the best time there."""
    mean_rank: float

    @property
    def solved(self) -> int:
        return sum(map(math.isfinite, self.times))

    @property
    def score(self) -> float:
        """The mean over 1 ≤ τ ≤ 4 of the share of problems whose ratio is at most τ."""
        return fmean(max(MOST_RATIO - ratio, 0) / (MOST_RATIO - 1) for ratio in self.ratios)


@dataclass(frozen=True)
class Summary:
    boards: Sequence[Board]
    keys: Sequence[str]
    """A method is the best setting for one value of these. Without any, it is one setting."""
    methods: list[Method]
    """Best first."""

    @property
    def by(self) -> str:
        return self.boards[0].by

    @cached_property
    def problems(self) -> list[str]:
        titles = looks.short_titles(self.boards) if len(self.boards) > 1 else [self.boards[0].problem]
        return [re.sub(r"(^| )dataset\.(?=\w+=)", r"\1", title) for title in titles]

    @property
    def title(self) -> str:
        criteria = {leaderboard.criterion(board) for board in self.boards}
        criterion = criteria.pop() if len(criteria) == 1 else f"{self.by} to converge"
        best = f", with the best setting for each {' and '.join(map(_name, self.keys))}" * bool(self.keys)
        return f"Across {len(self.boards):,} problem{'s' * (len(self.boards) > 1)}: {criterion}{best}"

    @property
    def legend(self) -> list[str]:
        """Where the problems' names would make the table too wide, it has these numbers instead."""
        too_wide = len("".join(self.problems)) > _ROOM_FOR_NAMES
        return [f"({number}) {name}" for number, name in enumerate(self.problems, 1)] if too_wide else []

    def table(self, with_times: bool = True) -> tuple[list[str], list[list[str]]]:
        problems = ([entry.split()[0] for entry in self.legend] or self.problems) if with_times else []
        headings = ["#", " ".join(map(_name, self.keys)) or "setting", "score", "solved", "mean rank"]
        rows = [
            [
                str(place),
                method.label,
                f"{method.score:.3f}",
                f"{method.solved}/{len(self.boards)}",
                f"{method.mean_rank:.2f}",
                *map(self._cell, method.standings[: len(problems)], method.times),
            ]
            for place, method in enumerate(self.methods, 1)
        ]
        return headings + problems, rows

    @property
    def notes(self) -> list[str]:
        """What may have put a method lower than it deserves."""
        absent, failed, unknown, at_edge = [], [], [], []
        for method in self.methods:
            for problem, board, standing in zip(self.problems, self.boards, method.standings, strict=True):
                where = f"{method.label} on {problem}"
                if standing is None:
                    absent.append(where)
                elif standing.outcomes["failed"]:
                    failed.append(where)
                elif standing.outcomes[UNKNOWN]:
                    unknown.append(where)
                elif self.keys and standing.converged and "alpha" in caveats.edges(board, standing):
                    at_edge.append(where)
        sentences = {
            "Not run, and so counted as unsolved": absent,
            "Failed with an error, which counts as not converging": failed,
            "Stopped at a looser tol, and so counted as unsolved": unknown,
            "The best α is at the grid's edge, so a better one may lie beyond": at_edge,
        }
        notes = [f"{sentence}: {_listed(items)}." for sentence, items in sentences.items() if items]
        if absent and len(tols := {board.tol or 0 for board in self.boards}) > 1:
            notes.append(f"Each tol is a problem of its own. To compare at one, add --tol {max(tols):g}.")
        return notes

    def _cell(self, standing: Standing | None, time: float) -> str:
        if standing is None:
            return "not run"
        if math.isinf(time):
            return "–"
        share = f" ({standing.converged}/{len(standing.runs)})" * (standing.converged < len(standing.runs))
        return leaderboard.value_text(time, self.by) + share


def summarise(ranking: Ranking, keys: Sequence[str] = ()) -> Summary:
    """Each board is a problem. With `keys`, it must hold only the best setting for each of their values."""
    boards = ranking.boards
    if any(board.by not in TIMES for board in boards):
        raise InputError("--across compares times to converge, so --by must be epochs, updates or seconds.")
    if not all(board.tol for board in boards):
        raise InputError("With tol=0 nothing counts as converged. Add --tol, as in --tol 1e-3.")
    for key in filter(is_of_problem, keys):
        raise InputError(f"--across gives each {key} a column of its own. Leave out --best-per {key}.")
    chosen = methods_of(boards, keys)

    def method_of(params: identity.Params) -> str:
        return chosen.of(params) if keys else repr(sorted(_setting(params).items()))

    members = grouped((each.params for board in boards for each in board.standings), method_of)
    cells = list(zip(*(_column(board, members, method_of) for board in boards), strict=True))
    times = [[_time(standing, boards[0].by) for standing in row] for row in cells]
    columns = [sorted(column) for column in zip(*times, strict=True)]
    labels, methods = _labels([alike[0] for alike in members.values()], chosen), []
    for label, standings, row in zip(labels, cells, times, strict=True):
        ratios, ranks = list(map(_ratio, row, columns)), map(_rank, row, columns)
        methods.append(Method(label, standings, row, ratios, fmean(ranks)))
    methods.sort(key=lambda method: (-method.score, -method.solved, method.mean_rank, method.label))
    return Summary(boards, chosen.keys, methods)


def conclusion(ranking: Ranking, keys: Sequence[str] = ()) -> Summary | None:
    """The table that ends a comparison of several methods on several datasets. None for anything else."""
    boards = [board for board in ranking.boards if board.by in TIMES and board.tol]
    if len({_source(board.standings[0]) for board in boards}) < 2 or any(map(is_of_problem, keys)):
        return None
    keys = keys or _natural_keys(boards)
    summary = summarise(best_per(Ranking(boards), keys) if keys else Ranking(boards), keys)
    filled = fmean(each is not None for method in summary.methods for each in method.standings)
    return summary if len(summary.methods) > 1 and filled >= _LEAST_FILLED else None


def winners_keys(ranking: Ranking) -> list[str]:
    """Those that give each of a search's winners a row."""
    keys = [OPTIMIZER]
    for key in ("batch_size", "schedule.name"):
        methods = methods_of(ranking.boards, keys)
        for board in ranking.boards:
            pairs = {(methods.of(each.params), each.params[key]) for each in board.standings}
            if len(pairs) > len(dict(pairs)):
                keys.append(key)
                break
    return keys


def _natural_keys(boards: Sequence[Board]) -> list[str]:
    """The optimizer if it varies. Otherwise whatever does, with α chosen for each dataset."""
    settings = [_setting(standing.params) for board in boards for standing in board.standings]
    varying = [key for key in Labeller(settings).varying if key not in ("alpha", "alpha_scale")]
    if OPTIMIZER in varying:
        return [OPTIMIZER]
    return ["schedule.name"] if "schedule.name" in varying else varying


def _source(standing: Standing) -> str:
    """The same for all models of one dataset."""
    if "dataset.name" not in standing.params:
        return standing.runs[0].problem
    return identity.generated_split_id(standing.params | {"dataset.classes": None}, 0)


def _setting(params: identity.Params) -> dict[str, object]:
    """Without those that make the problem."""
    kept = {key: value for key, value in params.items() if not is_of_problem(key)}
    return kept | {key: params.get(key, usual) for key, usual in SCALING_KEYS.items()}


def _column(
    board: Board,
    members: Mapping[str, Sequence[identity.Params]],
    method_of: Callable[[identity.Params], str],
) -> list[Standing | None]:
    """Each method's standing. Several can share one, as batch size 32 and full are one run on eight rows."""
    own = {method_of(standing.params): standing for standing in reversed(board.standings)}
    full = [each for each in (board.whole or board).standings if not (each.runs[0].noisy or each.trial)]
    if not full:
        return [own.get(method) for method in members]
    rows, by_setting = full[0].batch_size, {each.runs[0].setting: each for each in full}
    problem = {key: value for key, value in full[0].params.items() if is_of_problem(key)}
    sizes = {params.get("batch_size", "full") for alike in members.values() for params in alike}
    whole = [size for size in sizes if size == "full" or size >= rows]
    shared = {method_of(each.params | {"batch_size": size}): each for each in full[::-1] for size in whole}

    def best(method: str, alike: Sequence[identity.Params]) -> Standing | None:
        settings = (identity.setting_id(_setting(params) | problem, rows) for params in alike)
        found = [own.get(method), shared.get(method), *map(by_setting.get, () if method in own else settings)]
        return min(filter(None, found), key=lambda standing: _time(standing, board.by), default=None)

    return [best(method, alike) for method, alike in members.items()]


def _time(standing: Standing | None, by: str) -> float:
    """The median over all seeds, so that a lucky one solves nothing."""
    if standing is None:
        return math.inf
    return median(run.metrics[by] if run.outcome == "converged" else math.inf for run in standing.runs)


def _ratio(time: float, ordered: Sequence[float]) -> float:
    if math.isinf(time):
        return math.inf
    if ordered[0] == 0:  # The best started at the optimum.
        return math.inf if time else 1.0
    return time / ordered[0]


def _rank(time: float, ordered: Sequence[float]) -> float:
    """Ties share the mean of their places."""
    return (bisect_left(ordered, time) + 1 + bisect_right(ordered, time)) / 2


def _labels(examples: Sequence[identity.Params], methods: Methods) -> list[str]:
    settings = [methods.values(params) or _setting(params) for params in examples]
    labeller = Labeller(settings)

    def word(setting: identity.Params, key: str) -> str:
        text = labeller.text(setting, key)
        return text if key.endswith(".name") else f"{_name(key)}={text}"

    shown = methods.keys or labeller.varying or [OPTIMIZER]
    return [
        " ".join(word(setting, key) for key in shown if setting.get(key) is not None) or "–"
        for setting in settings
    ]


def _name(key: str) -> str:
    return "α" if key == "alpha" else key.removesuffix(".name").rpartition(".")[2]


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
