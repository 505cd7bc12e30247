"""What every format of table is read into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

#: Text as it was typed, or a number where the format stores numbers. An empty cell is "".
Cell = str | float
Row = tuple[int, list[Cell]]
#: Scores a row as the table's first.
Fit = Callable[[list[Cell]], int]

#: The header is looked for among this many rows, below any titles and comments.
HEAD_ROWS = 100


class Formula(str):
    """One that a workbook holds no value for."""


@dataclass(frozen=True)
class Rows:
    numbered: Iterator[Row]
    #: How many there are, counted quickly and no further than a limit, or 0 where that is unknown.
    count: Callable[[int], int] = lambda limit: 0
    unit: str = "line"  # what the numbers count
    is_dump: bool = False  # of GeoNames
    starts_slowly: bool = False  # The whole file is parsed for its first row.
    has_points: bool = False  # under `geometry`, whatever other columns say

    def __iter__(self) -> Iterator[Row]:
        """Those that are not empty, and have not been read yet."""
        return (row for row in self.numbered if row[1].count("") < len(row[1]))


def to_cell(value: object) -> Cell:
    if value is None or value != value:
        return ""
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    if isinstance(value, int) and abs(value) >= 10**15:  # An id, which a float would round.
        return str(value)
    return float(str(value)) if is_number else str(value).strip()


def best_fit(rows: Iterator[Row], fit: Fit) -> int:
    return max((fit(cells) for _, cells in islice(rows, HEAD_ROWS)), default=0)
