"""Train a module on a Dataset with one call."""

from bars import Bars
from torch import nn

import sluice

model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2))
run = sluice.train(model, Bars(), out="runs/train", epochs=6, batch_size=16, optimizer={"lr": 0.01})
print(run.suspects().head())
print(run.report())
