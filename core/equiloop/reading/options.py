"""How to read the data, and how much of it. Imports nothing heavy."""

from typing import Any, Literal

from pydantic import Field, field_validator

from equiloop.basics.options import MAX_MISSING, InterventionType, Options

STUDY_SUFFIX = ".equiloop"
"""`read_study` takes a file with this ending as one that `save_study` wrote."""


class ReadOptions(Options):
    condition_column: str = "condition"
    """The column (of obs, in AnnData) that names each cell's condition."""
    rows_are_conditions: bool = False
    """Each row is a condition of its own, named by its file and its number: 'knockouts 3'."""
    transpose: bool = False
    """Tables have one row a variable, named in the first column, and one column a cell."""
    variable_column: str | None = None
    """In a long table, with one row a value: the column that names the variable."""
    value_column: str | None = None
    """In a long table: the column that holds the values."""
    variables: list[str] = Field(default_factory=list)
    """The columns, markers or genes to use; if empty, all that hold measurements."""
    genes: int | None = Field(None, ge=1)
    """Of counts, how many genes to take, targets and those that respond first; 500 if empty."""
    exclude: list[str] = Field(default_factory=list)
    """Columns to leave out."""
    batch_column: list[str] = Field(default_factory=list)
    """Columns that name batches, beside replicate, batch, donor, plate and lane."""
    group_column: list[str] = Field(default_factory=list)
    """Columns of text that name kinds of cell, where they would be taken for conditions."""
    covariates: list[str] = Field(default_factory=list)
    """Columns of numbers to allow for, which are not variables; total_counts is one unasked."""
    rename: dict[str, str] = Field(default_factory=dict)
    """New names for columns, each as old=new."""
    intervention_type: InterventionType | None = None
    """The type, where conditions are named after their targets; activity for guides in counts."""
    control: list[str] = Field(default_factory=list)
    """Where conditions are named after their targets: further names of controls."""
    max_missing: float = Field(MAX_MISSING, ge=0, le=1)
    """The largest share of cells that may be left out for missing values, where a method must."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark, for tables whose numbers leave it open."""
    compensate: bool = True
    """FCS: apply the file's spillover matrix."""
    data_set: int | None = Field(None, ge=1)
    """FCS: which of a file's data sets to read, from 1."""
    time: float | None = None
    """MIDAS: the time whose values are read; the latest if empty."""
    layer: str | None = None
    """AnnData: a layer, or raw, to read instead of X."""
    gene_column: str | None = None
    """AnnData: the column of var that names the genes, instead of its index."""

    def changes(self) -> list[str]:
        """The options that would change a study, which a finished one therefore cannot take."""
        usual = ReadOptions(group_column=self.group_column)
        return [name for name, value in self if value != getattr(usual, name)]

    @field_validator("rename", mode="before")
    @classmethod
    def _from_pairs(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return value
        if not all(isinstance(pair, str) and "=" in pair for pair in value):
            raise ValueError("write each renaming as old=new")
        return dict(pair.rsplit("=", 1) for pair in value)


class Limits(Options):
    decompressed_bytes: int = Field(16 * 2**30, ge=1)
    """The most that the files may hold once unpacked, and the cells at 8 bytes a value."""
    variables: int = Field(2_000, ge=1)
    """The most variables in a study."""
    conditions: int = Field(10_000, ge=1)
    """The most conditions in a study, and the most files."""


DEFAULT_OPTIONS = ReadOptions()
DEFAULT_LIMITS = Limits()
