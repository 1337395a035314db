"""How each command's answer reads in the terminal."""

import shlex
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gdlab.analysis import caveats, exports, leaderboard, markup
from gdlab.analysis.ranking import Board, Ranking
from gdlab.analysis.summary import SCORE_IN_WORDS, Summary
from gdlab.cli.terminal import notice, printable, say, say_table
from gdlab.records.names import THETA_FILE
from gdlab.records.record import Record, scores_text
from gdlab.records.theta_table import theta_table, whole_theta_call
from gdlab.records.wide import parameter_names

if TYPE_CHECKING:
    from gdlab.study.inspection import Inspection
    from gdlab.study.reproduce import Comparison
    from gdlab.study.study import StudyResults

_TOP_ROWS, _ROWS_ABOVE_SUMMARY, _BROKEN_ROWS, _THETA_ROWS = 30, 5, 10, 40
_MOST_PROBLEMS = 12
_STYLES = {
    "converged": "bold green",
    "not_converged": "bold yellow",
    "diverged": "bold red",
    "failed": "bold red",
}


def show_run(record: Record, title: str) -> None:
    say(title, "dim")
    asked = record.outcome != "not_converged" or record.config.get("tol") != 0
    say(record.verdict, _STYLES[record.outcome] if asked else "bold")
    if record.diagnosis:
        say(record.diagnosis)
    if table := theta_table(record):
        say()
        show_thetas(table.names, table.columns)
        if record.wide:
            where = (
                f" {whole_theta_call(record.run_id)} gives all, from the run's {THETA_FILE}."
                if record.run_id
                else ""
            )
            say(f"  These are the largest of {table.size:,} values.{where}", "dim")
        say()
        numbers = {"J": record.cost, "J*": record.optimum_cost, "validation J": record.val_cost}
        words = [f"{name} = {value:.9g}" for name, value in numbers.items() if value is not None]
        distances = {"gap": record.gap, "‖∇J‖": record.gradient_norm}
        words += [f"{name} = {value:.2g}" for name, value in distances.items() if value is not None]
        say("  " + "   ".join(words))
        for line in scores_text(record.scores):
            say(f"  {line}")
    say()


def show_stored(results: "StudyResults") -> None:
    runs = results.runs
    if len(runs) == 1:
        what = f"Run {runs[0].id}" + (", reused," if results.reused else "")
    else:
        counts = Counter(run.ending for run in runs)
        parts = [f"{count:,} {outcome}" for outcome, count in counts.most_common()]
        parts += [f"{results.reused:,} reused"] if results.reused else []
        what = f"{len(runs):,} runs ({', '.join(parts)})"
    target = runs[0].id[:8] if len(runs) == 1 else shlex.quote(results.experiment)
    say(f"{what} in experiment '{results.experiment}'.", "dim")
    say(f"See more with `gdlab ui` or `gdlab report {target}`.", "dim")


def show_ranking(ranking: Ranking, summary: Summary | None, everything: bool) -> None:
    top = sys.maxsize if everything else _ROWS_ABOVE_SUMMARY if summary else _TOP_ROWS
    for board, command in zip(ranking.boards, leaderboard.winner_commands(ranking), strict=True):
        _show_board(board, top, 0 if summary else _BROKEN_ROWS)
        say()
        show_notes(caveats.notes(board))
        if command:
            say(
                f"Fit the winner to all rows: {command}"
                if board.standings[0].runs[0].fold
                else f"Run the winner: {command}"
            )
        say()
    show_notes(ranking.notes)
    if not ranking.boards:
        say("No run is current. Sweep again, or see them as they were with `gdlab compare --outdated`.")
    if summary:
        show_summary(summary, everything)


def show_summary(summary: Summary, everything: bool) -> None:
    with_times = everything or len(summary.boards) <= _MOST_PROBLEMS
    (headings, rows), legend = summary.table(with_times), summary.legend if with_times else []
    shown = rows if everything else rows[:_TOP_ROWS]
    styles = ["green" if summary.methods[0].solved else None] + [None] * (len(shown) - 1)
    say(summary.title, "bold")
    say_table(headings, shown, left=[1], styles=styles)
    if len(shown) < len(rows) or not with_times:
        legend.append("`gdlab compare --across dataset --all` gives every row and column.")
    for line in (*legend, SCORE_IN_WORDS):
        say(f"  {line}", "dim")
    say()
    show_notes(summary.notes)


def show_table(ranking: Ranking, summary: Summary | None, format: str) -> None:
    """As CSV, LaTeX or Markdown: the summary if there is one, or else the boards. Notes go to stderr."""
    if format == "csv":
        sys.stdout.write(exports.summary_as_csv(summary) if summary else exports.as_csv(ranking.boards))
    else:
        write = markup.latex_table if format == "latex" else markup.markdown_table
        tables = [(leaderboard.title(board), leaderboard.table(board)) for board in ranking.boards]
        if summary:
            tables = [("; ".join([summary.title, *summary.legend]), summary.table())]
        print(printable("\n\n".join(write(title, *table) for title, table in tables)))
    for note in ranking.notes + (summary.notes if summary else []):
        notice(note)


def show_notes(notes: Sequence[str]) -> None:
    for note in notes:
        say(note, "yellow")


