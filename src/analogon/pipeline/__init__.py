"""From a config to stored artefacts: the plan, the store and the stages."""
