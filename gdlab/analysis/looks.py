"""The short names and the colours of settings, which the report and MLflow's UI share."""

import re
from collections.abc import Callable, Hashable, Sequence
from itertools import islice, zip_longest

from gdlab.analysis.ranking import Board, Standing
from gdlab.records.colors import palette

MOST_FEATURED = 7
"""How many settings a figure shows in colour."""
MOST_CHARTED = 10
"""How many runs MLflow's charts draw unasked."""
_PALETTE = palette(MOST_CHARTED + 1)
_SIZE, _FRACTION = re.compile(r"[\d,]+ × [\d,]+"), re.compile(r"(?<==)-?\d+\.\d+(?:e[-+]\d+)?(?!\S)")
_STOPPING_KEYS = ("epochs", "checks_per_epoch", "patience", "tol")


def short_labels(board: Board) -> list[dict[str, str]]:
    """Each setting's words, without those that all share, and if possible without those on when to stop."""
    labels = [
        board.labels.words(standing.shown) | ({"trial": "(trial)"} if standing.trial else {})
        for standing in board.standings
    ]
    shared = set(labels[0].items()).intersection(*(words.items() for words in labels))
    short = [{key: word for key, word in words.items() if (key, word) not in shared} for words in labels]
    shorter = [{key: word for key, word in words.items() if key not in _STOPPING_KEYS} for words in short]
    chosen = shorter if _distinct(shorter) == _distinct(short) else short
    if board.by == "val_cost":  # The plainest model has only usual values, which a label leaves out.
        labels = [
            _varying_words(board, each) or whole for each, whole in zip(board.standings, labels, strict=True)
        ]
    return [words or whole for words, whole in zip(chosen, labels, strict=True)]


def short_titles(boards: Sequence[Board]) -> list[str]:
    """What tells each board from the others: nothing, if there is but one."""
    several_tols = len({board.tol for board in boards}) > 1
    parts = [
        [
            *re.split(r" \(|, |\) ?| (?=[\w.]+=)", board.problem),
            f"tol={board.tol:g}" if several_tols and board.tol is not None else "",
        ]
        for board in boards
    ]
    subjects, titles = {own[0] for own in parts}, []
    for own in parts:
        alike = [other for other in parts if other[0] == own[0]]  # Their names tell the others apart.
        shared = set.intersection(*map(set, alike))
        sizeless = {tuple(part for part in other if not _SIZE.fullmatch(part)) for other in alike}
        if len(sizeless) == len(alike):
            shared |= set(filter(_SIZE.fullmatch, own))
        words = [own[0]] * (len(subjects) > 1) + [part for part in own if part and part not in shared]
        titles.append(" ".join(words) or (own[0] if len(boards) > 1 else ""))
    return _rounded(titles)


def featured(board: Board) -> list[Standing]:
    """The best of each family, then the best of each way of falling short, then an even sample."""
    standings = board.standings

    def firsts(kind: Callable[[Standing], Hashable]) -> list[int]:
        return sorted({kind(item): index for index, item in reversed(list(enumerate(standings)))}.values())

    fates = firsts(lambda standing: (standing.typical.outcome, standing.typical.cause))
    sample = range(0, len(standings), len(standings) // MOST_FEATURED or 1)
    chosen = list(dict.fromkeys([*firsts(family), *fates, *sample]))[:MOST_FEATURED]
    return [standings[index] for index in sorted(chosen)]


def listed(board: Board) -> list[Standing]:
    """Those with a row in MLflow's view. Where every run went wrong, those say more than an empty page."""
    return [each for each in board.standings if each.broken < len(each.runs)] or board.standings


def charted(boards: Sequence[Board]) -> list[Standing]:
    """Those that MLflow draws at first, board by board. The boards take turns, so each winner is there."""
    rows = [listed(board) for board in boards]
    chosen = set(islice((each for places in zip_longest(*rows) for each in places if each), MOST_CHARTED))
    return [each for own in rows for each in own[:MOST_CHARTED] if each in chosen]


def colors(boards: Sequence[Board]) -> dict[Standing, str]:
    """They differ among the charted settings, and among each board's featured ones."""
    stars = [featured(board) for board in boards]
    drawn, all_stars = charted(boards), {each for own in stars for each in own}
    # The palette starts with its most distinct hues, which go to the featured settings.
    found = dict(zip((each for each in drawn if each in all_stars), _PALETTE, strict=False))
    found |= zip((each for each in drawn if each not in all_stars), reversed(_PALETTE), strict=False)
    for own in stars:
        taken = {found.get(each) for each in own}
        free = (color for color in _PALETTE if color not in taken)
        found |= zip([each for each in own if each not in found], free, strict=False)
    return found


def family(standing: Standing) -> str:
    """The same for settings that differ only in α."""
    return repr(sorted(item for item in standing.params.items() if item[0] not in ("alpha", "alpha_scale")))


def _rounded(titles: list[str]) -> list[str]:
    """To three digits, or as many as tell their numbers apart."""
    numbers = {text for title in titles for text in _FRACTION.findall(title)}
    short = {text: text for text in numbers}
    for digits in range(3, 12):
        tried = {text: f"{float(f'{float(text):.{digits}g}'):.12g}" for text in numbers}
        if len(set(tried.values())) == len(numbers):
            short = tried
            break
    return [_FRACTION.sub(lambda found: short[found[0]], title) for title in titles]


def _varying_words(board: Board, standing: Standing) -> dict[str, str]:
    keys = [key for key in ("dataset.degree", "l2") if key in board.labels.varying]
    return {key: f"{key.rpartition('.')[2]}={board.labels.text(standing.shown, key)}" for key in keys}


def _distinct(labels: Sequence[dict[str, str]]) -> int:
    return len({" ".join(words.values()) for words in labels})
