"""What every request passes through before a route sees it, and every error on its way out."""

import hashlib
import time
from http import HTTPStatus
from typing import Any

import structlog
from anyio import to_thread
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import compile_path, get_route_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from equiloop.analyses import KINDS
from equiloop.basics.errors import InputError
from equiloop.basics.spelling import with_fields
from equiloop.running.arguments import in_words
from equiloop_service import observe
from equiloop_service.errors import (
    Conflict,
    Crashed,
    DiskFull,
    Lost,
    Missing,
    Outage,
    TooManyJobs,
    outage,
)
from equiloop_service.schemas import Problem
from equiloop_service.store import Store

PROBLEM = "application/problem+json"
PRIVATE = ("/v1", "/metrics")
UPLOADS = ("/v1/datasets", "/v1/datasets/inspect")
MAX_BODY_BYTES = 16 * 2**20
"""For every request but an upload of data."""
STATUSES: dict[type, int] = {
    Missing: 404,
    Conflict: 409,
    Lost: 410,
    InputError: 422,
    TooManyJobs: 429,
    Crashed: 500,
    Outage: 503,
    DiskFull: 507,
}

log = structlog.get_logger()


async def problem(request: Request, error: Exception) -> Response:
    """Any error as RFC 9457 has it."""
    headers: dict[str, str] = {}
    match outage(error) or error:
        case InputError() | Crashed() as refusal:
            status = next(STATUSES[kind] for kind in type(refusal).__mro__ if kind in STATUSES)
            detail = with_fields(str(refusal))
        case RequestValidationError() as invalid:
            faults = [fault | {"loc": _field_of(fault)} for fault in invalid.errors()]
            status, detail = 422, with_fields(in_words(faults, "`{}`".format))
        case HTTPException() as refused:
            status, detail, headers = (
                refused.status_code,
                refused.detail,
                {**(refused.headers or {})},
            )
        case _:
            log.error("request failed", path=request.url.path, exc_info=error)
            status, detail = 500, "Equiloop has a fault here. The server's log has the cause."
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status == 405 and (methods := _methods(request)):
        headers["Allow"] = methods
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(body.model_dump_json(), status, headers, PROBLEM)


def _field_of(fault: dict[str, Any]) -> tuple[Any, ...]:
    """Without the part of the request, and without the kind of job that chose its model."""
    place = fault["loc"]
    inside = place[2:] if place[2:] and place[1] in KINDS else place[1:]
    is_within = inside[1:] or fault["type"] == "value_error"  # which names its own fields
    return inside[1:] if inside[:1] == ("options",) and is_within else inside


def _methods(request: Request) -> str | None:
    """All that the path takes. Starlette names only those of its first route."""
    paths, path = request.app.openapi()["paths"], get_route_path(request.scope)
    matching = (template for template in paths if compile_path(template)[0].match(path))
    return next((", ".join(paths[template]).upper() for template in matching), None)


class Gate:
    """Checks the token and the stated size before any of the body is read, and logs the request."""

    def __init__(self, app: ASGIApp, store: Store, max_upload_bytes: int) -> None:
        self._app = app
        self._store = store
        self._max_upload_bytes = max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, start, answered = Request(scope), time.monotonic(), False
        path = get_route_path(scope)
        limit = self._max_upload_bytes if path in UPLOADS else MAX_BODY_BYTES

        async def observed(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                MutableHeaders(scope=message).setdefault("X-Content-Type-Options", "nosniff")
                _record(request, message["status"], time.monotonic() - start)
            await send(message)

        try:
            if path.startswith(PRIVATE):
                await self._identify(request)
            size = int(request.headers.get("content-length", 0))
            if size > limit:
                raise HTTPException(
                    413, f"The request has {size:,} bytes, and the limit is {limit:,}."
                )
            if size and path in UPLOADS:
                self._store.folders.require_room(size)
            await RequestBodyLimitMiddleware(self._app, limit)(scope, receive, observed)
        except Exception as error:
            if answered:
                raise
            await (await problem(request, error))(scope, receive, observed)

    async def _identify(self, request: Request) -> None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise HTTPException(401, "Send a token, as the header 'Authorization: Bearer TOKEN'.")
        caller = await to_thread.run_sync(self._store.people.caller, secret.strip())
        if caller is None:
            raise HTTPException(401, "This token is unknown or has been revoked.")
        request.state.caller = caller
        if caller.read_only and request.method not in ("GET", "HEAD"):
            raise HTTPException(403, "This token is read-only.")


def _record(request: Request, status: int, seconds: float) -> None:
    route = getattr(request.scope.get("route"), "name", "")
    method = request.method if request.method in ("GET", "POST", "DELETE") else "other"
    observe.REQUESTS.labels(method, route, status).observe(seconds)
    if method != "GET" or status >= 400:  # polls would drown all else
        user = getattr(getattr(request.state, "caller", None), "name", None)
        path, seconds = request.scope["path"], round(seconds, 3)
        log.info("request", method=method, path=path, status=status, user=user, seconds=seconds)


def etag(body: bytes) -> str:
    return f'"{hashlib.sha256(body).hexdigest()[:32]}"'


class ETags:
    """Gives JSON answers an ETag, and answers 304 to whoever has the same JSON or file already."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "GET":
            return await self._app(scope, receive, send)
        known = Headers(scope=scope).get("if-none-match", "")
        held: Message | None = None
        unchanged = False

        async def tagged(message: Message) -> None:
            nonlocal held, unchanged
            if message["type"] == "http.response.start" and message["status"] == 200:
                headers = Headers(raw=message["headers"])
                if "etag" in headers or headers.get("content-type") == "application/json":
                    held = message
                    return
            if held:
                start, held = held, None
                headers = MutableHeaders(scope=start)
                if "etag" not in headers:
                    headers["ETag"] = etag(message["body"])
                headers.setdefault("Cache-Control", "private, no-cache")
                if unchanged := headers["etag"] in known:
                    kept = {name: headers[name] for name in ("etag", "cache-control")}
                    await Response(status_code=304, headers=kept)(scope, receive, send)
                else:
                    await send(start)
            if not unchanged:
                await send(message)

        await self._app(scope, receive, tagged)
