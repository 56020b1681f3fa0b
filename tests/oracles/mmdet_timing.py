"""MMDetection at work on request. See `timing.py`."""

from pathlib import Path

import mmdet
import torch
from mmdet_reference import build, enliven, samples
from mmengine import Config
from timing import OpenMMLabPeer, serve


class Peer(OpenMMLabPeer):
    def load(self, file):
        """Reads a request as `mmdet_reference.py` does, and replaces it with its `state` and the first's detections."""
        torch.manual_seed(0)
        request = torch.load(file)
        first = request | {key: request[key][:1] for key in ("pixels", "sizes", "originals", "targets")}
        self.model = build(request)
        enliven(self.model, first)
        self.prepare_training(Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs" / request["config"]))
        self.batch, self.first = (request["pixels"], samples(request)), (first["pixels"], samples(first))
        found = self.predict().pred_instances
        detections = {key: found[key] for key in ("scores", "labels", "masks")}
        torch.save({"state": dict(self.model.state_dict()), **detections}, file)


if __name__ == "__main__":
    serve(Peer())
