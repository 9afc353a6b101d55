"""From a config to finished cells and a run's folder."""
