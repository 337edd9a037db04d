"""A detector of one's own, with its loss, exported for Sluice to train: python own_detector.py"""

import torch
from torch import nn
from torch.nn import functional

import sluice

SIDE, CELL, CLASSES = 64, 8, 3


class GridDetector(nn.Module):
    """Each cell of a grid gives the classes of an object whose centre it holds, and that object's box."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, stride in ((3, 2), (32, 2), (32, 2), (32, 1), (32, 1)):
            layers += [nn.Conv2d(inputs, 32, 3, stride, 1), nn.BatchNorm2d(32), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(32, CLASSES + 4, 1))
        steps = (torch.arange(SIDE // CELL) + 0.5) * CELL
        self.middles = nn.Buffer(torch.cartesian_prod(steps, steps).flip(1), persistent=False)

    def forward(self, images: torch.Tensor, targets: torch.Tensor) -> dict[str, torch.Tensor]:
        """Each row of `targets` is left, top, right, bottom and class. Rows whose class is below 0 are no objects."""
        cells = self.layers(images).flatten(2).transpose(1, 2)
        logits, reach = cells[..., :CLASSES] - 3, (cells[..., CLASSES:] + 1.5) * CELL
        boxes = torch.cat([self.middles - reach[..., :2], self.middles + reach[..., 2:]], 2)

        centres = (targets[..., :2] + targets[..., 2:4]) / 2
        is_near = (centres[:, :, None] - self.middles).abs().amax(3) <= CELL * 0.75
        owns = (is_near & (targets[..., 4:] >= 0)).float()  # [samples, rows, cells]
        classes = (targets[..., 4:] == torch.arange(CLASSES, device=targets.device)).float()
        wanted = (owns.transpose(1, 2) @ classes).clamp(max=1)
        of_classes = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").sum((1, 2))
        of_places = ((boxes[:, None] - targets[:, :, None, :4]).abs().sum(3) * owns).sum((1, 2)) / CELL
        return {"loss": (of_classes + of_places) / CELL, "boxes": boxes, "scores": logits.sigmoid()}


if __name__ == "__main__":
    torch.manual_seed(0)
    # The example targets say how many rows of boxes a photo may have.
    sluice.export(GridDetector(), (torch.rand(2, 3, SIDE, SIDE), torch.zeros(2, 16, 5)), "own_detector.pt")
