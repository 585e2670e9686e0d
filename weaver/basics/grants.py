"""One of an object's `Grants`."""

from typing import NamedTuple


class Grant(NamedTuple):
    privilege: str  # in lower case
    principal: str  # a user or a role

    @property
    def is_for_reading(self) -> bool:
        return self.privilege == "select"

    @property
    def folded(self) -> "Grant":
        return Grant(self.privilege.lower(), self.principal.casefold())

    def __str__(self) -> str:
        return f"{self.privilege} to {self.principal}"
