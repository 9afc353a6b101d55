from pathlib import Path


def count(what):
    with Path("calls").open("a") as calls:
        print(what, file=calls)


class Letters:
    def encode(self, texts):
        count("encode")
        return [[text.count(letter) + 0.1 for letter in "etaoinsdkwu"] for text in texts]


def writer():
    count("write")
    return lambda a, b, c: c.replace("sees", "saw")
