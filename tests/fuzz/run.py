#!/usr/bin/env python3
"""Fuzzes each target with libFuzzer, ASan and UBSan:  tests/fuzz/run.py SECONDS [TARGET...]

SECONDS are those of the fuzzer's CPU time, so that a busy machine fuzzes as much as an idle one. It starts from
kept/TARGET.txt and from what earlier runs found in the build folder, and then adds a few of the inputs that reach new
code to that file. It prints an input that shows a fault as a line for that file.
"""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

KEPT = Path(__file__).resolve().parent / "kept"
ROOT = KEPT.parents[2]
BUILD = ROOT / "_build-fuzz"
ADDED_INPUTS_MAX = 50
ADDED_BYTES_MAX = 200
# SQL that nests as deeply as it may takes under 2 MiB of stack, but over 8 with clang's ASan.
STACK_BYTES = 64 << 20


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


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for_cpu(process, seconds):
    """Asks the fuzzer to end once it has used `seconds`. Returns what it used."""
    used = 0
    while used < seconds and process.poll() is None:
        used = cpu_seconds(process.pid)
        time.sleep(0.2)
    process.send_signal(signal.SIGUSR1)
    process.wait()
    return used


def fuzz(target, seconds, scratch):
    kept, found, log = KEPT / f"{target}.txt", BUILD / "found" / target, BUILD / f"{target}.log"
    old, faults, work = (scratch / name for name in ("old", "faults", "work"))
    for folder in old, found, faults, work:
        folder.mkdir(parents=True, exist_ok=True)
    for number, line in enumerate(kept.read_text().splitlines()):
        (old / f"kept-{number}").write_bytes(unquote_to_bytes(line))
    env = {**os.environ, "FUZZ_TARGET": target, "FUZZ_FOLDER": str(work), "G_SLICE": "always-malloc"}
    command = [shutil.copy(BUILD / "fuzzer", scratch), f"-artifact_prefix={faults}/", "-timeout=60", "-print_funcs=0"]

    with log.open("w") as output:
        process = subprocess.Popen([*command, "-print_final_stats=1", found, old], env=env, stderr=output)
        used = wait_for_cpu(process, seconds)
    text = log.read_text(errors="replace")
    runs, edges = re.findall(r"executed_units: (\d+)", text) or ["?"], re.findall(r" cov: (\d+)", text) or ["?"]
    print(f"{target}: {runs[-1]} inputs in {used:.0f} s of CPU, {edges[-1]} edges", flush=True)
    if process.returncode:
        print(f"{target} fails, see {log}:", *map(line_of, faults.iterdir()), flush=True)
        return False
    merge = [*command, "-merge=1", "-use_counters=0", f"-max_len={ADDED_BYTES_MAX}", old, found]
    subprocess.run(merge, env=env, stderr=subprocess.DEVNULL, check=True)
    added = sorted(file for file in old.iterdir() if not file.name.startswith("kept-"))
    with kept.open("a") as output:
        output.writelines(map(line_of, added[:ADDED_INPUTS_MAX]))
    return True


def main(seconds, *targets):
    build()
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    results = []
    for target in targets or sorted(file.stem for file in KEPT.glob("*.txt")):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(fuzz(target, float(seconds), Path(scratch)))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
