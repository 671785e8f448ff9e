"""What the REST API takes and gives. Clients import this, so it needs only pydantic."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from equiloop.basics.options import DesignType

T = TypeVar("T")
Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
UserName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$")]


class Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Submitted(Schema):
    """A request's body. A misspelt field is refused."""

    model_config = ConfigDict(extra="forbid")


class Problem(Schema):
    """Every error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause and what to do, fit to show to the user."""


class Page(Schema, Generic[T]):
    items: list[T]
    """Newest first."""
    next: int | None
    """Pass this as `cursor` for the following page; null on the last."""


class DesignRow(Schema):
    """One intervention. A control has neither target nor type, and `unknown` has no target."""

    condition: str
    target: str | None = None
    type: DesignType | None = None
    reagent: str | None = None
    dose: float | None = None
    """In the smallest unit that the design used for the reagent."""
    batch: str | None = None
    """Where all of the condition's cells are in one."""


class Origin(Schema):
    """Where a dataset's cells came from."""

    files: list[str] = []
    reading_options: dict[str, Any] = {}
    """Those that differ from their defaults."""
    copy_of: str | None = None
    """The dataset whose design was mended."""


class Inspection(Schema):
    """What some files hold, so that their design can be filled in."""

    variables: list[str]
    design: list[DesignRow]


class ConditionSize(Schema):
    name: str
    cells: int


class Finding(Schema):
    """Something that the data check noticed."""

    kind: str
    message: str
    variables: list[str]
    conditions: list[str]


class DatasetSummary(Schema):
    id: str
    name: str
    owner: str
    created_at: datetime
    cell_count: int
    variable_count: int
    condition_count: int
    data_hash: str


class Dataset(DatasetSummary):
    variables: list[str]
    conditions: list[ConditionSize]
    design: list[DesignRow]
    notes: list[str]
    """What reading the files left out or changed."""
    data_check: list[Finding]
    origin: Origin = Origin()
    """Empty for what version 0.1 stored, like the next two."""
    reagents: list[str] = []
    groups: dict[str, list[str]] = {}
    """The columns that `where` and `by` may name, each with up to 100 of its values."""


class ConditionCells(Schema):
    name: str
    cells: int
    """How many cells the condition has in all."""
    x: list[float]
    y: list[float]


class Cells(Schema):
    """A fixed sample of the cells of two variables, transformed but not standardized."""

    x: str
    y: str
    conditions: list[ConditionCells]


class Kind(Schema):
    name: str
    description: str
    needs_dataset: bool
    options_schema: dict[str, Any]
    """The JSON Schema of the job's `options`, with defaults and help."""


class Submission(Submitted):
    kind: str
    dataset_id: Text | None = None
    """May be absent for a kind that needs no data."""
    name: Text = ""
    """A label for lists."""
    options: Any = Field(default_factory=dict)


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def final(self) -> bool:
        return self not in (Status.QUEUED, Status.RUNNING)


class JobInfo(Schema):
    id: str
    name: str
    kind: str
    owner: str
    dataset_id: str | None
    options: dict[str, Any]
    """With every default filled in."""
    status: Status
    progress: float
    """From 0 to 1; 1 only once the result can be fetched."""
    units: int
    units_done: int
    seconds_left: float | None = None
    """An estimate of the time to the stored result, drawing included. Null while paused."""
    waiting: str | None = None
    """Why nothing of the job is running just now."""
    error: str | None
    """Why it failed."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class EdgeProbabilities(Schema):
    """Row causes column. Null where unidentified, and everywhere before the first subsample."""

    variables: list[str]
    probabilities: list[list[float | None]]
    standard_errors: list[list[float | None]]
    subsamples: int
    """How many subsamples are behind the matrix."""
    final: bool


class ResultFile(Schema):
    name: str
    size: int
    """In bytes."""


class NewUser(Submitted):
    name: UserName
    admin: bool = Field(False, strict=True)


class User(Schema):
    name: str
    admin: bool


class Caller(User):
    """Whom a token stands for."""

    token_id: str
    read_only: bool


class NewToken(Submitted):
    user: UserName
    label: Text = ""
    read_only: bool = Field(False, strict=True)


class Token(Schema):
    id: str
    user: str
    label: str
    read_only: bool
    created_at: datetime
    revoked_at: datetime | None


class IssuedToken(Token):
    token: str
    """The secret. It is shown this once."""


class Limits(Schema):
    max_upload_bytes: int = Field(16 * 2**30, gt=0)
    """The size of one upload, as sent and after decompression."""
    max_variables: int = Field(2_000, gt=0)
    max_conditions: int = Field(20_000, gt=0)
    max_units: int = Field(100_000, gt=0)
    """The units of one job."""
    max_jobs_per_user: int = Field(1_000, gt=0)
    """The unfinished jobs of one user."""


class ServiceInfo(Schema):
    version: str
    actors: int
    """How many units can run at once."""
    busy_actors: int
    queued_jobs: int
    running_jobs: int
    limits: Limits
