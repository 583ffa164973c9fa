"""Sources over time: real logrotate, and seeded random histories against a plain model."""

import gzip
import os
import random
import shutil
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from harness import MountTest

CUBE = """[source]
path = {name}/*
{history}
[time]
column = t
[dimensions]
id
g
[extended]
latest = g, last
[measures]
v = sum(v)
users = count(distinct g)
{more}
[cuboid groups]
dimensions = g
"""
HEADER = "t,id,g,latest,w,v\n"


def read_result(cube, path):
    return [line.split(",") for line in (cube / "query" / path).read_text().splitlines()[1:]]


class Logrotate(MountTest):
    DEFINITION = "[time]\ncolumn = t\n[dimensions]\nn\n[measures]\nlines = count(*)\n"
    MODES = (
        "create",
        "nocreate",
        "copytruncate",
        "copy",
        "renamecopy",
        "create\ncompress",
        "create\ncompress\ndelaycompress",
        "copytruncate\ncompress",
        "copy\ncompress",
        "create\ndateext\ndateformat -%s",
    )

    def check_mode(self, name, mode):
        log = self.box.write(f"{name}/app.log", "")
        rules = self.box.write(f"{name}.conf", f"{log} {{\nrotate 2\n{mode}\n}}\n")
        self.box.write(f"cubes/{name}/cube.ini", f"[source]\npath = {name}/app.log*\n" + self.DEFINITION)
        cube = self.box.mnt / "cubes" / name
        written = 0

        def write_line():
            nonlocal written
            with log.open("a") as file:
                file.write(f'{{"t": "2024-01-01 00:00:{written // 2:02}", "n": {written}}}\n')
            written += 1

        for _ in range(1 if "dateext" in mode else 4):
            write_line()
            write_line()
            (cube / "control").write_text("build")
            write_line()
            self.box.run("logrotate", "--force", "--state", self.box.root / "state", rules)
            (cube / "control").write_text("build")
            self.assertEqual(read_result(cube, "by/n.csv"), [[str(n), "1"] for n in range(written)])

    def test_every_line_counts_once_in_each_mode(self):
        self.box.env["PATH"] += ":/usr/sbin"
        self.box.mount()
        for number, mode in enumerate(self.MODES):
            with self.subTest(mode=mode):
                self.check_mode(f"log{number}", mode)


def parse_rows(text):
    return [(int(id_), g, Decimal(v), t) for t, id_, g, *_, v in (line.split(",") for line in text.splitlines()[1:])]


@dataclass
class Log:
    """One file's content through all its names. Each has its own year, so that no event is ambiguous."""

    year: int
    path: Path
    text: str = HEADER
    copies: list[Path] = field(default_factory=list)

    def save(self):
        self.path.write_bytes(gzip.compress(self.text.encode()) if self.path.suffix == ".gz" else self.text.encode())

    def remove_copies(self):
        while self.copies:
            self.copies.pop().unlink()


