"""What daveloop has asked the hooks to do, and how they report back. The task is in a file beside this one."""

from __future__ import annotations

import os

FOLDER = os.path.dirname(__file__)
LIBRARY_FOLDERS = (FOLDER + os.sep, os.path.dirname(os.__file__) + os.sep)

with open(os.path.join(FOLDER, "task.txt"), encoding="utf-8") as task_file:
    NAME, *ARGUMENTS = task_file.read().split("\n")


def report(*records: dict[str, object]) -> None:
    """Adds records in the format that `model/observation.rs` describes."""
    import json

    try:
        path = os.path.join(os.path.dirname(FOLDER), "observations", f"python-{os.getpid()}")
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
    except OSError:
        pass  # A lost report must not make the project's tests fail.


def is_in_project(file: str) -> bool:
    """Whether a source file is the project's own, and not part of Python or of an installed package."""
    return not (file.startswith(("<", *LIBRARY_FOLDERS)) or "site-packages" in file or "dist-packages" in file)
