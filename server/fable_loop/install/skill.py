"""The skill's files: in the package of a wheel, and at the root of a checkout."""

from pathlib import Path

NAME = "fable-loop"
_PACKAGE = Path(__file__).parents[1]
_FOLDERS = ("references", "examples")


def skill_files() -> dict[str, bytes]:
    packaged = _PACKAGE / "skill"
    return files_under(packaged if packaged.is_dir() else _PACKAGE.parents[1])


def files_under(root: Path) -> dict[str, bytes]:
    """Keyed by path within the skill."""
    paths = [root / "SKILL.md", *(path for folder in _FOLDERS for path in sorted((root / folder).rglob("*")))]
    names = (path.relative_to(root).as_posix() for path in paths if path.is_file())
    return {name: (root / name).read_bytes() for name in names if "/." not in name and "/__pycache__/" not in name}
