"""`python -m benchmarks [NAME ...]` prints a table, and fails if a target is missed."""

import pkgutil
import sys
from importlib import import_module

import benchmarks

_SUPPORT = ("__main__", "engines", "inputs", "measure")


def main(names: list[str]) -> int:
    known = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in _SUPPORT]
    if stray := [name for name in names if name not in known]:
        sys.exit(f"There is no benchmark '{stray[0]}'. Choose from: {', '.join(known)}.")
    print("| Work | Analogon | Peer or limit | Its time | Ratio | Target | Note |")
    print("| --- | ---: | --- | ---: | ---: | ---: | --- |")
    missed = 0
    for name in names or known:
        for r in import_module(f"benchmarks.{name}").run():
            short = r.target is not None and r.ratio < r.target
            missed += short
            target = "" if r.target is None else f"{r.target:g}{' MISSED' * short}"
            cells = (
                r.work,
                f"{r.seconds:,.2f} s" if r.is_time else f"{r.seconds:,g}",
                r.peer,
                f"{r.peer_seconds:,.2f} s" if r.is_time else f"{r.peer_seconds:,g}",
                f"{r.ratio:.{1 + (r.ratio < 3)}f}",
                target,
                r.note,
            )
            print(f"| {' | '.join(cells)} |", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
