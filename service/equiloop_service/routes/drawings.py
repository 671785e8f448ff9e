"""A result's pictures, exports and report, drawn afresh with the network as someone sees it."""

import mimetypes
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response

from equiloop.basics.errors import InputError
from equiloop.result import Result
from equiloop.running.arguments import parse
from equiloop.views.view import View, from_query
from equiloop_service.apart import apart
from equiloop_service.errors import Lost, Missing
from equiloop_service.routes.context import Service, Who
from equiloop_service.routes.jobs import SANDBOX, TheJob
from equiloop_service.schemas import JobInfo, Text
from equiloop_service.store import Store

router = APIRouter(tags=["jobs"])


class AskedView(View):
    moved: str = "{}"  # type: ignore[assignment]
    """Other places for some nodes, as a JSON object of [x, y] in points by name."""


@router.get(
    "/jobs/{id}/drawings/{name}", response_class=Response, responses={200: {"content": {"*/*": {}}}}
)
async def draw_file(
    job: TheJob, name: Text, asked: Annotated[AskedView, Query()], service: Service, caller: Who
) -> Response:
    """As `equiloop draw` writes it, except that the report names the job and its dataset."""

    def draw() -> bytes:
        view, about = parse(View, from_query(dict(asked))), _about(job, service.store)
        with service.store.jobs.reading(job) as folder:
            return apart(_drawn, folder, name, view, about)

    content = await service.drawing.run(caller.name, draw)
    return Response(content, headers=SANDBOX, media_type=mimetypes.guess_type(name)[0])


def _about(job: JobInfo, store: Store) -> dict[str, str]:
    about = {"Job": _called(job.name, job.id)}
    if job.dataset_id:
        about["Dataset"] = f"{job.dataset_id}, since deleted"
        with suppress(Missing):
            about["Dataset"] = _called(store.datasets.get(job.dataset_id).name, job.dataset_id)
    return about | {"Submitted": f"by {job.owner} on {job.created_at:%Y-%m-%d}"}


def _called(name: str, id: str) -> str:
    return f"{name} ({id})" if name.strip() else id


def _drawn(folder: Path, name: str, view: View, about: dict[str, str]) -> bytes:
    try:
        result = Result.load(folder)
    except InputError as error:
        raise Lost from error
    if not (make := result.drawings(view, about).get(name)):
        raise Missing(f"The job has no drawing {name!r}.")
    return make()
