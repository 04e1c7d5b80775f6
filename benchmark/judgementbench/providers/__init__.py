"""Real models. Importing inspect-ai takes seconds, so only `providers.client` does, and only a run imports that."""
