"""A table from rows that may start with a title and a header, or have neither."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from analogon.data import headers
from analogon.data.columns import Columns, column_name
from analogon.data.comments import Comments
from analogon.data.not_pairs import doubt_numbers, refuse_choices, refuse_unnamed, sampled
from analogon.data.notation import section_name
from analogon.data.records import Row, Table, empty, file_of, filled, records
from analogon.errors import AnalogonError

TITLE_ROWS = 20

type Rows = Iterable[Row]


def laid_out(
    place: str, sheet: str, rows: Rows, wanted: Columns, expect_header: bool, comments: Comments | None = None
) -> Table:
    """Rows of a text file come with the `comments` that skipped its lines. Those of others are told here."""
    if comments is None:
        comments = Comments(wanted.of_set)
        rows = (row for row in rows if not (len(cells := _cells(row)) == 1 and comments.skips(str(cells[0]))))
    rest = (row for row in rows if filled(row[1]))
    head = list(islice(rest, TITLE_ROWS))
    if not head and comments.count:
        raise AnalogonError(f"{file_of(place)} has only comments. If they are texts, put them in quotes.")
    if not head:
        raise empty(place)
    at = next((i for i, (_, cells) in enumerate(head) if wanted.is_header(cells)), None)
    # Other names are words too, so only a title may stand above them.
    top = next((i for i, (_, cells) in enumerate(head) if len(filled(cells)) > 1), 0)
    top = 0 if top and _section(_cells(head[top - 1])) is not None else top
    if wanted.by_position:
        table = _by_position(place, sheet, head, rest, wanted, comments)
    elif at is not None:
        table = _headed(place, sheet, head, at, rest, wanted, comments)
    elif names := (
        wanted.other_names(head[top][1]) if top else headers.customary_names([row[1] for row in head], wanted)
    ):
        table = _headed(place, sheet, head, top, rest, wanted, comments)
        table.remarks["names"] = f"a row is read as its header, with {', '.join(names.values())} as " + (
            "a and b." if len(names) == 2 else "a, b, c and d."
        )
    else:
        table = _headerless(place, sheet, head, rest, wanted, comments, expect_header)
    if comments.count:
        first = comments.first[:60]
        table.remarks["comments"] = f"not reading {comments.count:,} comment(s), such as {first!r}."
    return table


def _cells(row: Row) -> list[Any]:
    return [cell for cell in row[1] if cell is not None and str(cell).strip()]


def _section(cells: Sequence[Any]) -> str | None:
    return section_name(str(cells[0])) if len(cells) == 1 else None


def _headed(
    place: str, sheet: str, head: list[Row], at: int, rest: Iterator[Row], wanted: Columns, comments: Comments
) -> Table:
    line, header = head[at]
    if at and head[at - 1][0] == line - 1 and len(filled(head[at - 1][1])) == len(filled(header)) > 1:
        raise AnalogonError(
            f"{place} {line}: this looks like the header, but the row above it looks like data. Put a "
            "header first, or an empty row between a title and the header."
        )
    # Joining files repeats their header.
    body: Iterable[Row] = (row for row in chain(head[at + 1 :], rest) if row[1] != header)
    if comments.possible:
        body = _uncommented(body, len(header), comments)
    table = records(place, header, body, wanted, sheet)
    comments.refuse_rows(place, line, len(filled(header)))
    if at:
        title = " ".join(map(str, _cells(head[0])))
        table.remarks["title"] = f"what is above the header is read as a title, from {title[:60]!r}."
    return table


def _uncommented(rows: Iterable[Row], width: int, comments: Comments) -> Iterator[Row]:
    for row in rows:
        if not (len(cells := _cells(row)) == 1 and comments.skips_misfit(cells)):
            yield row[0], comments.trimmed(row[1], width)


def _by_position(
    place: str, sheet: str, head: list, rest: Rows, wanted: Columns, comments: Comments
) -> Table:
    widths = Counter(comments.start(row[1]) for row in head if _section(_cells(row)) is None)
    if not widths:
        raise empty(place)
    width = widths.most_common(1)[0][0]
    sections = []

    def rows() -> Iterator[Row]:
        name = ""
        every = chain(head, rest)
        for row in _uncommented(every, width, comments) if comments.possible else every:
            if (opened := _section(_cells(row))) is not None:
                name = opened
            elif filled(row[1][width:]):
                raise _uneven(place, row[0], width, len(row[1]))
            else:
                sections.append(name)
                yield row

    table = records(place, [str(i + 1) for i in range(width)], rows(), wanted, sheet)
    table.columns["section"] = sections
    return table


def _headerless(
    place: str, sheet: str, head: list, rest: Rows, wanted: Columns, comments: Comments, expect_header: bool
) -> Table:
    data = [(row[0], cells) for row in head if _section(cells := _cells(row)) is None]
    if not data:
        raise empty(place)
    plain = [row for row in data if not str(row[1][0]).startswith("#")] or data
    width = Counter(comments.start(cells) for _, cells in plain).most_common(1)[0][0]
    first = list(map(column_name, data[0][1]))
    named = headers.names_columns(first, (*wanted.required, *wanted.optional))
    if width not in wanted.headerless or wanted.chosen or named:
        if wanted.of_pairs and not wanted.chosen:
            refuse_choices(file_of(place), first)
            even = [list(map(str, cells)) for _, cells in data if len(cells) == width]
            refuse_unnamed(file_of(place), even)
        raise _no_header(f"{place} {data[0][0]}", first, wanted)

    def rows() -> Iterator[Row]:
        name = ""
        for row in chain(head, rest):
            cells: Sequence[Any] = _cells(row)
            if comments.possible:
                cells = comments.trimmed(cells, width)
            if len(cells) == width:
                yield row[0], [*cells, name]
            elif (opened := _section(cells)) is not None:
                name = opened
            elif not comments.skips_misfit(cells):
                raise _uneven(place, row[0], width, len(cells))

    terms = wanted.headerless[width]
    table = records(place, [*terms, "section"], rows(), wanted, sheet)
    texts = [[table.columns[term][row] for term in terms] for row in sampled(len(table))]
    refuse_unnamed(table.file, texts)
    if doubt := doubt_numbers(texts):
        table.remarks["numbers"] = doubt
    below = [[table.columns[term][row] for term in terms] for row in range(1, min(len(table), 200))]
    # A header stands above the first section, not within it.
    is_first = not table.columns["section"][0]
    if is_first and headers.may_be_header(texts[0], below, table.file, expect_header):
        table.remarks["header"] = headers.doubt(texts[0])
    return table


def _no_header(where: str, first: list[str], wanted: Columns) -> AnalogonError:
    widths = "" if wanted.chosen else " or ".join(map(str, wanted.headerless))
    rows = f", or rows of {widths} cells" if widths else ""
    fix = " Say which columns to read: --columns a=NAME,b=NAME, or a=1,b=2 where there is no header."
    fix += " For a grid, with a relation a column, say --columns base=NAME." if len(first) > 2 else ""
    return AnalogonError(
        f"{where}: expected a header that names the columns {wanted.listed}{rows}, but found "
        f"{str(first)[:200]}.{fix if widths else ''}"
    )


def _uneven(place: str, line: int, width: int, found: int) -> AnalogonError:
    return AnalogonError(
        f"{place} {line}: expected {width} cells as in the other rows, but found {found}. Complete or remove "
        "the row. Texts with spaces need tabs between them, and a title needs a header below it."
    )
