"""Users, tokens, datasets, jobs and their pieces. Released migrations are never changed."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: type[sa.types.TypeEngine], names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional(kind: type[sa.types.TypeEngine], names: str) -> list[sa.Column]:
    return [sa.Column(name, kind) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("name", sa.String, primary_key=True),
        *_required(sa.Boolean, "admin"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.String, primary_key=True),
        *_required(sa.String, "user digest label"),
        *_required(sa.Boolean, "read_only"),
        *_required(sa.DateTime, "created_at"),
        *_optional(sa.DateTime, "revoked_at"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "datasets",
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(sa.String, "id name owner data_hash"),
        *_required(sa.DateTime, "created_at"),
        *_required(sa.Integer, "cell_count variable_count condition_count"),
        *_required(sa.JSON, "contents"),
        sa.UniqueConstraint("id"),
        sa.Index("datasets_by_owner", "owner", "number"),
    )
    op.create_table(
        "jobs",
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(sa.String, "id name owner kind status"),
        *_optional(sa.String, "dataset_id code_version idempotency_key error"),
        *_required(sa.Integer, "units units_done"),
        *_required(sa.DateTime, "created_at"),
        *_optional(sa.DateTime, "started_at finished_at"),
        *_required(sa.JSON, "options"),
        sa.UniqueConstraint("id"),
        sa.Index("jobs_by_status", "status", "number"),
        sa.Index("jobs_by_owner", "owner", "number"),
        sa.Index("jobs_by_kind", "kind", "number"),
        sa.Index("jobs_by_dataset", "dataset_id", "number"),
        sa.Index("jobs_by_key", "owner", "idempotency_key", unique=True),
    )
    op.create_table(
        "pieces",
        sa.Column(
            "job_id", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("unit", sa.Integer, primary_key=True),
        *_required(sa.LargeBinary, "data"),
    )
