"""The kinds of generator: one import each."""

import analogon.generators.few_shot
import analogon.generators.guided
import analogon.generators.plain
import analogon.generators.prompted
import analogon.generators.served
import analogon.generators.trained
from analogon.generators.protocol import GeneratorKind
from analogon.kinds import Registry

GENERATORS = Registry("generator", GeneratorKind, analogon.generators.trained.TrainedT5)
