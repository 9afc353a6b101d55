"""The kinds of solver: one import each."""

import analogon.solvers.adaptive
import analogon.solvers.arithmetic
import analogon.solvers.calibrated
import analogon.solvers.learned
import analogon.solvers.lrcos
import analogon.solvers.own
import analogon.solvers.reranked
import analogon.solvers.same_edit
from analogon.kinds import Registry
from analogon.solvers.protocol import SolverKind

SOLVERS = Registry("solver", SolverKind, analogon.solvers.learned.TrainedSolver)
