"""Providers' batch services. This file alone is quick to load, so that an estimate can use it."""

RETENTION = {
    "openai": "OpenAI keeps the batch's record, which holds no text. Uncollected results go after 30 days.",
    "anthropic": "Anthropic keeps an uncollected batch for 29 days, even under zero data retention.",
    "google": "Google keeps uncollected results for six weeks, and does not say whether deleting erases them at once.",
}
"""For each provider that has a batch service, what deleting a batch does not cover."""


def has_batch_service(provider: str) -> bool:
    return provider in RETENTION
