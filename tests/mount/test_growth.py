"""Logs that are caught at any byte: after each build, the cube answers as one that is built afresh."""

import os
import random

from harness import MountTest

DEFINITION = """[source]
path = *.log
{keys}
[lookup names]
path = names.csv
on = id = id
[time]
column = t
[dimensions]
kind
name
loud = upper(page)
[extended]
{extended}
[measures]
n = count(*)
pages = count(distinct page)
total = sum(v)
"""
CUBOIDS = (
    "[cuboid all]\n[cuboid kinds]\ndimensions = kind, name\nbuckets = 2\n[cuboid louds]\ndimensions = day_start, loud\n"
)
PATHS = ["total", "by/kind,name", "by/day_start,loud", "by/page"]
FIRST_SEED, LAST_SEED = map(int, os.environ.get("SEEDS", "1-2").split("-"))


class Growth(MountTest):
    def log_text(self, pick):
        lines = (
            f"2024-01-{1 + i // 9:02},{pick.randrange(12)},k{pick.randrange(3)},{pick.randrange(300)},"
            f"/page/{pick.randrange(10**4)}\n"
            for i in range(40)
        )
        return "t,id,kind,v,page\n" + "".join(lines)

    def answers(self, name):
        cube = self.box.mnt / "cubes" / name
        counts = [line for line in (cube / "status").read_text().splitlines() if line.startswith(("rows", "unmatched"))]
        return counts + [(cube / f"query/{path}.csv").read_text() for path in PATHS]

    def control(self, name, verb):
        (self.box.mnt / "cubes" / name / "control").write_text(verb)

    def follow(self, seed):
        pick = random.Random(seed)
        definition = DEFINITION.format(keys="history = keep" * (seed % 2), extended="v = id, last" * (seed % 3 == 1))
        self.box.write("cubes/c/cube.ini", definition + CUBOIDS)
        self.box.write("cubes/c/override.ini", f"segment.period = {pick.choice(['auto', 'day'])}\n")
        self.box.write("cubes/fresh/cube.ini", definition)
        self.control("c", "purge force")
        texts = {name: self.log_text(pick) for name in ("a.log", "b.log")}
        ends = {name: text.index("\n", 20) + 1 for name, text in texts.items()}
        for step in range(14):
            for name, text in texts.items():
                ends[name] += pick.choice([0, 1, 3, 40, 130])
                self.box.write(name, text[: ends[name]])
            if step == 9:  # rows that are read and then dropped make the build look for unused texts
                self.box.write("copy.log", texts["a.log"][: ends["a.log"]].rpartition("\n")[0] + "\n")
            self.control("c", "build")
            if step % 5 == 4:
                self.control("c", "merge")
            self.control("fresh", "purge force")
            self.control("fresh", "build")
            self.assertEqual(self.answers("c"), self.answers("fresh"), f"seed {seed}, step {step}")
        (self.box.store / "copy.log").unlink()

    def test_a_log_may_be_cut_anywhere(self):
        self.box.write("names.csv", "id,name\n" + "".join(f"{i},n{i % 4}\n" for i in range(10)))
        for name in "c", "fresh":
            self.box.write(f"cubes/{name}/override.ini", "planner.budget = 0\n")
        self.box.mount()
        for seed in range(FIRST_SEED, LAST_SEED + 1):
            self.follow(seed)
