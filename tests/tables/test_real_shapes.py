"""Small files in the shapes of real ones, imported as a user would."""

from pathlib import Path

import pytest

from judgementbench.gold import load_gold
from judgementbench.tasks import EVERY_TASK, load_tasks

CASES = Path(__file__).parents[1] / "cases" / "tables"


def texts(space, task="lot"):
    return {found.id: dict(found.texts) for found in load_tasks(space.vault, EVERY_TASK)}[task]


def gold(space, task="lot"):
    return load_gold(space.vault, task).by_item()


def test_a_chinese_encoding_is_recognised(empty):
    empty.jb("import", CASES / "chinese_gbk.csv")
    assert texts(empty)["i1"] == "种一片果园"


@pytest.mark.parametrize("text", ["Open a café", "It\u2019s a garden", "£5 a day", "Größe für Bäume", "½ acre…"])
def test_a_short_western_file_is_read_as_western(empty, tmp_path, text):
    (tmp_path / "a.csv").write_text(f"task,prompt,item,text\nlot,Why?,i1,{text}\n", encoding="cp1252")
    empty.jb("import", tmp_path / "a.csv")
    assert texts(empty) == {"i1": text}


def test_a_guessed_encoding_is_shown_with_a_few_words_as_they_were_read(empty):
    said = empty.jb("import", CASES / "utf8_one_bad_byte.csv").err
    assert all(words in said for words in ("Warning", "cp1252", "--encoding", "a cafÃ© there"))
    assert "Warning" not in empty.jb("import", CASES / "utf8_one_bad_byte.csv", "--encoding", "cp1252").err
