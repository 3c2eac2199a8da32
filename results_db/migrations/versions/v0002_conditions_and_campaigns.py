"""The conditions of a measurement; kernels seen, workloads tuned, and ranges of sizes."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "sightings",
        Column("key", Text, ForeignKey("problems.key"), primary_key=True),
        Column("cann", Text, primary_key=True),
        Column("kernel", Text, nullable=False),
        Column("source", Text, nullable=False),
        Column("seen_at", Text, nullable=False),
        Column("precedence", Text, nullable=False),
    )
    op.create_table(
        "workloads",
        Column("name", Text, primary_key=True),
        Column("soc", Text, primary_key=True),
        Column("cores", Integer, primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("lines", JSON, nullable=False),
        Column("coverage", JSON(none_as_null=True)),
        Column("precedence", Text, nullable=False),
    )
    op.create_table(
        "ranges",
        Column("key", Text, primary_key=True),
        Column("fingerprint", Text, primary_key=True),
        Column("op", Text, nullable=False),
        Column("platform", JSON, nullable=False),
        Column("fields", JSON, nullable=False),
        Column("name", Text, nullable=False),
        Column("guessed", JSON, nullable=False),
        Column("axis", Text, nullable=False),
        Column("first", BigInteger, nullable=False),
        Column("last", BigInteger, nullable=False),
        Column("model", Text, nullable=False),
        Column("options", JSON, nullable=False),
        Column("trials", BigInteger, nullable=False),
        Column("pieces", JSON, nullable=False),
        Column("precedence", Text, nullable=False),
    )
    # Last, because a writer locks `problems` before `measurements`, and so must we.
    op.add_column("measurements", Column("cann", Text))
    op.add_column("measurements", Column("cache", Text))
    op.add_column("measurements", Column("kernel", Text))
    op.add_column("measurements", Column("proof", Text))
