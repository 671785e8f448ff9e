"""The dashboard: static pages that talk to the REST API like any other client."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException
from fastapi.responses import FileResponse, JSONResponse

from equiloop.reading.files import FORMATS
from equiloop.reading.options import ReadOptions
from equiloop.reading.outs import SUBFOLDER

_STATIC = Path(__file__).with_name("static")
_PLOTLY = "plotly/package_data/plotly.min.js"
# Stated here because some systems' tables call JavaScript text/plain, which browsers refuse.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # Plotly writes style elements. No script runs that is not one of our files.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def mount(app: FastAPI) -> None:
    """Serve the page at `/` and its files under `/dashboard`. Neither needs a token."""
    files = {
        path.relative_to(_STATIC).as_posix(): path
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }
    files["libraries/plotly.js"] = Path(str(distribution("plotly").locate_file(_PLOTLY)))
    router = APIRouter(include_in_schema=False)

    @router.get("/dashboard/reading-options.json")
    async def reading_options() -> JSONResponse:
        return JSONResponse(ReadOptions.model_json_schema())

    @router.get("/dashboard/read-in-folders.json")
    async def read_in_folders() -> JSONResponse:
        """So that the rest of a dropped folder, which may be huge, need not travel."""
        subfolders = f"^(.*=.*|{SUBFOLDER.pattern})$"
        return JSONResponse({"endings": [*FORMATS, ".h5", ".mtx"], "subfolders": subfolders})

    @router.get("/dashboard/{name:path}")
    async def file(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(404, "The dashboard has no such file.")
        # Our modules must change together at an upgrade; the library is large.
        caching = "max-age=86400" if name.startswith("libraries/") else "no-cache"
        headers = _HEADERS | {"Cache-Control": caching}
        return FileResponse(files[name], 200, headers, _MEDIA_TYPES[files[name].suffix])

    @router.get("/")
    async def page() -> FileResponse:
        return await file("index.html")

    app.include_router(router)
