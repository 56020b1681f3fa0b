"""A description of datasets as one HTML document that needs no other file, no network and no script."""

from markupsafe import Markup

from reports.datasets import charts, sheets
from reports.datasets.measures import TITLES
from reports.datasets.model import DatasetReport
from reports.shapes import svg
from reports.templating import environment

_EXPLAINED = {
    "gallery": "One image for each of the rarest classes, beside its annotation. A rule picks them, not a person.",
    "balance": "An image counts for each class that it has an object of. Pixels are counted at each image's own size.",
    "sizes": "The area of each object's mask.",
    "contrast": "The Bhattacharyya distance between two RGB histograms, from 0 for the same colours to 1 for none in "
    "common. Global: an object against the background. Local: the two sides of each 5\xd75 patch on its boundary.",
    "location": "Every mask stretched to one frame and added up. Objects spread evenly would have 25% of their area "
    "in the central quarter.",
    "channels": "The mean of each channel in each image, from 0 to 255. Water absorbs red first.",
    "samples": "Evenly spaced over the images that have objects.",
}


def _draw(chart: charts.Chart) -> Markup:
    return Markup(svg(chart.drawing, " of ".join(filter(None, [chart.title, chart.dataset]))))


def render(report: DatasetReport) -> str:
    entries = [entry for description in report.descriptions for entry in description.entries]
    return (
        environment("reports.datasets")
        .get_template("datasets.html")
        .render(
            report=report,
            generated=any(entry.statistics and entry.statistics.generated for entry in entries),
            titles=TITLES,
            explained=_EXPLAINED,
            charts=charts.charts,
            draw=_draw,
            sheets=sheets.sheets,
            label=sheets.label,
            remarks=sheets.remarks,
            caveats=sheets.caveats,
        )
    )
