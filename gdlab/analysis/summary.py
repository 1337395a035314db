"""One table over several problems: each method's time on each, its mean rank, and AlgoPerf's score."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from gdlab.analysis import caveats, leaderboard, looks
from gdlab.analysis.filtering import SCALING_KEYS, is_of_problem, stored_key, value_of, values_of
from gdlab.analysis.ranking import Board, Ranking, Standing, best_per, grouped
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
        return [title.replace(" dataset.", " ") for title in titles]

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
        absent, unknown, at_edge = [], [], []
        for method in self.methods:
            for problem, board, standing in zip(self.problems, self.boards, method.standings, strict=True):
                where = f"{method.label} on {problem}"
                if standing is None:
                    absent.append(where)
                elif standing.outcomes[UNKNOWN]:
                    unknown.append(where)
                elif self.keys and standing.converged and "alpha" in caveats.edges(board, standing):
                    at_edge.append(where)
        sentences = {
            "Not run, and so counted as unsolved": absent,
            "Stopped at a looser tol, and so counted as unsolved": unknown,
            "The best α is at the grid's edge, so a better one may lie beyond": at_edge,
        }
        return [f"{sentence}: {_listed(items)}." for sentence, items in sentences.items() if items]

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
    runs = [standing.runs[0] for board in boards for standing in board.standings]
    keys = [stored_key(key, runs) for key in keys]

    def method_of(standing: Standing) -> Hashable:
        return values_of(standing.params, keys) if keys else repr(sorted(_setting(standing).items()))

    members = grouped((standing for board in boards for standing in board.standings), method_of)
    cells = list(zip(*(_column(board, members, method_of) for board in boards), strict=True))
    times = [[_time(standing, boards[0].by) for standing in row] for row in cells]
    columns = [sorted(column) for column in zip(*times, strict=True)]
    labels, methods = _labels([alike[0] for alike in members.values()], keys), []
    for label, standings, row in zip(labels, cells, times, strict=True):
        ratios, ranks = list(map(_ratio, row, columns)), map(_rank, row, columns)
        methods.append(Method(label, standings, row, ratios, fmean(ranks)))
    methods.sort(key=lambda method: (-method.score, -method.solved, method.mean_rank, method.label))
    return Summary(boards, keys, methods)


def conclusion(ranking: Ranking, keys: Sequence[str] = ()) -> Summary | None:
    """The table that ends a comparison of several methods on several datasets. None for anything else."""
    boards = [board for board in ranking.boards if board.by in TIMES and board.tol]
    if len({_source(board.standings[0]) for board in boards}) < 2:
        return None
    keys = keys or _natural_keys(boards)
    summary = summarise(best_per(Ranking(boards), keys) if keys else Ranking(boards), keys)
    filled = fmean(each is not None for method in summary.methods for each in method.standings)
    return summary if len(summary.methods) > 1 and filled >= _LEAST_FILLED else None


def winners_keys(ranking: Ranking) -> list[str]:
    """Those that give each of a search's winners a row. `batch` and `sgd` are both recorded as `gd`."""
    keys = ["optimizer.name"]
    for key in ("batch_size", "schedule.name"):
        alike = (
            grouped(board.standings, lambda each: values_of(each.params, keys)) for board in ranking.boards
        )
        if any(
            len({each.params[key] for each in group}) > 1 for groups in alike for group in groups.values()
        ):
            keys.append(key)
    return keys


def _natural_keys(boards: Sequence[Board]) -> list[str]:
    """The optimizer if it varies. Otherwise whatever does, with α chosen for each dataset."""
    settings = [_setting(standing) for board in boards for standing in board.standings]
    varying = [key for key in Labeller(settings).varying if key not in ("alpha", "alpha_scale")]
    if "optimizer.name" in varying:
        return ["optimizer.name"]
    return ["schedule.name"] if "schedule.name" in varying else varying


def _source(standing: Standing) -> str:
    """The same for all models of one dataset."""
    if "dataset.name" not in standing.params:
        return standing.runs[0].problem
    return identity.generated_split_id(standing.params | {"dataset.classes": None}, 0)


def _setting(standing: Standing) -> dict[str, object]:
    """Its params without those that make the problem."""
    params = standing.params
    kept = {key: value for key, value in params.items() if not is_of_problem(key)}
    return kept | {key: params.get(key, usual) for key, usual in SCALING_KEYS.items()}


def _column(
    board: Board, members: Mapping[Hashable, Sequence[Standing]], method_of: Callable[[Standing], Hashable]
) -> list[Standing | None]:
    """Each method's standing on this board."""
    own = {method_of(standing): standing for standing in reversed(board.standings)}
    full = {each.runs[0].setting: each for each in (board.whole or board).standings if not each.runs[0].noisy}

    def stand_in(alike: Sequence[Standing]) -> Standing | None:
        """Settings can be one run on a small dataset, as batch size 32 and full are on eight rows."""
        if (first := next(iter(full.values()), None)) is None:
            return None
        problem = {key: value for key, value in first.params.items() if is_of_problem(key)}
        settings = (identity.setting_id(_setting(each) | problem, first.batch_size) for each in alike)
        found = (full[setting] for setting in settings if setting in full)
        return min(found, key=lambda standing: _time(standing, board.by), default=None)

    return [own.get(method) or stand_in(alike) for method, alike in members.items()]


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


def _labels(examples: Sequence[Standing], keys: Sequence[str]) -> list[str]:
    settings = [{key: value_of(each.params, key) for key in keys} or _setting(each) for each in examples]
    labeller = Labeller(settings)

    def word(setting: identity.Params, key: str) -> str:
        text = labeller.text(setting, key)
        return text if key.endswith(".name") else f"{_name(key)}={text}"

    shown = keys or labeller.varying or ["optimizer.name"]
    return [
        " ".join(word(setting, key) for key in shown if setting.get(key) is not None) or "–"
        for setting in settings
    ]


def _name(key: str) -> str:
    return "α" if key == "alpha" else key.removesuffix(".name").rpartition(".")[2]


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
