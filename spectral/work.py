"""What was done to get a result."""

from dataclasses import dataclass

PRECISIONS = ("float", "double-double", "ball")


@dataclass(frozen=True)
class Work:
    """What was done to get a result, added up over all passes through the run.

    Attributes:
        passes: How many batches of modes were taken through the run.
        nodes: How many modes, or nodes that stand for many, those held.
        blocks: The blocks of many steps that were accepted.
        rejected: The blocks that were tried, and failed.
        steps: The single steps, and whole stages, that were taken outside of blocks.
        precision: The highest that any mode needed: "float", "double-double" or "ball".
    """

    passes: int = 0
    nodes: int = 0
    blocks: int = 0
    rejected: int = 0
    steps: int = 0
    precision: str = PRECISIONS[0]

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.passes + other.passes,
            self.nodes + other.nodes,
            self.blocks + other.blocks,
            self.rejected + other.rejected,
            self.steps + other.steps,
            max(self.precision, other.precision, key=PRECISIONS.index),
        )
