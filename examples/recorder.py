"""Record from a loop of your own."""

import torch
from bars import Bars
from torch import nn
from torch.utils.data import DataLoader

import sluice

dataset = Bars()
model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2))
optimizer = torch.optim.Adam(model.parameters(), 0.01)

with sluice.Recorder("runs/recorder", classes=dataset.classes, dataset=dataset) as recorder:
    for epoch in range(6):
        for indices, inputs, labels in DataLoader(sluice.Indexed(dataset), batch_size=16, shuffle=True):
            logits = model(inputs)
            recorder.log(indices, logits, labels, epoch=epoch)
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()

print(sluice.Run("runs/recorder").suspects().head())