def _show_board(board: Board, top: int, spare: int) -> None:
    """The `spare` rows below the top ones go to settings that broke."""
    (headings, rows), standings = leaderboard.table(board), board.standings
    broken = [i for i in range(min(top, len(rows)), len(rows)) if spare and standings[i].broken][-spare:]
    shown = range(len(rows)) if len(rows) <= top + spare else [*range(top), *broken]
    styles = ["red" if standings[i].broken else None for i in shown]
    if board.winner:
        styles[0] = "green"
    say(leaderboard.title(board), "bold")
    say_table(headings, [rows[i] for i in shown], left=[-1], styles=styles)
    if hidden := sorted(set(range(len(rows))) - set(shown)):
        reasons = Counter(leaderboard.shortfall(standings[i]) or "behind" for i in hidden)
        summary = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items())
        say(f"  and {len(hidden):,} more ({summary}): `gdlab compare --all` lists them.", "dim")


def show_inspection(found: "Inspection") -> None:
    say(found.name, "bold")
    if found.source:
        held_out = f"; {found.held_out:,} rows held out" if found.held_out else ""
        say(f"Read {found.source}. The target is {found.target}{held_out}.")
    show_notes(found.notes or [])
    if found.optimum_theta is not None or found.mean:
        say()
        blank: list[float | None] = [None] * found.intercept
        columns = {
            name: [*blank, *values] for name, values in (("mean", found.mean), ("std", found.std)) if values
        }
        show_thetas(
            parameter_names(found.features, len(found.features) + found.intercept),
            {**columns, "θ*": found.optimum_theta},
        )
    if found.wide and (largest := found.wide["largest"]):
        say()
        show_thetas(largest["features"], {"θ*": largest["optimum_theta"]})
        say(f"  These are the largest of {found.wide['size']:,} values.", "dim")
    facts = [("J*", "unknown" if found.optimum_cost is None else f"{found.optimum_cost:.9g}")]
    facts += zip(("At θ*", ""), scores_text(found.optimum_scores), strict=False)
    if found.rank is not None:
        facts.append(("Rank", f"{found.rank:,} of {len(found.features) + found.intercept:,}"))
    if found.condition_number is not None:
        where = "" if found.max_stable_alpha else " at θ*"
        facts += [
            ("Curvature", f"{found.smallest_curvature:.4g} to {found.largest_curvature:.4g}{where}"),
            ("Condition number", f"{found.condition_number:.4g}{where}"),
        ]
    if found.curvature_bound is not None:
        facts.append(("Curvature anywhere", f"at most {found.curvature_bound:.4g}"))
    if found.max_stable_alpha is not None:
        facts += [
            ("Largest stable α", f"{found.max_stable_alpha:.7g} for plain batch descent"),
            ("Best α", f"{found.best_alpha:g}, {_epochs(found.best_epochs, found.tol)}"),
        ]
    batch = ""
    if found.batch_size is not None:
        batch = " at full batch" if found.batch_size == found.rows else f" at batch size {found.batch_size:,}"
    chosen = f"{found.optimizer}{batch} with α = {found.alpha:.4g}"
    if found.predicted_epochs is not None:
        chosen += ", " if found.predicted_epochs_is_exact else ", about "
        chosen += _epochs(found.predicted_epochs, found.tol)
        chosen += "" if found.batch_size == found.rows else " but for noise"
    facts.append(("These settings", chosen))
    if found.alpha_limit is not None:
        kind = "stable only for" if found.alpha_limit_is_exact else "safe for"
        facts.append(
            (
                "",
                f"{kind} α < {found.alpha_limit:.4g}"
                + (", which this α is not" if found.alpha >= found.alpha_limit else ""),
            )
        )
    say()
    say_table(["", ""], facts, left=[0, 1])


def show_comparisons(comparisons: Sequence["Comparison"], tolerance: float) -> None:
    words = {
        "identical": "identical to the record",
        "equal": f"equal to the record within {tolerance:g}",
        "different": "different from the record",
        "not_compared": "run, but nothing was compared: no results are recorded",
    }
    styles = {
        "identical": "bold green",
        "equal": "bold green",
        "different": "bold red",
        "not_compared": "bold yellow",
    }
    if len(comparisons) == 1 and comparisons[0].verdict == "not_compared":
        show_run(comparisons[0].record, comparisons[0].source)
    for verdict, phrase in words.items():
        group = [comparison for comparison in comparisons if comparison.verdict == verdict]
        if not group:
            continue
        say(f"{group[0].source if len(group) == 1 else f'{len(group):,} runs'}: {phrase}.", styles[verdict])
        for comparison in group[:_BROKEN_ROWS] if verdict == "different" else []:
            size = (
                "they end at different checks"
                if comparison.deviation is None
                else f"θ and the history deviate by up to {comparison.deviation:.2g}"
            )
            say(f"  {comparison.source}: {size}.")
        for change in dict.fromkeys(change for comparison in group for change in comparison.changes):
            say(f"  Note: {change}.")


def _epochs(count: int | None, tol: float) -> str:
    return (
        f"never reaching a gap of {tol:g}"
        if count is None
        else f"{count:,} epoch{'s' * (count != 1)} to a gap of {tol:g}"
    )


def show_thetas(names: Sequence[str], columns: Mapping[str, Sequence[float | None] | None]) -> None:
    present = {heading: values for heading, values in columns.items() if values is not None}
    rows = [
        [name, *("" if values[j] is None else f"{values[j]:.9g}" for values in present.values())]
        for j, name in enumerate(names[:_THETA_ROWS])
    ]
    say_table(["", *present], rows)
    if len(names) > _THETA_ROWS:
        say(f"  and {len(names) - _THETA_ROWS:,} more: --json gives them all.", "dim")
