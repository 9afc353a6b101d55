"""Each feature beside its peer, as ratios from one run."""
