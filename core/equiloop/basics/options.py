"""Options that several analyses share.

Options models are the one source of defaults and help for the library, the command line, the REST
schema and the dashboard. They import nothing heavy, so that `--help` answers at once.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

InterventionType = Literal["activity", "abundance", "mechanism", "perfect"]
DesignType = Literal[InterventionType, "unknown"]
"""A design may also say that a reagent's targets are not known."""

MAX_MISSING = 0.2

Edge = tuple[str, str]
Graph = Annotated[list[Edge], Field(json_schema_extra={"format": "graph"})]
"""A list of (cause, effect). The command line and the dashboard fill it from a graph file."""


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class DataOptions(Options):
    transform: Literal["auto", "none", "log", "log1p", "arcsinh", "counts"] = "auto"
    """Applied to every value first; auto chooses from the values. The paper's model has none."""
    cofactor: float = Field(5.0, gt=0)
    """arcsinh divides by this: 5 is usual for mass cytometry, 150 for flow cytometry."""
    standardize: bool = True
    """Centre each variable and divide by its standard deviation within conditions."""
    where: list[str] = Field(default_factory=list, max_length=1000)
    """Keep only some cells, as COLUMN=VALUE: line=A, or type=B cell,T cell for either."""

    @field_validator("where", mode="before", check_fields=False)
    @classmethod
    def _as_equations(cls, given: Any) -> Any:
        """From a dict too, and from a list that was cut at the commas between values."""
        found: list[str] = []
        for item in given if isinstance(given, list | tuple) else [given]:
            if isinstance(item, dict):
                for name, own in item.items():
                    found += [f"{name}={v}" for v in (own if isinstance(own, list) else [own])]
            elif isinstance(item, str) and "=" in item:
                found.append(item)
            elif isinstance(item, str) and found:
                found[-1] += f",{item}"
            else:
                raise ValueError("write it as COLUMN=VALUE")
        return found


ModelName = Literal["full", "paper"]
Prior = Literal["linear", "nonlinear"]
Noise = Literal["gaussian", "sech"]


_IMPLIED: dict[str, Any] = {"paper": {"transform": "none"}}
"""The defaults that a model puts in place of the usual ones. Forms read them from the schema."""
_OF_THE_PAPER = (
    "prior",
    "priors",
    "noise",
    "noises",
    "slope_scale",
    "sigma_in",
    "sigma_out",
    "jitter",
)


class RandomOptions(DataOptions):
    seed: int = Field(0, ge=0, lt=2**53)
    """The same seed gives the same result, on any number of workers."""


class ResamplingOptions(RandomOptions):
    subsamples: int = Field(100, ge=0, le=100_000)
    """How many subsamples of the data give the edge probabilities; 0 skips them."""


class Hyperparameters(DataOptions):
    model: ModelName = Field("full", json_schema_extra={"implies": _IMPLIED})
    """full allows for wells, batches, hidden factors, noise and unknown targets; paper does not."""
    slope_scale: float = Field(10.0, ge=1e-3, le=1e6)
    """The paper's linear prior: the standard deviation of a slope (λ)."""
    sigma_in: float = Field(10.0, ge=1e-3, le=1e6)
    """Nonlinear prior: the distance over which a mechanism bends."""
    sigma_out: float = Field(10.0, ge=1e-3, le=1e6)
    """Nonlinear prior: the size of a mechanism's values."""
    jitter: float = Field(0.01, ge=1e-4, le=1e3)
    """Nonlinear prior: how far a condition's parameters may lie from the curve."""

    @classmethod
    def of_the_paper(cls, values: dict[str, Any]) -> list[str]:
        """The options among these that ask for what only the paper's model has."""
        fields = cls.model_fields
        given = (name for name in _OF_THE_PAPER if name in fields and name in values)
        return [name for name in given if values[name] != fields[name].default]

    @model_validator(mode="before")
    @classmethod
    def _settle_model(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        asked = cls.of_the_paper(values)
        model = values.get("model", "paper" if asked else "full")
        if asked and model == "full":
            raise ValueError(f"Only the paper's model has this {asked[0]}. Choose one of the two")
        return {"model": model, **_IMPLIED.get(str(model), {})} | values


class ModelOptions(Hyperparameters):
    prior: Prior = "linear"
    """Mechanisms are straight lines, or smooth curves (a Gaussian process)."""
    noise: Noise = "gaussian"
    """The noise's distribution; sech has heavier tails."""


class GraphOptions(ModelOptions, RandomOptions):
    acyclic: bool = False
    """Forbid feedback loops."""
    max_edges: int | None = Field(None, ge=0, le=1_000_000)
    """The most edges that a graph may have; no limit if empty."""
    require: Graph = Field(default_factory=list)
    """Edges that every graph must have."""
    forbid: Graph = Field(default_factory=list)
    """Edges that no graph may have."""


class RestartOptions(GraphOptions):
    restarts: int = Field(64, ge=1, le=1_000_000)
    """Searches on the full data."""


class StabilityOptions(GraphOptions, ResamplingOptions):
    subsample_restarts: int = Field(4, ge=1, le=10_000)
    """Searches on each subsample; under the full model, rounds of steps."""


class ForecastOptions(StabilityOptions):
    subsamples: int = Field(100, ge=1, le=100_000)
    """How many subsamples of the data give the graphs that the intervals range over."""
    level: float = Field(0.9, ge=0.5, le=0.99)
    """The probability that an interval should cover."""
