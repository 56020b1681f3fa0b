"""NU2Net, the image enhancer of the URanker paper, which the USIS-SAM paper calls URank."""

from harness import Enhancer, Recipe

METHODS = [
    Enhancer(
        name="nu2net",
        citation="Guo et al., Underwater Ranker: Learn Which Is Better and How to Be Better, AAAI 2023",
        build="methods.nu2net.network:NU2Net",
        recipe=Recipe(
            optimizer="adam",
            lr=1e-3,
            batch=16,
            epochs=1000,
            schedule="cosine",
            size="256x256",
            scale=(1.0, 3.5),
        ),
        url="https://drive.google.com/drive/folders/1foW7uXG0GfdGzIDQEhXA82PJryGRQ3aM",
        smoke={"steps": 4, "batch": 2, "size": "32x32", "scale": (1.0, 1.5)},
    )
]
