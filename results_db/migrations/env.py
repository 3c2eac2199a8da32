"""Runs inside the caller's transaction, so that two processes can create one database."""

from alembic import context

from results_db.schema import VERSION_TABLE, metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
)
context.run_migrations()
