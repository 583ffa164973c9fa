#!/usr/bin/env python3
"""Fails if a folder of src/ includes one that the table in docs/architecture.md does not allow it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def allowed_folders() -> dict[str, set[str]]:
    allowed = {"cuboidfs": {"cuboidfs"}}
    for folder, uses in re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.M):
        allowed[folder] = {folder}.union(*(allowed[used] for used in re.findall(r"`(\w+)`", uses)))
    return allowed


def main() -> int:
    allowed, faults = allowed_folders(), 0
    for file in sorted(ROOT.glob("src/**/*.[ch]")):
        folder = file.relative_to(ROOT).parts[1]
        for used in re.findall(r'^#include "(\w+)/', file.read_text(), re.M):
            if used not in allowed[folder]:
                print(f"{file.relative_to(ROOT)}: {folder} may not use {used}")
                faults += 1
    return min(faults, 1)


if __name__ == "__main__":
    sys.exit(main())
