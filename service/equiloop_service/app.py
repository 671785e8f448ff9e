"""The web application: routes, errors and the OpenAPI schema."""

from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from equiloop import __version__
from equiloop.basics.errors import InputError
from equiloop_service import dashboard
from equiloop_service.gate import PRIVATE, PROBLEM, ETags, Gate, problem
from equiloop_service.matrices import Matrices
from equiloop_service.routes import datasets, designs, drawings, jobs, people, status
from equiloop_service.routes.context import Parts
from equiloop_service.scheduler import Scheduler
from equiloop_service.schemas import Problem
from equiloop_service.settings import Settings
from equiloop_service.store import Store


def create_app(settings: Settings, store: Store, scheduler: Scheduler) -> FastAPI:
    app = FastAPIOffline(
        title="Equiloop",
        version=__version__,
        summary="Causal networks with feedback loops. In every matrix, row causes column.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_files": settings.max_conditions + 1, "max_fields": 100_000},
    )
    app.state.parts = Parts(settings, store, scheduler, Matrices(store))
    v1 = APIRouter(prefix="/v1")
    for resource in (datasets, designs, drawings, jobs, people, status):
        v1.include_router(resource.router)
    for router in (v1, status.monitoring, status.probes):
        app.include_router(router)
    dashboard.mount(app)
    for error in (InputError, RequestValidationError, HTTPException):
        app.add_exception_handler(error, problem)
    app.add_middleware(ETags)
    app.add_middleware(Gate, store=store, max_upload_bytes=settings.max_upload_bytes)
    _complete(app.openapi())
    return app


def _complete(schema: dict[str, Any]) -> None:
    """Add what happens outside the routes: tokens, errors and ETags."""
    components = schema["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = Problem.model_json_schema()
    for replaced in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][replaced]
    error = {"content": {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            responses = operation["responses"]
            responses.pop("422", None)
            responses["5XX"] = {
                "description": "The disk is full, or the service has a fault"
            } | error
            if method == "get":
                responses["304"] = {"description": "Unchanged since the ETag in If-None-Match"}
            if path.startswith(PRIVATE):
                operation["security"] = [{"token": []}]
                responses["4XX"] = {"description": "Refused; `detail` says why"} | error
