#!/usr/bin/env python3
"""Fuzzes each target with libFuzzer, ASan and UBSan:  tests/fuzz/run.py SECONDS [TARGET...]

It starts from kept/TARGET.txt and adds a few of the inputs that reach new code. It prints an input that shows a fault
as a line for that file.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

KEPT = Path(__file__).resolve().parent / "kept"
ROOT = KEPT.parents[2]
BUILD = ROOT / "_build-fuzz"
ADDED_INPUTS_MAX = 100
ADDED_BYTES_MAX = 200


def build():
    if not (BUILD / "Makefile").exists():
        BUILD.mkdir(exist_ok=True)
        subprocess.run(["autoreconf", "-i"], cwd=ROOT, check=True)
        # clang, unlike gcc and the next C standard, objects to adding 0 to the NULL of an empty array.
        options = [
            "CC=clang",
            "CFLAGS=-O1 -g1 -fno-sanitize=pointer-overflow",
            "--with-sanitizer=fuzzer-no-link,address,undefined",
        ]
        subprocess.run([ROOT / "configure", "-q", *options], cwd=BUILD, check=True)
    subprocess.run(["make", "-s", "fuzzer"], cwd=BUILD, check=True)


def line_of(file):
    return quote_from_bytes(file.read_bytes(), safe="!\"#$&'()*+,/:;<=>?@[\\]^{|}") + "\n"


def fuzz(target, seconds, scratch):
    kept = KEPT / f"{target}.txt"
    old, found, faults, work = (scratch / name for name in ("old", "found", "faults", "work"))
    for folder in old, found, faults, work:
        folder.mkdir()
    for number, line in enumerate(kept.read_text().splitlines()):
        (old / f"kept-{number}").write_bytes(unquote_to_bytes(line))

    def run(*arguments):
        env = {**os.environ, "FUZZ_TARGET": target, "FUZZ_FOLDER": str(work), "G_SLICE": "always-malloc"}
        command = [BUILD / "fuzzer", f"-artifact_prefix={faults}/", "-timeout=20", "-verbosity=0", *arguments]
        return subprocess.run(command, env=env, check=False).returncode == 0

    is_clean = run(f"-max_total_time={seconds}", "-print_final_stats=1", "-print_funcs=0", found, old)
    for fault in faults.iterdir():
        print(f"{target} fails on: {line_of(fault)}")
    if is_clean and run("-merge=1", "-use_counters=0", f"-max_len={ADDED_BYTES_MAX}", old, found):
        added = sorted(file for file in old.iterdir() if not file.name.startswith("kept-"))
        with kept.open("a") as output:
            output.writelines(map(line_of, added[:ADDED_INPUTS_MAX]))
    return is_clean


def main(seconds, *targets):
    build()
    results = []
    for target in targets or sorted(file.stem for file in KEPT.glob("*.txt")):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(fuzz(target, seconds, Path(scratch)))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
