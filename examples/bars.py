"""A small dataset for the examples: noisy pictures of a bar that lies or stands. The label of item 7 is wrong."""

import torch
from torch.utils.data import Dataset


class Bars(Dataset[tuple[torch.Tensor, int]]):
    classes = ("lying", "standing")

    def __len__(self) -> int:
        return 400

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        picture = 0.2 * torch.rand(1, 12, 12)
        picture[0, index // 2 % 12] = 1
        stands = index % 2
        return picture.mT if stands else picture, 1 - stands if index == 7 else stands
