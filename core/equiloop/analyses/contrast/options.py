from typing import Self

from pydantic import Field, model_validator

from equiloop.basics.options import RestartOptions, StabilityOptions


class ContrastOptions(RestartOptions, StabilityOptions):
    """Learn the networks of several groups of cells together, and find the edges that differ."""

    by: str = Field(min_length=1)
    """The column that names each cell's group, such as its line, type or donor."""
    subsamples: int = Field(100, ge=1, le=100_000)
    """How many draws of which edges differ give the probabilities."""
    subsample_restarts: int = Field(4, ge=1, le=10_000)
    """Rounds of steps in which each group may add terms of its own."""

    @model_validator(mode="after")
    def _needs_the_full_model(self) -> Self:
        if self.model == "paper":
            raise ValueError(
                "The paper's model takes every well's error for a difference, so contrast needs "
                "the full one. Leave out --model, --prior and --noise"
            )
        return self


OPTIONS = ContrastOptions
