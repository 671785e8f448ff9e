from pydantic import Field

from equiloop.basics.options import ForecastOptions


class ValidateOptions(ForecastOptions):
    """Hold conditions out, predict them from the rest, and compare with baselines."""

    subsamples: int = Field(20, ge=1, le=100_000)
    """For each fold, how many subsamples of the other conditions give the graphs."""
    folds: int | None = Field(None, ge=2, le=10_000)
    """How many groups are held out in turn; 10 if empty, but for the paper's model one each."""


OPTIONS = ValidateOptions
