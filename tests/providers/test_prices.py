"""A listed price is the model's own, at the tier that served it, or else unknown."""

import pytest

from judgementbench.core.records import Model, Usage
from judgementbench.providers.prices import Prices

USAGE = Usage(input=10_000, output=1000)


def prices(model, **extra_body):
    return Prices(Model(model, {"extra_body": extra_body}), None)


@pytest.mark.parametrize(
    ("known", "own_name", "another"),
    [
        ("google/gemini-2.5-pro", "google/gemini-2.5-pro-preview-06-05", "google/gemini-2.5-pro-ultra"),
        ("google/gemini-3.6-flash", "google/gemini-3.6-flash-001", "google/gemini-3.6-flash-lite"),
        ("anthropic/claude-haiku-4-5", "anthropic/claude-haiku-4-5-20251001", "anthropic/claude-haiku-4-50"),
        ("openai/gpt-4o", "openai/gpt-4o-2024-08-06", "openai/gpt-4o-next"),
    ],
)
def test_a_snapshot_has_its_models_price_and_a_name_that_only_starts_alike_has_none(known, own_name, another):
    assert prices(own_name).cost(USAGE) == prices(known).cost(USAGE) > 0
    assert (prices(another).cost(USAGE), prices(another).batch_cost(USAGE)) == (None, None)


def test_a_tier_that_the_list_lacks_has_no_price():
    assert prices("openai/gpt-4o", service_tier="priority").cost(USAGE) > prices("openai/gpt-4o").cost(USAGE)
    assert prices("openai/gpt-4o", service_tier="flex").cost(USAGE) is None
    assert prices("openai/gpt-4o").cost(USAGE, tier="ultrafast") is None
    assert prices("anthropic/claude-haiku-4-5", speed="fast").cost(USAGE) is None
    assert prices("openai/gpt-4o", service_tier="flex").cost(USAGE, tier="default") == pytest.approx(0.035)


@pytest.mark.parametrize(
    "model", ["google/gemini-3.1-pro-preview", "google/gemini-3.7-flash"], ids=["listed", "not listed"]
)
def test_a_batch_halves_tokens_but_not_geminis_reads_of_its_cache(model):
    listed, cached = prices(model), Usage(input=10_000, cached=10_000)
    assert listed.batch_cost(USAGE) == pytest.approx(listed.cost(USAGE) / 2)
    assert listed.batch_cost(cached) == pytest.approx(listed.cost(cached))
