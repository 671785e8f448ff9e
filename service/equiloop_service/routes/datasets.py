"""Uploading studies, and looking at them."""

import json
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, File, Form, Query, UploadFile
from pydantic import Field, field_validator

from equiloop.basics.errors import InputError
from equiloop.basics.options import Edge
from equiloop.reading import read_graph
from equiloop.reading.options import Limits, ReadOptions
from equiloop_service import intake
from equiloop_service.apart import apart
from equiloop_service.dropped import in_folders
from equiloop_service.routes.context import (
    Cursor,
    IdempotencyKey,
    PageSize,
    Service,
    Who,
    require_owner,
)
from equiloop_service.schemas import Cells, Dataset, DatasetSummary, Inspection, Page, Text
from equiloop_service.settings import Settings

router = APIRouter(tags=["datasets"])
MULTIPART = "multipart/form-data"


class DataFiles(ReadOptions):
    files: list[UploadFile] = Field(min_length=1)
    """The cells. A file's name gives its format and its condition."""
    folders: list[str] = Field(default_factory=list)
    """Files named FOLDER/NAME, for one of these, are read as the command line reads a folder."""
    rename: str = "{}"  # type: ignore[assignment]
    """New names for columns, as a JSON object."""

    @field_validator("rename")
    @classmethod
    def _is_json(cls, text: str) -> str:
        ReadOptions(rename=json.loads(text))
        return text

    def keep(self, folder: Path) -> intake.Files:
        return in_folders(keep_files(self.files, folder), self.folders, folder / "sample")

    def read_options(self) -> ReadOptions:
        fields = {name: getattr(self, name) for name in ReadOptions.model_fields}
        return ReadOptions(**fields | {"rename": json.loads(self.rename)})


class Upload(DataFiles):
    design: UploadFile | None = None
    """The table of condition, target and type, and perhaps reagent, dose and batch."""
    name: Text = ""
    """A label for lists; by default, the first file's name."""


@router.post("/datasets", status_code=201)
async def upload_dataset(
    upload: Annotated[Upload, Form(media_type=MULTIPART)],
    service: Service,
    caller: Who,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """Read the files, check the data and store them."""

    def store() -> Dataset:
        with service.store.folders.scratch() as scratch:
            data = upload.keep(scratch / "data")
            design = keep_files([upload.design], scratch / "design") if upload.design else None
            options, limits, folder = (
                upload.read_options(),
                limits_of(service.settings),
                scratch / "study",
            )
            description = apart(intake.ingest, data, design, options, limits, folder)
            name = upload.name or "".join(filter(str.isprintable, next(iter(data))))[:200]
            key = idempotency_key or None
            return service.store.datasets.add(name, caller.name, description, folder, key)

    return await service.reading.run(caller.name, store)


@router.post("/datasets/inspect")
async def inspect_files(
    upload: Annotated[DataFiles, Form(media_type=MULTIPART)], service: Service, caller: Who
) -> Inspection:
    """The files' variables, and a design to fill in. Nothing is stored."""

    def inspect() -> Inspection:
        with service.store.folders.scratch() as scratch:
            data = upload.keep(scratch / "data")
            return apart(intake.inspect, data, upload.read_options(), limits_of(service.settings))

    return await service.reading.run(caller.name, inspect)


@router.post("/graphs")
async def read_graph_file(
    file: Annotated[UploadFile, File()], service: Service, caller: Who
) -> list[Edge]:
    """A graph file as the list of [cause, effect] that options take. Nothing is stored."""

    def read() -> list[Edge]:
        with service.store.folders.scratch() as scratch:
            return apart(
                read_graph, keep_files([file], scratch / "graph"), limits_of(service.settings)
            )

    return await service.viewing.run(caller.name, read)


@router.get("/datasets")
def list_datasets(
    service: Service, owner: Text | None = None, limit: PageSize = 50, cursor: Cursor = None
) -> Page[DatasetSummary]:
    return service.store.datasets.page(owner=owner, limit=limit, cursor=cursor)


@router.get("/datasets/{id}")
def get_dataset(id: Text, service: Service) -> Dataset:
    return service.store.datasets.get(id)


@router.get("/datasets/{id}/cells")
async def sample_cells(
    id: Text, scatter: Annotated[intake.Scatter, Query()], service: Service, caller: Who
) -> Cells:
    """The same cells every time, shared evenly between the conditions."""

    def sample() -> Cells:
        datasets = service.store.datasets
        sizes = {condition.name: condition.cells for condition in datasets.get(id).conditions}
        with datasets.reading(id) as folder:
            return apart(intake.cells, folder, sizes, scatter)

    return await service.viewing.run(caller.name, sample)


@router.delete("/datasets/{id}", status_code=204)
def delete_dataset(id: Text, service: Service, caller: Who) -> None:
    """Its finished jobs keep their results."""
    require_owner(caller, service.store.datasets.get(id).owner)
    service.store.datasets.delete(id)


def keep_files(uploads: Sequence[UploadFile], folder: Path) -> intake.Files:
    """Copy uploads into a new folder, where they are named by number."""
    names = [upload.filename or "data" for upload in uploads]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} files are named {name!r}. Give each a name of its own.")
    folder.mkdir()
    files = {name: folder / str(number) for number, name in enumerate(names)}
    for upload, path in zip(uploads, files.values(), strict=True):
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file, file, 2**20)
    return files


def limits_of(settings: Settings) -> Limits:
    return Limits(
        decompressed_bytes=settings.max_upload_bytes,
        variables=settings.max_variables,
        conditions=settings.max_conditions,
    )
