"""A small network with one of each kind of layer and buffer that an export could mishandle."""

import torch
from torch import nn


class Mixed(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.image = nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.BatchNorm2d(width))
        self.attend = nn.TransformerEncoderLayer(width, 2, 2 * width, batch_first=True)
        self.near, self.far = nn.Linear(width, 2), nn.Linear(width, 2)
        self.register_buffer("drawn", torch.rand(width))
        self.register_buffer("derived", torch.arange(2.0), persistent=False)

    def forward(self, image, query):
        tokens = self.image(image).flatten(2).transpose(1, 2) * self.drawn
        pooled = self.attend(self.attend(tokens)).mean(1)
        return self.near(pooled) + query * self.derived, self.far(pooled)


def examples(rows=1):
    return {"image": torch.rand(rows, 3, 4, 8), "query": torch.rand(rows, 2)}


class Line(nn.Module):
    """The stored sample: y = 2 x + 1."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.full((2,), 2.0))

    def forward(self, x):
        return self.gain * x + 1
