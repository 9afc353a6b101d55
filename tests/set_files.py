"""Model-written files of analogies, and what is read from them."""

from pathlib import Path

from analogon.data.read import read_set
from analogon.notes import taking_notes

FAULTS = Path(__file__).with_name("faults")


def saved(folder, name, content):
    """With no content, `name` is one of the faults."""
    if content is None:
        return FAULTS / name
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path, **columns):
    """Each pair or listed analogy with colons between its texts, and the notes as one text."""
    with taking_notes() as notes:
        analogies = read_set(path, columns)
    rows = [row for r in analogies.relations for row in (r.pairs if r.listed is None else r.quadruples)]
    return [":".join(analogies.texts[i] for i in row) for row in rows], "\n".join(notes)
