"""An operator's attributes, which remember the ones that its reader never asked for."""

from collections.abc import Iterator, Mapping
from typing import Any

from search_spaces.fields import read_field, read_flag


class Attributes(Mapping[str, Any]):
    """Names match in any letter case."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {name.lower(): value for name, value in values.items()}
        self._unread = {name.lower(): name for name in values}

    def __getitem__(self, name: str) -> Any:
        self.ignore(name)
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def flag(self, name: str) -> bool:
        return read_field(name, self.get(name, False), read_flag)

    def allow(self, name: str, *values: object) -> bool:
        """Takes the attribute as understood if it has one of these values, and says if it has."""
        matches = self._values.get(name.lower()) in values
        if matches:
            self.ignore(name)
        return matches

    def ignore(self, *names: str) -> None:
        """For those that change neither the problem nor its tiling."""
        for name in names:
            self._unread.pop(name.lower(), None)

    def notes(self) -> list[str]:
        return [
            f"the attribute {name} is not read; if it changes what runs, this is another problem"
            for name in self._unread.values()
        ]
