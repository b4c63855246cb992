"""A residual MLP for vectors."""

from torch import Tensor, nn

from driftlab.networks.embedding import Conditioning, zeroed
from driftlab.process.conditions import Condition, parts_of
from driftlab.runtime.errors import require

EMBEDDING_WIDTH = 32


class MLP(nn.Module):
    def __init__(
        self,
        shape: tuple[int, ...],
        num_classes: int = 0,
        width: int = 128,
        depth: int = 4,
        time_scale: float = 100.0,
        max_columns: int | None = None,
        vector_size: int = 0,
        spans: bool = False,
    ) -> None:
        super().__init__()
        require(len(shape) == 1, f"The MLP takes vectors, not items of shape {tuple(shape)}.")
        require(
            shape[0] <= (max_columns or shape[0]),
            f"The data has {shape[0]:,} columns, and model.max_columns is {max_columns}: the MLP "
            "grows as their square. If each row is a signal, pass data.layout=nl.",
        )
        width = max(width, 2 * shape[0])  # narrower than x, it could not pass the noise through
        self.conditioning = Conditioning(
            64, EMBEDDING_WIDTH, num_classes, time_scale, vector_size, spans
        )
        self.stem = nn.Linear(shape[0], width)
        self.condition_stem = nn.Linear(vector_size, width, bias=False) if vector_size else None
        self.modulations = nn.ModuleList(
            nn.Linear(EMBEDDING_WIDTH, 2 * width) for _ in range(depth)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.SiLU(), nn.Linear(width, width)) for _ in range(depth)
        )
        self.head = zeroed(nn.Linear(width, shape[0]))

    def forward(self, x: Tensor, time: Tensor, condition: Condition | None = None) -> Tensor:
        given = parts_of(condition)
        embedding, h = self.conditioning(time, given), self.stem(x)
        if self.condition_stem is not None and given.vector is not None:
            h = h + self.condition_stem(given.vector)
        for modulation, block in zip(self.modulations, self.blocks, strict=True):
            scale, shift = modulation(embedding).chunk(2, dim=1)
            h = h + block(shift.addcmul(h, 1 + scale))
        return self.head(h)
