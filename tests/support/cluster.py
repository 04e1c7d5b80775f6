"""Answering a file of calls as `vllm run-batch` does."""

import json

from tests.support.server import Fail, Seen, fair
from tests.support.wire import chat_completions

OFFLINE = "offline/org/judge"


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return path


def answered(call, script=fair):
    body = call["body"]
    action = script(Seen(body["model"], body, {}, 0, 1))
    line = {"id": "vllm-1", "custom_id": call["custom_id"]}
    if isinstance(action, Fail):
        error = {"error": {"message": action.message, "type": "BadRequestError", "code": action.status}}
        return line | {"response": {"status_code": action.status, "request_id": "r", "body": None}, "error": error}
    completion = action.edit(chat_completions(action, action.model or body["model"], body))
    return line | {"response": {"status_code": 200, "request_id": "r", "body": completion}, "error": None}


def export(space, *options, model=OFFLINE):
    """The lines of a new export."""
    path = space.inbox / "calls.jsonl"
    path.parent.mkdir(exist_ok=True)
    space.jb("calls", "export", path, "--model", model, *options)
    return read_lines(path)


def import_(space, lines, status=0):
    return space.jb("import", write_lines(space.inbox / "results.jsonl", lines), "--json", status=status)


def run_by_files(space, *options, script=fair, model=OFFLINE):
    """Gives every call that was exported."""
    every_call = []
    while calls := export(space, *options, model=model):
        every_call += calls
        import_(space, [answered(call, script) for call in reversed(calls)])
    return every_call
