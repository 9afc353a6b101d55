"""Seeded random inputs of any size, as the files that users bring."""

from pathlib import Path

import numpy as np

_LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))


def made_up_words(count: int) -> list[str]:
    letters = np.random.default_rng(0).choice(_LETTERS, (count, 10))
    return list(dict.fromkeys("".join(row[: 5 + n % 6]) for n, row in enumerate(letters.tolist())))


def sentences(words: list[str], count: int, length: int, seed: int) -> list[list[str]]:
    """Their words follow Zipf's law."""
    chances = 1 / np.arange(1, len(words) + 1)
    drawn = np.random.default_rng(seed).choice(len(words), (count, length), p=chances / chances.sum())
    return [[words[n] for n in row] for row in drawn.tolist()]


def write_pairs(path: Path, words: list[str], relations: int, pairs: int, length: int = 12) -> Path:
    """In each relation, b is a with a word of the relation's own in place of the last."""
    firsts = iter(sentences(words, relations * pairs, length, seed=1))
    with path.open("w") as file:
        print("relation\ta\tb", file=file)
        for relation in range(relations):
            for _, a in zip(range(pairs), firsts, strict=False):
                print(
                    f"r{relation}",
                    " ".join(a),
                    " ".join([*a[:-1], words[-1 - relation]]),
                    sep="\t",
                    file=file,
                )
    return path


def write_vectors(path: Path, words: list[str], vectors: np.ndarray) -> Path:
    """In word2vec's binary format."""
    with path.open("wb") as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        file.writelines(
            word.encode() + b" " + row.tobytes() for word, row in zip(words, vectors, strict=True)
        )
    return path


def random_vectors(rows: int, width: int) -> np.ndarray:
    return np.random.default_rng(2).standard_normal((rows, width), np.float32)
