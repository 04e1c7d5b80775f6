import os

import pytest

EXTENSION = r"""
import json
import re

from inspect_ai.model import GenerateConfig, ModelAPI, ModelOutput, ModelUsage, modelapi


@modelapi(name="acme")
class Acme(ModelAPI):
    def __init__(self, model_name, base_url=None, api_key=None, config=GenerateConfig(), **model_args):
        super().__init__(model_name, base_url, api_key, [], config)
        self.asked = set()

    async def generate(self, input, tools, tool_choice, config):
        prompt = input[0].text
        if prompt not in self.asked:
            self.asked.add(prompt)
            raise ConnectionError(prompt)
        worth = re.findall(r'<answer id="(\d+)">.*?worth (\d+)', prompt)
        output = ModelOutput.from_content(self.model_name, json.dumps({"scores": {k: int(v) for k, v in worth}}))
        output.usage = ModelUsage(input_tokens=10, output_tokens=5, total_tokens=15)
        return output
"""


@pytest.fixture
def with_extension(tmp_path):
    """The environment of a process to which the extension is an installed package."""
    info = tmp_path / "site" / "acme_judges-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-judges\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[inspect_ai]\nacme_judges = acme_judges\n")
    (info.parent / "acme_judges.py").write_text(EXTENSION)
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(info.parent), os.getenv("PYTHONPATH")]))}


def test_a_provider_from_an_inspect_extension_judges_and_is_retried_like_any_other(space, with_extension):
    with space.spawn("run", "--model", "acme/wise", env=with_extension) as process:
        output = process.communicate(timeout=120)[0]
    assert process.returncode == 0, output
    (entry,) = space.json("leaderboard")["entries"]
    assert (entry["model"], entry["complete"], entry["score"]) == ("acme/wise", True, pytest.approx(1, abs=0.1))
    attempts = space.attempts()
    assert [str(each.fault) for each in attempts if each.fault] == ["connection failed"] * 3
    assert {(each.reply.served_model, each.reply.usage.output) for each in attempts if each.reply} == {("wise", 5)}
