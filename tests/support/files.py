"""Small projects, written in place."""

from textwrap import dedent


def write_files(folder, files):
    """Write each text under its relative name, and return the folder."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return folder
