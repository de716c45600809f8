"""A query as a chain of WITH steps."""

from collections.abc import Iterable, Mapping

from fairshift.errors import InputError
from fairshift.export.sql.dialects import Dialect


class Steps:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.last = ""
        """The latest step that has a row for each applicant."""
        self.carried: list[str] = []
        """The columns that each such step hands on."""
        self._written: list[str] = []

    def add(self, name: str, select: str, *, fenced: bool = True, looked_up: bool = False) -> str:
        """Any step. Returns the name by which later ones read it."""
        name, once = f"fairshift_{name}", self.dialect.materialized if looked_up else ""
        self._written.append(f"{name} AS {once}(\n  {self.dialect.fenced(select) if fenced else select}\n)")
        return name

    def then(self, name: str, columns: Mapping[str, str], also: Iterable[str] = ()) -> None:
        """The applicants' next step. It has the carried columns, `also` those of the last step, and the new ones."""
        self.last = self.add(name, self.select(same([*self.carried, *also]) | dict(columns), f"{self.last} AS earlier"))

    def select(self, columns: Mapping[str, str], source: str) -> str:
        if len(columns) > (most := self.dialect.most_columns):
            raise InputError("unsupported_export.too_wide", field="format", needed=len(columns), most=most)
        listed = (name if value == name else f"{value} AS {name}" for name, value in columns.items())
        return "SELECT\n    " + ",\n    ".join(listed) + f"\n  FROM {source}"

    def ending_in(self, select: str) -> str:
        return "WITH " + ",\n".join(self._written) + f"\n{select}\n"


def same(names: Iterable[str]) -> dict[str, str]:
    """Columns that keep their names."""
    return {name: name for name in names}
