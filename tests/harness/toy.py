"""A tiny semantic method, so that the engine's tests depend on no real one."""

from torch import nn

from harness.nn import SemanticNetwork, load_strictly


class Toy(SemanticNetwork):
    def __init__(self, options, setup):
        super().__init__()
        self.stem = nn.Conv2d(3, options.width, 3, stride=2, padding=1)
        self.noise = nn.Sequential(nn.BatchNorm2d(options.width), nn.Dropout(0.1)) if options.noisy else nn.Identity()
        self.head = nn.Conv2d(options.width, setup.classes, 1)
        self.broken = options.broken
        if options.starts_from and setup.pretrained:
            self.frozen = ("stem",)
            self.stem.requires_grad_(False)

    def forward(self, images):
        if self.broken:
            raise ZeroDivisionError("planted")
        return self.head(self.noise(self.stem(images)).relu())

    def load_pretrained(self, role, state):
        load_strictly(self.stem, state)

    def import_checkpoint(self, state):
        load_strictly(self, state)
