"""What we know: the knowledge repository, and the formats that it is exchanged in."""

from results_db.repository import Repository

__all__ = ["Repository"]
