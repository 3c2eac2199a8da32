import os
import uuid

import pytest
from sqlalchemy import create_engine, make_url

from tests.support import unavailable


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where a new, empty database of each kind can be made."""
    if request.param == "sqlite":
        return str(tmp_path / "knowledge?#%41.db")
    if not (server := os.environ.get("AUTOTUNE_TEST_POSTGRES")):
        unavailable("no PostgreSQL server: run the tests under .ci/with-postgres")
    name = f"test_{uuid.uuid4().hex}"
    engine = create_engine(server, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return str(make_url(server).set(database=name))
