"""Submitting, following and cancelling jobs, and fetching what they gave."""

import operator
from collections.abc import AsyncIterator
from functools import partial, reduce
from typing import Annotated, Any, Literal

from anyio import sleep, to_thread
from fastapi import APIRouter, Body, Depends, Query, Response
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse
from pydantic import Field, create_model

from equiloop.analyses import KINDS, options_model
from equiloop.running.arguments import WITHOUT_DATA
from equiloop_service import intake
from equiloop_service.apart import apart
from equiloop_service.errors import Missing
from equiloop_service.routes.context import (
    Cursor,
    IdempotencyKey,
    PageSize,
    Service,
    Who,
    require_owner,
)
from equiloop_service.schemas import (
    EdgeProbabilities,
    JobInfo,
    Page,
    ResultFile,
    Status,
    Submission,
    Text,
)

router = APIRouter(tags=["jobs"])
EVENT_SECONDS = 0.2
SANDBOX = {"Content-Security-Policy": "sandbox"}
"""Pages and pictures hold users' text, so a browser gives them no rights at this origin."""


def _submission_of(kind: str) -> type[Submission]:
    options = options_model(kind)
    required = any(field.is_required() for field in options.model_fields.values())
    fields: dict[str, Any] = {
        "kind": Literal[kind],
        "options": options if required else (options, Field(default_factory=options)),
    }
    if kind not in WITHOUT_DATA:
        fields["dataset_id"] = Text
    return create_model(f"{kind.title()}Submission", __base__=Submission, **fields)


AnySubmission: Any = reduce(operator.or_, map(_submission_of, KINDS))


@router.post("/jobs", status_code=202)
async def submit_job(
    submission: Annotated[AnySubmission, Body(discriminator="kind")],
    service: Service,
    caller: Who,
    idempotency_key: IdempotencyKey = None,
) -> JobInfo:
    """A job that cannot be done is refused here. One that is accepted is on disk."""
    store, limits, scheduler = service.store, service.settings, service.scheduler
    request = submission, caller.name, idempotency_key or None, limits.max_jobs_per_user

    def submit() -> JobInfo:
        job, planned = store.jobs.admit(*request), None
        if job is None:
            options, memory = submission.options.model_dump(mode="json"), scheduler.pool.most_memory
            plan = partial(intake.plan, most_units=limits.max_units, most_memory=memory)
            with store.datasets.reading(submission.dataset_id) as folder:
                planned = apart(plan, submission.kind, folder, options)
            job = store.jobs.add(*request, units=planned.units)
        if not job.status.final:  # on a retry too: the first try may have failed after storing it
            scheduler.add(job.model_copy(), planned)
        return job

    return scheduler.explain(await service.planning.run(caller.name, submit))


@router.get("/jobs")
def list_jobs(
    service: Service,
    status: Annotated[tuple[Status, ...], Query()] = (),
    kind: Text | None = None,
    owner: Text | None = None,
    dataset_id: Text | None = None,
    limit: PageSize = 50,
    cursor: Cursor = None,
) -> Page[JobInfo]:
    page = service.store.jobs.page(
        status=status, kind=kind, owner=owner, dataset_id=dataset_id, limit=limit, cursor=cursor
    )
    page.items = [service.scheduler.explain(job) for job in page.items]
    return page


@router.get("/jobs/{id}")
async def get_job(id: Text, service: Service) -> JobInfo:
    return service.scheduler.explain(await to_thread.run_sync(service.store.jobs.get, id))


TheJob = Annotated[JobInfo, Depends(get_job)]


@router.get("/jobs/{id}/events", response_class=EventSourceResponse)
async def follow_job(job: TheJob, service: Service) -> AsyncIterator[JobInfo]:
    """The job at each change, until it ends or is deleted."""
    yield job
    while not job.status.final:
        await sleep(EVENT_SECONDS)
        try:
            latest = await get_job(job.id, service)
        except Missing:
            return
        if latest != job:
            yield (job := latest)


@router.post("/jobs/{id}/cancel")
def cancel_job(job: TheJob, service: Service, caller: Who) -> JobInfo:
    """A job that has ended stays as it is."""
    require_owner(caller, job.owner)
    service.store.jobs.end(job.id, Status.CANCELLED)
    service.scheduler.drop(job)
    return service.store.jobs.get(job.id)


@router.delete("/jobs/{id}", status_code=204)
def delete_job(job: TheJob, service: Service, caller: Who) -> None:
    """Stops the job if need be, and deletes its result."""
    require_owner(caller, job.owner)
    service.store.jobs.delete(job)
    service.scheduler.drop(job)


@router.get("/jobs/{id}/edge-probabilities", response_model=EdgeProbabilities)
async def get_edge_probabilities(id: Text, service: Service) -> Response:
    """While the job runs, from the subsamples so far."""
    body, etag = await service.matrices.json(id)
    return Response(body, media_type="application/json", headers={"ETag": etag})


@router.get("/jobs/{id}/result", response_model=dict[str, Any])
def get_result(job: TheJob, service: Service) -> Response:
    """The file `result.json`."""
    with service.store.jobs.reading(job) as folder:
        return Response((folder / "result.json").read_bytes(), media_type="application/json")


@router.get("/jobs/{id}/files")
def list_files(job: TheJob, service: Service) -> list[ResultFile]:
    with service.store.jobs.reading(job) as folder:
        return [ResultFile(name=f.name, size=f.stat().st_size) for f in sorted(folder.iterdir())]


@router.get(
    "/jobs/{id}/files/{name}",
    response_class=FileResponse,
    responses={200: {"content": {"*/*": {}}}},
)
def get_file(job: TheJob, name: Text, service: Service) -> Response:
    with service.store.jobs.reading(job) as folder:
        for file in folder.iterdir():
            if file.name == name:
                return FileResponse(file, filename=name, headers=SANDBOX, stat_result=file.stat())
    raise Missing(f"The job has no file {name!r}.")
