"""A declaration's unlabelled values and class merges, built into a dataset so that losses and scores see the same."""

from dataclasses import replace

from harness.data.codes import colour_name
from harness.data.declaration import FILE, Declaration, is_colour
from harness.data.masks import colour_table
from harness.data.model import FOREGROUND, IGNORE, Annotation, Coding, Dataset, Protocol, Split, class_key
from harness.errors import InputError, unknown


def _fault(dataset: Dataset, key: str, cause: str) -> InputError:
    return InputError(f"{FILE} of {dataset.name}: {key}: {cause}")


def _table(dataset: Dataset) -> dict[int | str, int]:
    """The class of each value or colour in its masks."""
    coding = dataset.coding
    if coding.colours or coding.always_colour:
        return {colour_name(code): label for code, label in colour_table(coding)}
    return dict(coding.values or [(value, value) for value in (*range(len(dataset.classes)), IGNORE)])


def _fates(dataset: Dataset, declaration: Declaration) -> tuple[list[str | None], list[int | str]]:
    """The name that each class takes, or None. And the values or colours that are unlabelled."""
    labels = {class_key(name): label for label, name in enumerate(dataset.classes)}
    table = _table(dataset) if dataset.task == "semantic" else {}
    fates: dict[int, str | None] = {}
    codes = [each for each in declaration.unlabelled if table and (isinstance(each, int) or is_colour(each))]
    if wrong := [code for code in codes if is_colour(code) != is_colour(next(iter(table)))]:
        kind = "values" if is_colour(wrong[0]) else "colours"
        raise _fault(dataset, "unlabelled", f"the masks hold {kind}, and {wrong[0]} is not one. Give it as they do.")
    named = [(None, each) for each in declaration.unlabelled if each not in codes]
    for target, name in [*named, *((new, old) for new, olds in declaration.merge.items() for old in olds)]:
        key = "merge" if target else "unlabelled"
        if (label := labels.get(class_key(str(name)))) is None:
            raise _fault(dataset, key, unknown("class", name, dataset.classes))
        if fates.setdefault(label, target) != target:
            raise _fault(dataset, key, f"{name} is named twice. Keep one of them.")
    if chained := [new for new in declaration.merge if fates.get(labels.get(class_key(new), -1), new) != new]:
        raise _fault(dataset, "merge", f"{chained[0]} is itself merged or unlabelled. Name the final class.")
    kept = {label for code, label in table.items() if code not in codes}
    return [fates.get(n, name) if n in kept or not table else None for n, name in enumerate(dataset.classes)], codes


def _coding(dataset: Dataset, into: list[int], unlabelled: list[int | str]) -> Coding:
    table = {code: label if label == IGNORE else into[label] for code, label in _table(dataset).items()}
    table |= dict.fromkeys(unlabelled, IGNORE)
    coding = dataset.coding
    if coding.corners and coding.always_colour:
        labels = iter(table.values())
        return replace(coding, corners=tuple(None if label is None else next(labels) for label in coding.corners))
    if coding.colours:
        return replace(coding, colours=tuple((int(str(code)[1:], 16), label) for code, label in table.items()))
    if all(code == label for code, label in table.items()) and not coding.values:
        return coding
    return replace(coding, corners=None, values=tuple(sorted((int(code), label) for code, label in table.items())))


def _objects(split: Split, into: list[int], count: int, crowd: bool) -> Split:
    """An unlabelled object becomes a crowd of every class: nothing is learnt from it, and nothing on it is wrong."""

    def changed(each: Annotation) -> list[Annotation]:
        if into[each.label] < 0:
            return [replace(each, label=label, crowd=True) for label in range(count)]
        return [replace(each, label=into[each.label], crowd=each.crowd and crowd)]

    samples = (replace(s, objects=tuple(new for each in s.objects for new in changed(each))) for s in split.samples)
    return Split(tuple(samples), tuple(split.category_ids[into.index(label)] for label in range(count)))


def relabelled(dataset: Dataset, declaration: Declaration, agnostic: bool) -> Dataset:
    """A merged class takes the place, and the category id, of its first member."""
    if not dataset.classes or not (declaration.unlabelled or declaration.merge or not declaration.crowd):
        return dataset
    fates, unlabelled = _fates(dataset, declaration)
    names: dict[str, str] = {}
    keys = [name and class_key(FOREGROUND if agnostic else name) for name in fates]
    for key, name in zip(keys, fates, strict=True):
        if key and name:
            names.setdefault(key, FOREGROUND if agnostic else name)
    classes, semantic = tuple(names.values()), dataset.task == "semantic"
    if len(classes) < 1 + semantic:
        raise _fault(dataset, "unlabelled and merge", "too few classes are left. Keep more of them.")
    into = [list(names).index(key) if key else IGNORE if semantic else -1 for key in keys]
    if semantic:
        protocols = dataset.protocols if classes == dataset.classes else (Protocol("native size"),)
        return replace(dataset, classes=classes, coding=_coding(dataset, into, unlabelled), protocols=protocols)
    splits = {name: _objects(split, into, len(classes), declaration.crowd) for name, split in dataset.splits.items()}
    return replace(dataset, classes=classes, splits=splits)
