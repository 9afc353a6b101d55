"""Kinds that are loaded at once, without a store."""

from analogon.encoders.transformer import Transformer
from analogon.kinds import Place
from analogon.solvers.registry import SOLVERS


def load_encoder(folder, device="cpu", **settings):
    return Transformer(model=str(folder), **settings).load(Place(folder, device=device))


def load_solver(method, **settings):
    return SOLVERS.parse({"method": method, **settings}).load(Place())
