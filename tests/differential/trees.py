"""A move that makes a tree ensemble."""

import numpy as np
from drafts import require
from ensembles import DOMAIN, Ensemble


def ensemble(d, x):
    """Any value that is exact will do, with its NaNs and infinities."""
    if x.rank != 2:
        x = d.node("Flatten", x, axis=max(x.rank - 1, 0))
    require(x.slack == 0 and x.array.size > 0 and not d.is_half)
    x = x if x.is_single else d.cast(x, np.float32)
    drawn = Ensemble(d.rng, x.shape[1], np.arange(-6, 7) / 2, d.rng.choice([1, 1, 2, 3, 5]))
    scores = d.node("TreeEnsembleRegressor", x, domain=DOMAIN, **drawn.regressor(d.rng.choice(["SUM", "MIN", "MAX"])))
    scores.finite = True
    return scores


WEIGHTS = {ensemble: 2}
