"""A random cube on a real mount, the same rows in DuckDB, and changes that are made to both."""

import gzip
import json
import math
import re
from random import Random

import duckdb
from model import COMPUTED_DIMENSIONS, Model, random_settings
from tables import LOOKUP_KEYS, LOOKUP_TYPES, WIDER_TYPES, Rows, csv_file, csv_lines, json_lines

ROW_COUNTS = [1, 4, 20, 20, 150, 150, 150, 1500, 9000]
LARGE_ROW_COUNTS = [20, 5000, 40000, 90000]
REFERENCE_TYPES = {
    "int": "hugeint",
    **{f"decimal({n})": f"decimal({20 + n},{n})" for n in (1, 2, 3)},
    "float": "double",
    "epoch_s": "timestamp",
}
CSV_CELL = re.compile(r'("(?:[^"]|"")*"|[^,\n]*)([,\n])')


def parse_csv(text):
    """Rows of text, with None for NULL."""
    rows, row = [], []
    for cell, ending in CSV_CELL.findall(text):
        row.append(cell[1:-1].replace('""', '"') if cell.startswith('"') else cell or None)
        if ending == "\n":
            rows.append(row)
            row = []
    return rows


def spell(value):
    """One of DuckDB's values as a result shows it."""
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def cell_matches(cell, value):
    if not isinstance(value, float):
        return cell == spell(value)
    if cell is None or math.isnan(value):
        return cell is None and math.isnan(value)
    return math.isclose(float(cell), value, rel_tol=1e-9, abs_tol=1e-9)


