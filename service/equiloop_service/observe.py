"""Structured logs and Prometheus metrics."""

import logging
import sys

import structlog
from prometheus_client import Counter, Gauge, Histogram

REQUESTS = Histogram(
    "equiloop_request_seconds", "Time to the start of an answer.", ["method", "route", "status"]
)
UNITS = Counter("equiloop_units", "Units that actors finished.")
UNIT_SECONDS = Counter("equiloop_unit_seconds", "Time that actors spent on those units.")
SETBACKS = Counter("equiloop_setbacks", "Calls that had to be made again.", ["cause"])
JOBS = Gauge("equiloop_jobs", "Stored jobs.", ["status"])
ACTORS = Gauge("equiloop_actors", "Actors that are wanted, have started, and are busy.", ["state"])
DISK_FREE = Gauge("equiloop_disk_free_bytes", "Free space in the data folder.")


def log_to_stderr() -> None:
    """One JSON object a line, or plain lines on a terminal. Libraries' warnings too."""
    fields: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    terminal = sys.stderr.isatty()
    line = structlog.dev.ConsoleRenderer() if terminal else structlog.processors.JSONRenderer()
    structlog.configure([*fields, line], logger_factory=structlog.WriteLoggerFactory(sys.stderr))
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(line, foreign_pre_chain=fields))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
