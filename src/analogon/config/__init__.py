"""The one schema of configs, commands and the API."""
