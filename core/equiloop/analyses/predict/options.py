from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from equiloop.basics.options import ForecastOptions, Options


class Planned(Options):
    """An intervention with its strength."""

    target: str
    """The variable."""
    type: Literal["perfect", "abundance", "activity"]
    """What is done to it."""
    strength: float
    """The target's new level, as measured; for activity, the fraction of its effect left."""


class Given(Options):
    """A reagent of the design, with its dose."""

    name: str
    """As in the design."""
    dose: float | None = Field(None, gt=0)
    """In the design's unit. It may be empty if the study has one dose or none."""

    @field_validator("dose", mode="before")
    @classmethod
    def _empty(cls, value: Any) -> Any:
        return None if value == "" else value


class PredictOptions(ForecastOptions):
    """Predict the shift of every variable under reagents or interventions, all given at once."""

    reagents: list[Given] = Field(default_factory=list, max_length=1000)
    """The study's reagents to give, at any dose and in any combination."""
    interventions: list[Planned] = Field(default_factory=list, max_length=1000)
    """What is done to targets, with no reagent of the study."""
    inactive_level: float | None = None
    """The measured level at which an activity target has no effect; its 1st percentile if empty."""

    @model_validator(mode="after")
    def _something_is_done(self) -> Self:
        if not self.reagents and not self.interventions:
            raise ValueError("Give reagents (--reagent), interventions (--intervene) or both")
        return self


OPTIONS = PredictOptions
