"""Colleagues' copies of a workspace, shared through git."""

from tests.support.space import Space


class Repository:
    def __init__(self, git, space):
        """`git` is the fixture of that name."""
        self._git, self._origin = git, space
        git(space.root, "init", "--initial-branch=main")
        self.commit(space)

    def commit(self, space):
        self._git(space.root, "add", "--all")
        self._git(space.root, "commit", "--allow-empty", "--message", "Work")

    def clone(self, name, of=None):
        source = (of or self._origin).root
        self._git(source.parent, "clone", source, name)
        return Space(source.parent / name)

    def pull(self, space, other):
        """Commits both first. A conflict raises CalledProcessError."""
        self.commit(space)
        self.commit(other)
        self._git(space.root, "pull", "--no-rebase", "--no-edit", other.root, "main")
