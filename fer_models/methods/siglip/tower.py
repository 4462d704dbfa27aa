"""SigLIP's image tower (Zhai et al., 2023), frozen, with low-rank adapters (Hu et al., 2022).

Frozen tensors have the names that they have in the Hub's file, so that they are read from it as they are.
"""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PATCH = 16


class Adapted(nn.Linear):
    """A frozen layer plus, unless `rank` is 0, a trained product of two thin matrices."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__(inputs, outputs)
        self.requires_grad_(False)
        self.rank = rank
        if rank:
            self.down = nn.Parameter(torch.randn(inputs, rank) / inputs**0.5)
            self.up = nn.Parameter(torch.zeros(rank, outputs))

    def forward(self, x: Tensor) -> Tensor:
        frozen = super().forward(x)
        return torch.addmm(frozen, x @ self.down, self.up) if self.rank else frozen


def _norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-6).requires_grad_(False)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, rank: int) -> None:
        super().__init__()
        self.heads = heads
        self.layer_norm1, self.layer_norm2 = _norm(width), _norm(width)
        self.self_attn = nn.ModuleDict({f"{name}_proj": Adapted(width, width, rank) for name in ("q", "k", "v", "out")})
        self.mlp = nn.ModuleDict({"fc1": Adapted(width, 4 * width, rank), "fc2": Adapted(4 * width, width, rank)})

    def forward(self, tokens: Tensor) -> Tensor:
        """(N, patches, width) in and out."""
        rows = tokens.flatten(0, 1)
        normed, shape = self.layer_norm1(rows), (-1, tokens.shape[1], self.heads, tokens.shape[2] // self.heads)
        q, k, v = (self.self_attn[f"{name}_proj"](normed).view(shape).transpose(1, 2) for name in "qkv")
        attended = (q @ k.transpose(2, 3) * shape[3] ** -0.5).softmax(-1) @ v
        rows = rows + self.self_attn["out_proj"](attended.transpose(1, 2).reshape(rows.shape))
        rows = rows + self.mlp["fc2"](F.gelu(self.mlp["fc1"](self.layer_norm2(rows)), approximate="tanh"))
        return rows.view(tokens.shape)


class Tower(nn.Module):
    """RGB (N, 3, size, size) to a token for each patch. `grid` is the patches a side that it was pretrained on."""

    placing: Tensor

    def __init__(self, size: int, grid: int, width: int, heads: int, ranks: list[int]) -> None:
        super().__init__()
        self.embeddings = nn.ModuleDict(
            {"patch_embedding": nn.Conv2d(3, width, PATCH, PATCH), "position_embedding": nn.Embedding(grid**2, width)}
        ).requires_grad_(False)
        self.encoder = nn.ModuleDict({"layers": nn.Sequential(*(Block(width, heads, rank) for rank in ranks))})
        # Resampling the position embedding to our patches is a fixed linear map.
        places = torch.eye(grid**2).view(1, -1, grid, grid)
        resampled = F.interpolate(places, size // PATCH, mode="bicubic", antialias=True)
        self.register_buffer("placing", resampled[0].flatten(1).T.contiguous(), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        positions = self.placing @ cast(Tensor, self.embeddings["position_embedding"].weight)
        patches = self.embeddings["patch_embedding"](images).flatten(2).transpose(1, 2)
        return self.encoder["layers"]((patches + positions).contiguous())
