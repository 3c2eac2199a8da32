"""Problems, search results, imported bank entries and measurements."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "problems",
        Column("key", Text, primary_key=True),
        Column("op", Text, nullable=False),
        Column("soc", Text, nullable=False),
        Column("cores", Integer, nullable=False),
        Column("platform", JSON, nullable=False),
        Column("fields", JSON, nullable=False),
        Column("name", Text, nullable=False),
        Column("guessed", Text, nullable=False),
    )
    op.create_table(
        "results",
        Column("key", Text, ForeignKey("problems.key"), primary_key=True),
        Column("fingerprint", Text, primary_key=True),
        Column("model", Text, nullable=False),
        Column("options", JSON, nullable=False),
        Column("baseline", JSON, nullable=False),
        Column("winner", JSON(none_as_null=True)),
        Column("best_us", Double, nullable=False),
        Column("gap", Double, nullable=False),
        Column("trials", BigInteger, nullable=False),
        Column("space_size", BigInteger, nullable=False),
        Column("progress", JSON, nullable=False),
    )
    op.create_table(
        "bank_entries",
        Column("soc", Text, primary_key=True),
        Column("cores", Integer, primary_key=True),
        Column("bank_op", Text, primary_key=True),
        Column("bank_key", Text, primary_key=True),
        Column("line", Text, primary_key=True),
        Column("origin", Text, nullable=False),
    )
    op.create_table(
        "measurements",
        Column("key", Text, ForeignKey("problems.key"), primary_key=True),
        Column("digest", Text, primary_key=True),
        Column("tiling", JSON, nullable=False),
        Column("is_baseline", Boolean, nullable=False),
        Column("status", Text, nullable=False),
        Column("samples_us", JSON, nullable=False),
        Column("method", Text, nullable=False),
        Column("taken_at", Text, nullable=False),
        Column("detail", Text, nullable=False),
    )
