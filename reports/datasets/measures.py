"""The single numbers that describe a dataset: their keys in JSON and in suites, and how each is shown."""

from typing import Literal, NamedTuple

Part = Literal[
    "overview", "classes", "balance", "counts", "sizes", "contrast", "location", "channels", "gallery", "samples"
]
TITLES: dict[Part, str] = {
    "overview": "Overview",
    "gallery": "Annotations",
    "balance": "Class balance",
    "classes": "Classes",
    "counts": "Objects per image",
    "sizes": "Object sizes",
    "contrast": "Colour contrast",
    "location": "Location",
    "channels": "Channel intensity",
    "samples": "More annotations",
}
PARTS = list(TITLES)


class Measure(NamedTuple):
    part: Part
    heading: str
    form: str = "{:,.0f}"


_PERCENT, _MEAN = "{:.1f}%", "{:.1f}"
MEASURES = {
    "images": Measure("overview", "Images"),
    "classes": Measure("overview", "Classes"),
    "objects": Measure("overview", "Objects"),
    "most_objects": Measure("overview", "Most objects in an image"),
    "mean_objects": Measure("counts", "Mean objects in an image", "{:.2f}"),
    "images_empty": Measure("counts", "Images without objects"),
    "images_from_3": Measure("counts", "Images with 3 or more"),
    "images_over_3": Measure("counts", "Images with more than 3"),
    "images_over_3_percent": Measure("counts", "Share of images with more than 3", _PERCENT),
    "mean_area": Measure("sizes", "Mean area in pixels"),
    "mean_area_percent": Measure("sizes", "Mean share of the image", _PERCENT),
    "small": Measure("sizes", "Objects under 1% of the image"),
    "small_percent": Measure("sizes", "Share of objects under 1%", _PERCENT),
    "large": Measure("sizes", "Objects over 30% of the image"),
    "large_percent": Measure("sizes", "Share of objects over 30%", _PERCENT),
    "global_contrast": Measure("contrast", "Mean global contrast", "{:.3f}"),
    "local_contrast": Measure("contrast", "Mean local contrast", "{:.3f}"),
    "centre_percent": Measure("location", "Object area in the central quarter", _PERCENT),
    "places_under_1000_percent": Measure("location", "Places under fewer than 1,000 objects", "{:.2f}%"),
    "places_under_2000_percent": Measure("location", "Places under fewer than 2,000 objects", "{:.2f}%"),
    "red": Measure("channels", "Mean red", _MEAN),
    "green": Measure("channels", "Mean green", _MEAN),
    "blue": Measure("channels", "Mean blue", _MEAN),
}
