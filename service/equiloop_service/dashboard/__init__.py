"""The dashboard: static pages that talk to the REST API like any other client."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse

STATIC = Path(__file__).with_name("static")


def mount(app: FastAPI) -> None:
    """Serve the page at `/` and its files under `/dashboard`. Neither needs a token."""

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")