class World:
    """`box` is a mounted Sandbox. In `reference` are the tables `facts` and each lookup, and `flat`, their join."""

    def __init__(self, box, seed, is_large=False):
        self.box, self.name, self.random = box, f"s{seed}", Random(seed)
        random = self.random
        self.cube = box.mnt / "cubes" / self.name
        self.rows = Rows(random, is_large)
        self._row_counts = LARGE_ROW_COUNTS if is_large else ROW_COUNTS
        self.history = []
        self._ending = random.choice(["csv", "csv", "csv", "jsonl"])
        self._is_mirror = random.random() < 0.5
        source_keys = {"path": f"{self.name}/part-*", "format": self._ending}
        self.model = Model(random, self.rows, {**source_keys, "history": "mirror" if self._is_mirror else "keep"})
        self.rows.has_url_gaps = not self.model.filter and "inner" not in self.model.joins.values()
        self._files, self._streamed, self._file_number = {}, [], 0
        self._lookups = {}
        self.reference = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.reference.execute("set timezone = 'UTC'")

    def start(self):
        for name in self.model.joins:
            self._write_lookup(name)
        for _ in range(self.random.choice([1, 1, 3])):
            self.add_file()
        self._write_definition()
        self._build()

    def change(self):
        changes = [self.add_file, self.append, self.append, self.compress, self.reshape, self.ingest, self.maintain]
        changes += [self.rename, self.widen, self.remount]
        changes += [self.remove_file] if len(self._files) > 1 and not self.rows.widened else []
        changes += [self.rewrite] * 2 if self._is_mirror else []
        changes += [self.change_lookup] * 2 if self._lookups else []
        change = self.random.choice(changes)
        self.history.append(change.__name__)
        change()
        self._build()

    def control(self, command):
        self.history.append(f"`{command}`")
        (self.cube / "control").write_text(command + "\n")

    def last_error(self):
        return "".join((self.box.mnt / "errors.log").read_text(errors="replace").splitlines()[-1:])

    def _some_rows(self):
        return self.rows.facts(self.random.choice(self._row_counts))

    def _lines(self, rows):
        return json_lines(rows, self.rows.types) if self._ending == "jsonl" else csv_lines(rows, self.rows.types)

    def _write_file(self, name, rows):
        self._files[name] = rows
        content = (csv_file(rows, self.rows.types) if self._ending == "csv" else self._lines(rows)).encode()
        content = content.removesuffix(b"\n" if self.random.random() < 0.3 else b"")
        self.box.write(name, gzip.compress(content, 1) if name.endswith(".gz") else content)

    def _write_lookup(self, name):
        self._lookups[name] = self.rows.lookup(name)
        rows = self.rows.with_duplicates(name, self._lookups[name], self.model.duplicates)
        self.box.write(f"{self.name}/{name}.csv", csv_file(rows, LOOKUP_TYPES[name]))

    def _write_definition(self):
        self.cube.mkdir(exist_ok=True)
        (self.cube / "cube.ini").write_text(self.model.ini(self.name, self.rows.declared_types))
        (self.cube / "override.ini").write_text(random_settings(self.random, self._row_counts is LARGE_ROW_COUNTS))

    def _some_file(self):
        return self.random.choice(sorted(self._files))

    def add_file(self):
        self._file_number += 1
        self._write_file(f"{self.name}/part-{self._file_number}.{self._ending}", self._some_rows())

    def append(self):
        name = self._some_file()
        self._write_file(name, self._files[name] + self._some_rows())

    def rewrite(self):
        name = self._some_file()
        self._write_file(name, self._files[name][1::2] + self._some_rows())

    def compress(self):
        name = self._some_file()
        content, is_packed = (self.box.store / name).read_bytes(), name.endswith(".gz")
        renamed = name.removesuffix(".gz") if is_packed else name + ".gz"
        (self.box.store / name).unlink()
        self.box.write(renamed, gzip.decompress(content) if is_packed else gzip.compress(content))
        self._files[renamed] = self._files.pop(name)

    def rename(self):
        name = self._some_file()
        renamed = name.replace("part-", "part-0")
        (self.box.store / name).rename(self.box.store / renamed)
        self._files[renamed] = self._files.pop(name)

    def widen(self):
        self.rows.widened.add(self.random.choice(list(WIDER_TYPES)))
        self._write_definition()
        self.append()

    def remount(self):
        self.box.unmount()
        self.box.mount()

    def remove_file(self):
        name = self._some_file()
        (self.box.store / name).unlink()
        del self._files[name]
        if not self._is_mirror:
            self.control("build")
            self.control(f"forget {name}")

    def change_lookup(self):
        self._write_lookup(self.random.choice(sorted(self._lookups)))

    def reshape(self):
        self.model.reshape()
        self._write_definition()

    def ingest(self):
        rows = self._some_rows()
        self._streamed += rows
        (self.cube / "ingest").write_text(json_lines(rows, self.rows.types))

    def maintain(self):
        times = [row["plain_t"] for row in self._files[self._some_file()] if row["t"] and self.model.has_time]
        period = " " + self.random.choice(times)[: self.random.choice([4, 7, 10])] if times else ""
        refreshes = [] if self._streamed else ["refresh", "refresh" + period]
        self.control(self.random.choice(["merge", "merge" + period, "optimize", *refreshes]))

    def _load(self, table, rows, types):
        file = self.box.root / "reference.json"
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        texts = dict.fromkeys(rows[0], "varchar")
        casts = ", ".join(
            f"{'plain_t' if name == 't' else name}::{REFERENCE_TYPES.get(kind, kind)} as {name}"
            for name, kind in types.items()
        )
        self.reference.execute(
            f"create or replace table {table} as select {casts} from read_json('{file}', columns={texts})"
        )

    def _build(self):
        self.control("build")
        self._load("facts", [row for rows in self._files.values() for row in rows] + self._streamed, self.rows.types)
        joins = ""
        for name, kind in self.model.joins.items():
            self._load(name, self._lookups[name], LOOKUP_TYPES[name])
            joins += f" {kind} join {name} on " + " and ".join(f"{left} = {right}" for left, right in LOOKUP_KEYS[name])
        computed = "".join(
            f", {sql} as {name}" for name, sql in COMPUTED_DIMENSIONS.items() if name in self.model.dimensions
        )
        self.reference.execute(
            f"create or replace table flat as select * {computed} "
            "from (select * replace (max(url) over host as url, max(note) over host as note) "
            f"from facts window host as (partition by item)) {joins} "
            f"where {self.model.filter or 'true'}"
        )
