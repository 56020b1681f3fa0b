"""Describing the datasets of a suite: each measured once, whatever number of figures show it."""

from dataclasses import replace
from itertools import groupby

from harness.data.model import class_key
from harness.describe.output import Described
from harness.describe.store import Shelf
from harness.describe.subjects import Subject
from harness.engine.datasets import Datasets
from harness.errors import BlockedError, InputError
from harness.suite.load import Suite
from harness.suite.plan import Request, chosen_subjects
from reports.datasets.measures import PARTS
from reports.datasets.model import DatasetReport, Description, Entry


def describe(suite: Suite, request: Request, command: str, stored: bool = False) -> Described | None:
    """None where the request leaves no dataset. With `stored`, nothing is measured or downloaded."""
    subjects = [] if request.cost_only else chosen_subjects(suite, request.only)
    if not subjects:
        return None
    datasets = Datasets(replace(request, dry_run=request.dry_run or stored))
    jobs: dict[tuple[object, ...], Entry] = {}
    descriptions, names = [], []
    for _, group in groupby(subjects, lambda subject: id(subject.spec)):
        entries = []
        for subject in group:
            asked = subject.entry
            key = (asked.dataset, asked.task, asked.classes)
            if asked.dataset and key not in jobs:
                jobs[key] = _job(subject, datasets, stored)
            entries.append(_entry(subject, jobs.get(key, Entry("", None))))
            names.append((subject.suite, asked.dataset))
        spec = subject.spec
        descriptions.append(
            Description(spec.title or subject.suite, entries, spec.show or PARTS, spec.source, spec.notes)
        )
    statuses = [job.status for job in jobs.values() if job.status]
    return Described(DatasetReport(suite.title, command, descriptions), names, statuses, request.dry_run)


def _job(subject: Subject, datasets: Datasets, stored: bool) -> Entry:
    asked, request = subject.entry, datasets.request
    assert asked.dataset
    stand_in = request.preset == "smoke" and asked.dataset not in request.data
    shelf = Shelf.under(request.out, asked.dataset, asked.classes, stand_in)
    try:
        dataset = datasets.named(asked.dataset, asked.task, asked.classes)
    except (BlockedError, InputError) as error:
        if isinstance(error, InputError) and not stored:
            raise
        missing = Entry("", "planned" if request.dry_run else "blocked", message=str(error))
        why = "its data is not at hand now."
    else:
        if found := shelf.find(dataset):
            return Entry("", "cached", found)
        if not request.dry_run:
            return Entry("", "done", shelf.measure(dataset))
        why = "its data, or the code that measures it, has changed since it was measured."
        missing = Entry("", "planned", message=why if shelf.latest(asked.task) else "")
    return Entry("", "cached", old, why) if stored and (old := shelf.latest(asked.task)) else missing


def _entry(subject: Subject, job: Entry) -> Entry:
    spelled = {class_key(each.name): each.name for each in job.statistics.classes} if job.statistics else {}
    definitions = {spelled.get(class_key(name), name): text for name, text in subject.entry.definitions.items()}
    asked = subject.entry
    return replace(job, label=subject.label, published=asked.published, about=asked.about, definitions=definitions)
