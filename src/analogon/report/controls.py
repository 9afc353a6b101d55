"""How much of a leaderboard's best score needed a and b, in a sentence."""

from analogon.report.leaderboards import Leaderboard


def needed(leaderboard: Leaderboard) -> str:
    """Empty where there is no score to speak of."""
    best, board = leaderboard.best, leaderboard.board
    if not best or not (score := best.entry.mean(board.score)):
        return ""
    if not (gap := best.to_wrong_pair):
        if len(board.analogies.relations) == 1:
            return "With one relation there is no wrong pair to show how much of this score needed a and b."
        return "How much of this score needed a and b is not known: no wrong pair was asked (see wrong_pair)."
    wrong, part = best.entry.mean("wrong_pair") or 0, gap.difference.value
    told = f"With the a and b of another relation it scores {wrong:.3f}"
    if gap.difference.n < (best.entry.mean("n") or 0):
        told, score = (
            f"{told}, against {wrong + part:.3f} on the {board.task.unit} that have one",
            wrong + part,
        )
    if not gap.is_lead:
        return f"{told}, so nothing shows that this score needed a and b."
    told = f"{told}, so {part / score:.0%} of this score needed a and b."
    # A wrong pair can mislead, and so do worse than none.
    if chance := best.entry.mean("chance"):
        return told + f" A guess scores {chance:.3f}."
    blind = (
        best.to_baseline.other.mean(board.score) or 0 if best.to_baseline and best.to_baseline.other else 0
    )
    return told + f" Ignoring them scores {blind:.3f}." * (blind > wrong)
