"""What routes are given: the service's parts, the caller, and the parameters that they share."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Query, Request

from equiloop_service.apart import Lane
from equiloop_service.matrices import Matrices
from equiloop_service.scheduler import Scheduler
from equiloop_service.schemas import Caller, Text
from equiloop_service.settings import Settings
from equiloop_service.store import Store


@dataclass(frozen=True)
class Parts:
    settings: Settings
    store: Store
    scheduler: Scheduler
    matrices: Matrices
    reading: Lane = field(default_factory=lambda: Lane(4))
    planning: Lane = field(default_factory=lambda: Lane(4))
    drawing: Lane = field(default_factory=lambda: Lane(2))
    viewing: Lane = field(default_factory=lambda: Lane(4))


async def _parts(request: Request) -> Parts:
    return request.app.state.parts


async def _caller(request: Request) -> Caller:
    return request.state.caller


Service = Annotated[Parts, Depends(_parts)]
Who = Annotated[Caller, Depends(_caller)]
IdempotencyKey = Annotated[Text | None, Header(description="Makes a retry safe.")]
PageSize = Annotated[int, Query(ge=1, le=500, description="The most items to give.")]
Cursor = Annotated[int | None, Query(ge=0, lt=2**31, description="The last page's `next`.")]


async def require_admin(caller: Who) -> None:
    if not caller.admin or caller.read_only:
        raise HTTPException(403, "Only an admin may manage users and tokens.")


def require_owner(caller: Caller, owner: str) -> None:
    if caller.name != owner and not caller.admin:
        raise HTTPException(403, f"This belongs to {owner}. Only they or an admin may do that.")
