"""The same prompts by other routes: `python -m bench.baselines eval|provider|sdk PROMPTS.json CONCURRENCY`."""

import asyncio
import json
import sys
from pathlib import Path

MODEL = "gpt-4o"


def through_eval(prompts, concurrency, folder):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample

    task = Task(dataset=[Sample(input=prompt) for prompt in prompts])
    (log,) = eval(task, model=f"openai/{MODEL}", max_connections=concurrency, log_dir=str(folder), display="none")
    return log.results.completed_samples


def through_sdk(prompts, concurrency, folder):
    from openai import AsyncOpenAI

    client = AsyncOpenAI()

    async def ask(prompt):
        reply = await client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": prompt}])
        return reply.choices[0].message.content

    return asyncio.run(_ask_all(ask, prompts, concurrency))


def through_provider(prompts, concurrency, folder):
    from inspect_ai.model import ChatMessageUser, GenerateConfig, get_model

    provider = get_model(f"openai/{MODEL}").api

    async def ask(prompt):
        output, _ = await provider.generate([ChatMessageUser(content=prompt)], [], "none", GenerateConfig())
        return output.completion

    return asyncio.run(_ask_all(ask, prompts, concurrency))


async def _ask_all(ask, prompts, concurrency):
    replies, waiting = [], iter(prompts)

    async def worker():
        for prompt in waiting:
            replies.append(await ask(prompt))

    await asyncio.gather(*(worker() for _ in range(concurrency)))
    return len(replies)


if __name__ == "__main__":
    routes = {"eval": through_eval, "provider": through_provider, "sdk": through_sdk}
    route, path = routes[sys.argv[1]], Path(sys.argv[2])
    asked = json.loads(path.read_text())
    sys.exit(route(asked, int(sys.argv[3]), path.with_name("logs")) != len(asked))
