import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.conftest import needs


def script(shell):
    command = [sys.executable, "-m", "judgementbench", "completion", shell]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize("program", ["jb", "judgementbench"])
def test_bash_completes_under_either_name(program):
    bash = needs(shutil.which("bash"), "bash is not installed")
    press_tab = f"""
        COMP_WORDS=({program} export --format e) COMP_CWORD=3
        $(complete -p {program} | grep -o '_[a-z]*_completion') {program}
        echo "${{COMPREPLY[@]}}"
    """
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    assert subprocess.check_output([bash, "-c", script("bash") + press_tab], text=True) == "eval\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script_for_both_names(shell):
    text = script(shell)
    assert f"_JB_COMPLETE={shell}_complete" in text
    assert f"_JUDGEMENTBENCH_COMPLETE={shell}_complete" in text
