"""Taking the answer out of a raw output. It is part of scoring, so a change here reruns no generation."""

from analogon.data.words import nfc


def parse_answer(output: str, separator: str | None, a: str, b: str, c: str) -> tuple[str, bool | None]:
    """What follows the last separator, else the whole output; and whether the separator was missing.

    Where the premises hold the separator as text, the answer keeps as many as b - a + c has.
    """
    if separator is None:
        return output.strip(), None
    output, separator, a, b, c = map(nfc, (output, separator, a, b, c))
    quoted = max(0, b.count(separator) - a.count(separator) + c.count(separator))
    parts = output.split(separator)
    return separator.join(parts[-1 - quoted :]).strip(), len(parts) <= 1 + quoted
