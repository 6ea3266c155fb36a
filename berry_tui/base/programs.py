"""Finding a program on an environment's PATH."""

import os
import shutil
from collections.abc import Mapping


def find_program(name: str, environment: Mapping[str, str]) -> str | None:
    """Relative entries of PATH are passed over: they would mean this process's folder, or a file of the workspace."""
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    return shutil.which(name, path=os.pathsep.join(folder for folder in folders if folder.startswith("/")))
