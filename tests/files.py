"""Laying out small projects."""

import textwrap


def write(folder, files):
    """Write each text, dedented, at its path under `folder`."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return folder
