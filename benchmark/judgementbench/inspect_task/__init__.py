"""The Inspect task that `inspect eval judgementbench/judge` runs.

inspect-ai loads this file whenever it starts, so it imports little.
"""

from inspect_ai import Task, task

from judgementbench.core.errors import JudgementBenchError


@task
def judge(scaffold: str = "plain", workspace: str | None = None, plain_text_logs: bool = False) -> Task:
    """Measures how well a model's scores for brainstormed answers agree with the grades that they were given.

    Args:
        scaffold: The way of asking, as for `jb run`.
        workspace: A workspace whose dev tasks to use, in place of the public example.
        plain_text_logs: Needed with `workspace`, to accept that Inspect writes its tasks to the disk in plain text.
    """
    from judgementbench.inspect_task.judging import example, judging_task, private
    from judgementbench.providers.internals import without_traceback

    try:
        source = example() if workspace is None else private(str(workspace), plain_text_logs=plain_text_logs)
        return judging_task(source, str(scaffold))
    except JudgementBenchError as error:
        raise without_traceback(str(error)) from error
