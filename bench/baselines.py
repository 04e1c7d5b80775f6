"""The same prompts by two other routes: `python -m bench.baselines eval|sdk PROMPTS.json CONCURRENCY`."""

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

    replies = []

    async def worker(client, waiting):
        for prompt in waiting:
            reply = await client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": prompt}])
            replies.append(reply.choices[0].message.content)

    async def ask_all():
        async with AsyncOpenAI() as client:
            waiting = iter(prompts)
            await asyncio.gather(*(worker(client, waiting) for _ in range(concurrency)))

    asyncio.run(ask_all())
    return len(replies)


if __name__ == "__main__":
    route, path = {"eval": through_eval, "sdk": through_sdk}[sys.argv[1]], Path(sys.argv[2])
    asked = json.loads(path.read_text())
    sys.exit(route(asked, int(sys.argv[3]), path.with_name("logs")) != len(asked))
