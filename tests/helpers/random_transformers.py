"""Small random transformers for the dataset `captioned`, written in the many ways that people write them."""

import random

import torch
from torch import nn
from torch.nn import functional

# Each takes a sum's two terms. Some write in place, or use a term again.
SUMS = [
    lambda y, x: y + x,
    lambda y, x: x + y,
    lambda y, x: y.add_(x),
    lambda y, x: torch.add(y, x, alpha=0.5),
    lambda y, x: y + x[:, :1],
    lambda y, x: y + y,
    lambda y, x: (y + x).mul_(0.5),
    lambda y, x: y + x + y.tanh(),
]
ACTIVATIONS = [nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.SiLU(inplace=True), nn.ReLU()]


class Attention(nn.Module):
    def __init__(self, draw, width):
        super().__init__()
        self.heads = draw.choice([1, 2, 3])
        self.project, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.kind = draw.choice(["flags", "bias", "learnt bias", "causal"])
        self.bias = nn.Parameter(torch.randn(self.heads, 1, 1))

    def forward(self, x, allowed):
        query, key, value = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mask = allowed[:, None, None]
        if self.kind.endswith("bias"):
            mask = mask.float().log()
        if self.kind == "learnt bias":
            mask = mask + self.bias * torch.arange(x.shape[1]).cos()
        options = {"is_causal": True} if self.kind == "causal" else {"attn_mask": mask}
        return self.join(
            functional.scaled_dot_product_attention(query, key, value, **options).transpose(1, 2).flatten(2)
        )


class Block(nn.Module):
    """Attention or a hidden layer, with a residual sum and a layer norm before or after."""

    def __init__(self, draw, width, attends, dropout):
        super().__init__()
        hidden = nn.Sequential(nn.Linear(width, 19), draw.choice(ACTIVATIONS), nn.Linear(19, width))
        self.body = Attention(draw, width) if attends else hidden
        options = draw.choice([{}] * 4 + [{"bias": False}, {"elementwise_affine": False}])
        self.norm, self.dropout = nn.LayerNorm(width, eps=0.01, **options), nn.Dropout(dropout)
        for parameter in self.norm.parameters():
            nn.init.uniform_(parameter, -1, 1)
        self.norm_first, self.sum = draw.random() < 0.5, draw.choice(SUMS[:3] + SUMS)

    def forward(self, x, allowed):
        y = self.norm(x) if self.norm_first else x
        y = self.sum(self.dropout(self.body(y, allowed) if isinstance(self.body, Attention) else self.body(y)), x)
        return y if self.norm_first else self.norm(y)


class RandomTransformer(nn.Module):
    """No logit depends on the padding. Its first `frozen` blocks, if any, and their embeddings do not train."""

    def __init__(self, seed, frozen=0, dropout=0.0):
        super().__init__()
        draw = random.Random(seed)
        torch.manual_seed(seed)
        width = 6 * draw.randint(1, 4)
        self.words = nn.Embedding(12, width, padding_idx=draw.choice([None, 3]))
        self.positions = draw.choice([self.words, nn.Embedding(12, width)])
        self.blocks = nn.ModuleList(Block(draw, width, number % 2 == 0, dropout) for number in range(4))
        self.head = nn.Linear(width, 12)
        if frozen:
            nn.ModuleList([self.words, self.positions, *self.blocks[:frozen]]).requires_grad_(False)
        elif draw.random() < 0.3:
            self.head.weight = self.words.weight

    def forward(self, tokens, mask, picture):
        x = self.words(tokens) + self.positions(torch.arange(tokens.shape[1]) % 12)
        for block in self.blocks:
            x = block(x, mask != 0)
        return self.head((x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))[:, :3] * picture.mean((2, 3))
