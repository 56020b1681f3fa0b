"""Sorting entries into boards and groups, and ranking each group."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import fmean

from harness.files import digest
from harness.leaderboard.folder import StoredEntry
from harness.leaderboard.names import Ids, title_and_about
from harness.leaderboard.pages import page_entry, shown
from harness.leaderboard.published import method_key, method_title, published_boards
from harness.registry import methods as installed
from harness.stats.estimate import difference, over_seeds, shared_ranks
from reports.site import model

COLUMNS = {"semantic": ["mIoU", "mAcc", "params", "gflops"], "instance": ["mAP", "AP50", "AP75", "params", "gflops"]}
NEIGHBOURS = 3
Pages = dict[str, model.Entry]
"""By the id of the stored entry."""


def _grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _board_key(stored: StoredEntry) -> Hashable:
    data, budget = stored.entry.data, stored.entry.training.kept_budget
    return data.truth, data.protocol, data.generated, data.smoke, title_and_about(data), budget


def _seed_sets(entries: list[StoredEntry]) -> list[list[StoredEntry]]:
    """Runs of one name that differ in their seed alone. The same seed twice is no further evidence."""

    def key(stored: StoredEntry) -> Hashable:
        training = stored.entry.training
        settings = training.kind == "measured" and training.settings | {"seed": None}
        return (stored.entry.name, stored.entry.method, digest(settings)) if settings else stored.id

    sets = []
    for alike in _grouped(entries, key):
        distinct = len({each.entry.training.seed for each in alike}) == len(alike)
        sets += [sorted(alike, key=lambda each: each.entry.training.seed or 0)] if distinct else [[e] for e in alike]
    return sets


def _means(pages: list[model.Entry]) -> model.Values:
    found = {key: [value for page in pages if (value := page.values.get(key)) is not None] for key in pages[0].values}
    return {key: values[0] if len(set(values)) == 1 else fmean(values) for key, values in found.items() if values}


def _ranked(entries: list[StoredEntry], pages: Pages) -> list[model.Row]:
    sets = [(over_seeds([each.estimate for each in seeds]), seeds) for seeds in _seed_sets(entries)]
    sets.sort(key=lambda pair: -pair[0].value)
    estimates = [estimate for estimate, _ in sets]
    ranks = shared_ranks(estimates)
    holders, rows = Counter(ranks), []
    for index, ((estimate, seeds), rank) in enumerate(zip(sets, ranks, strict=True)):
        own = [pages[each.id] for each in seeds]
        row = model.Row(own, _means(own), rank, holders[rank] > 1, shown(estimate.interval), estimate.spread)
        near = sorted({0, *range(max(0, index - NEIGHBOURS), min(len(sets), index + NEIGHBOURS + 1))} - {index})
        row.rivals = [(pages[sets[other][1][0].id], shown(difference(estimate, estimates[other]))) for other in near]
        row.behind = row.rivals[0][1] if index else None
        rows.append(row)
    return rows


def _groups(entries: list[StoredEntry], pages: Pages) -> list[model.Group]:
    parts = _grouped(entries, lambda each: (each.entry.training.pretrained, each.entry.training.digest))
    parts.sort(key=lambda part: (not part[0].entry.training.pretrained, -len(part)))
    trainings = [part[0].entry.training for part in parts]
    sources, groups = {each.digest: each.data for each in trainings}, []
    for part, training in zip(parts, trainings, strict=True):
        title = "With pretrained weights" if training.pretrained else "Without pretrained weights"
        if len(sources) > 1:
            twins = list(sources.values()).count(training.data) > 1
            title += f", on {training.data}" + f" ({training.digest[:6]})" * twins
        apart = " These rows are ranked among themselves." * (len(parts) > 1)
        groups.append(model.Group(title, f"Trained on {training.data}.{apart}", _ranked(part, pages)))
    return groups


def _board(entries: list[StoredEntry], pages: Pages, ids: Ids) -> model.Board:
    data, budget = entries[0].entry.data, entries[0].entry.training.kept_budget
    title, about = title_and_about(data)
    title = f"Smoke runs on {title.replace('Generated', 'generated')}" if data.smoke else title
    groups = _groups(entries, pages)
    measured = {key for group in groups for row in group.rows for key in row.values}
    sources = dict.fromkeys(each.entry.training.data for each in entries)
    return model.Board(
        ids.new(f"{title}-{data.protocol}-{budget or ''}-{data.truth[:6]}".replace(",", "")),
        "trial" if data.generated or data.smoke else "submitted",
        title,
        data.task,
        f"{data.protocol}, {f'equal budget of {budget}' if budget else 'any budget'}",
        [key for key in COLUMNS[data.task] if key in measured],
        groups,
        [*(sources if len(sources) == 1 else ()), f"{data.images:,} test images", f"labels {data.truth[:6]}"],
        about=about,
    )


def make_site(entries: Sequence[StoredEntry]) -> model.Site:
    """Published numbers have boards of their own, so they are never ranked with scored ones."""
    board_ids, ids, method_ids = Ids(), Ids(), Ids()
    published = list(published_boards(board_ids, ids, method_ids))
    pages = {
        each.id: page_entry(each, ids.new(each.id), method_ids.of(method_key(each.entry.method))) for each in entries
    }
    boards = [_board(part, pages, board_ids) for part in _grouped(entries, _board_key)]
    boards.sort(key=lambda board: (board.task != "semantic", board.dataset, -len(board.rows), board.id))
    methods = {
        id: model.Method(id, method_title(key), installed()[key].citation if key in installed() else "")
        for key, id in method_ids.given.items()
    }
    return model.Site([*boards, *published], methods)
