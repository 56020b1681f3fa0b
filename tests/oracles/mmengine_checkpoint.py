"""Trains a one-layer model for an epoch with MMEngine's runner, which leaves its own checkpoint in a folder."""

import sys

import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner


class Model(BaseModel):
    def __init__(self):
        super().__init__()
        self.fc = torch.nn.Linear(2, 1)

    def forward(self, inputs, mode):
        return {"loss": self.fc(inputs).square().mean()}


class Data(list):
    metainfo = {"classes": ("fish", "reefs")}


Runner(
    Model(),
    sys.argv[1],
    train_dataloader=torch.utils.data.DataLoader(Data([{"inputs": torch.ones(2)}] * 2)),
    train_cfg={"by_epoch": True, "max_epochs": 1},
    optim_wrapper={"optimizer": {"type": "AdamW", "lr": 0.1}},
    param_scheduler={"type": "MultiStepLR", "milestones": [1]},
).train()
