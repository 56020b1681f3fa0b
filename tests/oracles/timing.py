"""What the `*_timing.py` scripts share. They work on request, so that `tests/benchmarks/peers` can take turns."""

import json
import sys

import torch


def serve(peer):
    """Each line of input is a JSON list of a method of `peer` and its arguments. One line answers with its result."""
    answers, sys.stdout = sys.stdout, sys.stderr  # MMEngine logs to standard output.
    for line in sys.stdin:
        work, *arguments = json.loads(line)
        print(json.dumps(getattr(peer, work)(*arguments)), file=answers, flush=True)


class OpenMMLabPeer:
    """A subclass's `load` sets `model`, `batch` and `first`: the inputs and samples of training and of inference."""

    def prepare_training(self, config):
        """At a rate of zero, so that every step does the same work."""
        from mmengine.optim import build_optim_wrapper

        self.optimizer = build_optim_wrapper(self.model, config.optim_wrapper)
        for group in self.optimizer.optimizer.param_groups:
            group["lr"] = 0.0

    def predict(self):
        if self.model.training:
            self.model.eval()
        with torch.no_grad():
            return self.model.predict(*self.first)[0]

    def inference(self):
        self.predict()

    def training(self):
        if not self.model.training:
            self.model.train()
        total, _ = self.model.parse_losses(self.model.loss(*self.batch))
        self.optimizer.update_params(total)
        return total.item()
