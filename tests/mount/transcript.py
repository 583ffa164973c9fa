"""Runs transcripts on a real mount:  transcript.py CASE...

A case is a description, then files of the store, each under a line `-- name --`, then `-- run --`.
There each `$ command` runs in bash -e in MNT/cubes/c, with $STORE and $MNT set. It must exit 0 and
print the lines that follow it. Each case runs twice: with the fastest kernels, and with the portable ones.
"""

import difflib
import re
import sys
from pathlib import Path

from harness import Sandbox


def check_transcript(box, transcript, cwd):
    for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]:
        check_step(box, *step.split("\n", 1), cwd)


def check_step(box, command, expected, cwd):
    result = box.shell(command, cwd=cwd, check=False)
    if result.returncode or result.stdout != expected:
        diff = difflib.unified_diff(expected.splitlines(True), result.stdout.splitlines(True), "expected", "got")
        log = box.shell("tail -n 5 $MNT/errors.log", check=False).stdout
        raise AssertionError(f"$ {command}\nexit {result.returncode}\n{result.stderr}{''.join(diff)}{log}")


def check_case(case, env):
    parts = re.split(r"^-- (.+) --\n", case.read_text(), flags=re.M)
    files = dict(zip(parts[1::2], parts[2::2], strict=True))
    transcript = files.pop("run")
    with Sandbox(**env) as box:
        for name, text in files.items():
            box.write(name, text)
        check_transcript(box, transcript, box.mount() / "cubes/c")


def main(cases):
    failed = []
    for case in map(Path, cases):
        for env in {}, {"CUBOIDFS_PORTABLE": "1"}:
            try:
                check_case(case, env)
            except (AssertionError, OSError) as fault:
                failed.append(case.stem)
                print("FAIL", case.name, *env, f"\n{fault}")
                break
    print(f"{len(cases) - len(failed)} of {len(cases)} cases hold", *failed)
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
