"""Usage: mmseg_timing.py THREADS

Times mmsegmentation on request, so that a caller can take turns with it. Each line of input is a JSON list, and is
answered by one line with the seconds that it took:

    ["load", METHOD, BATCH, HEIGHT, WIDTH, FILE]   build it, and write its state, input and prediction to FILE
    ["inference"]                                  predict the labels of one image
    ["training"]                                   take one optimiser step on the batch
"""

import json
import sys
import time

import torch
from mmengine.optim import build_optim_wrapper
from mmseg_models import build, read_config, samples
from mmseg_reference import calibrate, scene


class Peer:
    def load(self, method, batch, height, width, file):
        torch.manual_seed(0)
        config = read_config(method)
        self.model = build(config)
        self.optimizer = build_optim_wrapper(self.model, config.optim_wrapper)
        self.images, labels = scene(batch, height, width)
        self.samples = samples(labels)
        with torch.no_grad():
            calibrate(self.model.train(), self.images, labels)
        state = dict(self.model.state_dict())
        torch.save({"state": state, "images": self.images, "labels": labels, "prediction": self.inference()}, file)

    @torch.no_grad()
    def inference(self):
        if self.model.training:
            self.model.eval()
        return self.model.predict(self.images[:1])[0].pred_sem_seg.data

    def training(self):
        if not self.model.training:
            self.model.train()
        total, _ = self.model.parse_losses(self.model.loss(self.images, self.samples))
        self.optimizer.update_params(total)


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    answers, sys.stdout = sys.stdout, sys.stderr  # MMEngine logs to standard output.
    peer = Peer()
    for line in sys.stdin:
        work, *arguments = json.loads(line)
        start = time.perf_counter()
        getattr(peer, work)(*arguments)
        print(time.perf_counter() - start, file=answers, flush=True)