class World:
    """Changes files at random, and knows which rows the cube must hold."""

    def __init__(self, box, name, seed):
        self.box, self.name, self.random = box, name, random.Random(seed)
        self.history = ("", "history = keep", "history = mirror")[seed % 3]
        self.cube = box.mnt / "cubes" / name
        self.logs, self.gone, self.streamed = [], {}, []
        self.counter, self.year, self.reads_w = 0, 1950, False
        self.define()
        self.create()

    def define(self):
        more = "w = sum(w)" if self.reads_w else ""
        text = CUBE.format(name=self.name, history=self.history, more=more)
        self.box.write(f"cubes/{self.name}/cube.ini", text)

    def number(self):
        self.counter += 1
        return self.counter

    def line(self, year, day=None):
        """No two have the same time."""
        value = self.random.choice([self.random.randint(1, 99)] * 30 + ["0.5", "1.25"])
        day = day or f"{self.random.randint(1, 12):02}-{self.random.randint(1, 28):02}"
        id_ = self.number()
        return f"{year}-{day} 12:00:00.{id_:06},{id_},g{self.random.randint(0, id_ // 4)},n{id_},1,{value}\n"

    def lines(self, year):
        return "".join(self.line(year) for _ in range(self.random.choice([1, 2, 5, 300])))

    def new_path(self, suffix=".csv"):
        return self.box.write(f"{self.name}/{self.random.randint(0, 99)}-{self.number()}{suffix}", "")

    def fill(self, log):
        log.text = HEADER + self.line(log.year, "03-01") + self.line(log.year, "09-01") + self.lines(log.year)
        log.save()

    def create(self, _=None):
        self.year += 1
        self.logs.append(Log(self.year, self.new_path()))
        self.fill(self.logs[-1])

    def grow(self, log):
        log.text += ("" if log.text.endswith("\n") else self.random.choice(["\n", "0\n"])) + self.lines(log.year)
        log.text = log.text[:-1] if self.random.random() < 0.4 else log.text
        log.save()

    def rename(self, log):
        log.path.unlink()
        log.path = self.new_path(self.random.choice([".csv", ".csv.gz"]))
        log.save()

    def rotate(self, log):
        self.rename(log)
        self.grow(log)

    def copy(self, log):
        log.copies.append(shutil.copy(log.path, self.new_path(log.path.suffix)))

    def rewrite(self, log):
        log.remove_copies()
        if "keep" in self.history:
            self.gone.setdefault(log.path.name, []).extend(parse_rows(log.text))
        self.fill(log)

    def vanish(self, log):
        log.remove_copies()
        log.path.unlink()
        self.logs.remove(log)
        if "mirror" not in self.history:
            self.gone.setdefault(log.path.name, []).extend(parse_rows(log.text))

    def ingest(self, _):
        text = self.lines(2030)
        (self.cube / "ingest").write_text(text)
        self.streamed += parse_rows(HEADER + text)

    def set_period(self, _):
        self.box.write(f"cubes/{self.name}/override.ini", f"segment.period = {self.random.choice(['auto', 'year'])}")

    def control(self, command):
        (self.cube / "control").write_text(command)

    def step(self):
        changes = [self.create, self.rename, self.rotate, self.copy, self.rewrite, self.vanish, self.set_period]
        for log in self.random.sample(self.logs, min(len(self.logs), 2)) or [None]:
            self.random.choice(changes + [self.grow, self.ingest] * 2 if log else [self.create])(log)
        if not self.gone and self.random.random() < 0.2:
            self.reads_w = not self.reads_w
            self.define()
        self.control(self.random.choice(["build"] * 5 + ["refresh"]))
        if self.random.random() < 0.1:
            self.control("merge")
        if self.gone and self.random.random() < 0.3:
            name = self.random.choice(sorted(self.gone))
            self.control(f"forget {self.name}/{name}")
            del self.gone[name]

    def rows(self):
        held = [row for log in self.logs for row in parse_rows(log.text)]
        return held + [row for rows in self.gone.values() for row in rows] + self.streamed


class RandomHistories(MountTest):
    """HISTORY_SEEDS=N tries more of them."""

    def check_rows(self, world):
        rows = world.rows()
        found = read_result(world.cube, "select/v/by/id,g.csv")
        self.assertEqual([(int(id_), g, Decimal(v)) for id_, g, v in found], sorted(row[:3] for row in rows))
        sums, latest = Counter(), {}
        for id_, g, v, _ in sorted(rows, key=lambda row: row[3]):
            sums[g] += v
            latest[g] = f"n{id_}"
        self.assertEqual({g: name for g, name, _ in read_result(world.cube, "select/v/by/g,latest.csv")}, latest)
        self.assertEqual({g: Decimal(v) for g, v in read_result(world.cube, "select/v/by/g.csv")}, sums)
        self.assertEqual(read_result(world.cube, "select/users/total.csv"), [[str(len(sums))]])
        self.assertIn("state: ready", (world.cube / "status").read_text())

    def test_the_cube_holds_the_rows_of_the_model(self):
        self.box.mount()
        for seed in range(int(os.environ.get("HISTORY_SEEDS", "3"))):
            with self.subTest(seed=seed):
                world = World(self.box, f"c{seed}", seed)
                world.control("build")
                for _ in range(25):
                    world.step()
                    self.check_rows(world)
