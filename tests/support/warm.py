"""Does a run's slow first-time work, for the processes that `Background` starts from this one."""

from importlib import import_module

from inspect_ai.model import get_model_info

from tests.support.batch_services import listing_delay

for module in (
    "genai_prices.data",
    "anthropic.resources.messages",
    "inspect_ai.model._providers.anthropic",
    "inspect_ai.model._providers.google",
    "inspect_ai.model._providers.openai",
    "inspect_ai.model._providers.openai_compatible",
    "judgementbench.running.lab",
    "judgementbench.benchmark",
    "judgementbench.running.batch_collection",
    "openai.resources",
    "pytest",
    "tests.support.background",
    "tests.support.space",
):
    import_module(module)
get_model_info("openai/gpt-4o")
listing_delay(0).start()  # As in the `services` fixture.
