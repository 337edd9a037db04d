"""Models with random weights, and made-up data for them."""

import torch
from torch import nn

CLASSES = 10


class Logits(nn.Module):
    def __init__(self, classifier):
        super().__init__()
        self.classifier = classifier

    def forward(self, inputs):
        return self.classifier(inputs).logits


def mlp():
    return nn.Sequential(
        nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, CLASSES)
    )


def resnet(**sizes):
    from transformers import ResNetConfig, ResNetForImageClassification

    return Logits(ResNetForImageClassification(ResNetConfig(num_labels=CLASSES, **sizes)))


def bert(**sizes):
    from transformers import BertConfig, BertForSequenceClassification

    return Logits(BertForSequenceClassification(BertConfig(num_labels=CLASSES, **sizes)))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(1000, 16)
        self.lstm = nn.LSTM(16, 16, batch_first=True)
        self.head = nn.Linear(16, CLASSES)

    def forward(self, tokens):
        return self.head(self.lstm(self.words(tokens))[0][:, -1])


def tokens(count, length):
    """Also a dataset for the `python` plugin, which passes texts."""
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randint(1000, (int(count), int(length)), generator=generator)
    return torch.utils.data.TensorDataset(inputs, inputs[:, -1] % CLASSES)


def token_data(count, length):
    return {
        "plugin": "python",
        "path": __file__,
        "name": "tokens",
        "args": [str(count), str(length)],
        "classes": list(range(CLASSES)),
        "keep_mb": 0,
    }


def image_data(count, shape):
    return {"plugin": "synthetic", "count": count, "shape": shape, "classes": CLASSES}
