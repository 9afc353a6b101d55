"""The files of a user's folder. What is read of a set, and what its key follows, both come from here."""

from pathlib import Path


def visible_files(folder: Path) -> list[Path]:
    """Relative paths, through links to folders too. A link back to a folder that holds it is passed over."""

    def within(parent: Path, above: frozenset[Path]) -> list[Path]:
        found = []
        for path in parent.iterdir():
            if path.name.startswith((".", "__")):
                continue
            if not path.is_dir():
                found.append(path.relative_to(folder))
            elif not any(each.is_relative_to(path.resolve()) for each in above):
                found += within(path, above | {path.resolve()})
        return found

    return sorted(within(folder, frozenset([folder.resolve()])))
