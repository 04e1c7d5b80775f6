"""What Windows does differently, acted out so that it is tested on every system."""

import os
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from judgementbench.core.errors import WriteError
from judgementbench.core.files import write_files
from judgementbench.core.workspace import file_stem
from judgementbench.store.keys import Identity, read_public_key


def hold_open(monkeypatch, method, name, times):
    """Refuse a method of Path, as Windows does while another program has the file open."""
    real, refusals = getattr(Path, method), iter(range(times))

    def refusing(path, *arguments, **options):
        if name in path.name and next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, method, refusing)


def test_a_write_waits_for_a_passing_reader(tmp_path, monkeypatch):
    hold_open(monkeypatch, "replace", "file", times=2)
    write_files({tmp_path / "file": b"new\n"})
    assert (tmp_path / "file").read_bytes() == b"new\n"


def test_a_file_that_stays_open_is_left_intact_with_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"old")
    hold_open(monkeypatch, "replace", "file", times=99)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with pytest.raises(WriteError, match="close any program"):
        write_files({tmp_path / "file": b"new"})
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_check_names_a_sheet_that_is_open_elsewhere_and_goes_on(space, monkeypatch):
    (space.root / "grades.xlsx").touch()
    (space.root / "more.csv").write_bytes((space.inbox / "grades.csv").read_bytes())
    hold_open(monkeypatch, "open", "grades.xlsx", times=1)
    locked, plain = space.json("check", status=1)["problems"]
    assert "grades.xlsx cannot be read" in locked
    assert "more.csv" in plain


def test_check_says_so_when_a_repository_has_no_git_to_search_it(space):
    (space.root / ".git").mkdir()
    os.environ["PATH"] = str(space.inbox)
    assert "Put git on PATH" in space.jb("check", status=1).err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("kind", ["age", "ssh"])
def test_keys_are_read_as_powershell_saves_them(empty, tmp_path, kind, encoding):
    path = Path(os.environ["JB_IDENTITY"])
    if kind == "ssh":
        path.write_bytes(
            Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
        )
    (public,) = Identity.load(path).public_keys
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    (tmp_path / "key.pub").write_text(f"{public}\n", encoding=encoding, newline="\r\n")
    assert Identity.load(path).public_keys == [read_public_key("key.pub")] == [public]


@pytest.mark.parametrize("task", ["con", "NUL", "com1", "aux.txt", 'a<>:"/\\|?*', "end.", "end ", "..", "x" * 200])
def test_any_task_id_gives_a_legal_file_name(task):
    stem = file_stem(task)
    assert stem.upper() not in ("CON", "NUL", "COM1", "AUX")
    assert not set(stem) & set('<>:"/\\|?*. ')
    assert len(stem) < 80
