"""Every SELECT gives what DuckDB gives for the same rows, in random cubes.

SEEDS=1-200 QUERIES=500 runs 100,000 of them.
"""

import math
import os
import unittest
from collections import Counter
from decimal import Decimal

import duckdb
from harness import Sandbox
from selects import Selects
from tables import FACT_TYPES, LOOKUP_TYPES
from world import World, parse_csv, spell

USUAL_SEEDS, USUAL_QUERIES = "1-4", "60"
SAMPLED_COLUMNS = {"int": ["i", "q", "shop % 100"], "decimal": ["d"], "text": ["a", "b", "code"], "date": ["due"]}


class SqlWorld(World):
    """A cube that holds every column and lookup. The reference has a table of the same name."""

    def __init__(self, box, seed):
        super().__init__(box, seed)
        model = self.model
        model.joins = {name: self.random.choice(["left", "left", "inner"]) for name in LOOKUP_TYPES}
        model.has_time = True
        model.reshape()
        model.dimensions += [name for name in FACT_TYPES if name not in model.dimensions]
        model.is_extended = self.rows.has_url_gaps = False
        self.zone = self.rows.zone if model.shifts else None

    def _some_rows(self):
        return self.rows.facts(self.random.choice([3, 20, 60, 60, 150, 150, 300, 5000]))

    def start(self):
        super().start()
        run = self.reference.execute
        run("set ieee_floating_point_ops = false")
        for name, types in LOOKUP_TYPES.items():
            run(f"create or replace table {name} as select * replace ({self._narrowed(types)}) from {name}")
        local = f"timezone('{self.zone}', timezone('UTC', t))" if self.zone else "t"
        types = {**FACT_TYPES, **{name: kind for types in LOOKUP_TYPES.values() for name, kind in types.items()}}
        run(
            f"create table {self.name} as select *, t::date as day_start, date_trunc('month', t)::date as month_start "
            f"from (select * replace ({self._narrowed(types)}, {local} as t) from flat)"
        )

    @staticmethod
    def _narrowed(types):
        return ", ".join(f"{name}::bigint as {name}" for name, kind in types.items() if kind == "int")

    def samples(self):
        def values(sql):
            rows = self.reference.execute(f"select distinct {sql} from facts where {sql} is not null order by 1")
            return [str(row[0]) for row in self.random.choices(rows.fetchall() or [None], k=6) if row]

        found = {kind: [value for sql in columns for value in values(sql)] for kind, columns in SAMPLED_COLUMNS.items()}
        return {
            "int": [f"({value})" for value in [*found["int"], 0]],
            "decimal": [f"({value})" for value in [*found["decimal"], "1.5", "-0.125"]],
            "float": ["cast(0 as double)", "2.5e0", "(-12.125e0)"],
            "text": ["'" + value.replace("'", "''") + "'" for value in [*found["text"], "north", ""]],
            "bool": ["true", "true", "false"],
            "date": [f"date '{value}'" for value in [*found["date"], "2024-01-01"]],
            "timestamp": [f"timestamp '{value}'" for value in [*values("t::timestamp"), "2024-01-01 00:00:00"]],
        }

    def expected(self, sql, is_optimized=True):
        try:
            if not is_optimized:
                self.reference.execute("pragma disable_optimizer")
            return [[spell(value) for value in row] for row in self.reference.execute(sql).fetchall()]
        finally:
            if not is_optimized:
                self.reference.execute("pragma enable_optimizer")

    def answer(self, sql):
        queries = self.box.mnt / "queries"
        (queries / "q.sql").write_text(f"set time zone '{self.zone}'; {sql}" if self.zone else sql)
        return parse_csv((queries / "q.raw.csv").read_bytes().decode())[1:]


def comparable(row, kinds):
    """The exact cells, with numbers by value, and then the inexact ones; NULL sorts first."""

    def cell(text, kind):
        is_number = kind in ("int", "decimal", "float", "inexact")
        return () if text is None else (Decimal(text) if is_number else text,)

    cells = [(kind == "inexact", cell(text, kind)) for text, kind in zip(row, kinds, strict=True)]
    return tuple([value for is_inexact, value in cells if is_inexact == wanted] for wanted in (False, True))


def is_close(ours, theirs):
    return ours == theirs or bool(ours and theirs and math.isclose(ours[0], theirs[0], rel_tol=1e-8, abs_tol=1e-6))


def find_difference(select, ours, theirs):
    if len(ours) != len(theirs):
        return f"{len(ours)} rows, not {len(theirs)}"
    if ours == theirs or (not select.is_ordered and Counter(map(tuple, ours)) == Counter(map(tuple, theirs))):
        return None
    tables = [[comparable(row, select.kinds) for row in rows] for rows in (ours, theirs)]
    for mine, wanted in zip(*(tables if select.is_ordered else map(sorted, tables)), strict=True):
        if mine[0] != wanted[0] or not all(map(is_close, mine[1], wanted[1])):
            return f"{mine}, not {wanted}"
    return None


class RandomSql(unittest.TestCase):
    compared = 0

    def check(self, world, select):
        try:
            theirs = world.expected(select.sql)
        except (duckdb.BinderException, duckdb.NotImplementedException, duckdb.DataError, duckdb.InternalException):
            return  # DuckDB lacks some joins, and its numbers overflow sooner
        try:
            ours = world.answer(select.sql)
            # DuckDB's optimizer gets a few wrong, such as date_trunc('hour', t) <> a time within an hour.
            difference = find_difference(select, ours, theirs) and find_difference(
                select, ours, world.expected(select.sql, is_optimized=False)
            )
        except OSError:
            difference = world.box.run("cuboidfs", "sql", "store", select.sql, check=False).stderr or world.last_error()
            if "is the same for all rows" in difference or "one key in two spellings" in difference:
                return
        self.compared += 1
        with self.subTest(cube=world.name):
            self.assertIsNone(difference, select.sql)

    def test_results_equal_the_reference(self):
        first, _, last = os.environ.get("SEEDS", USUAL_SEEDS).partition("-")
        seeds, queries = range(int(first), int(last or first) + 1), int(os.environ.get("QUERIES", USUAL_QUERIES))
        for seed in seeds:
            with Sandbox() as box:
                box.mount()
                world = SqlWorld(box, seed)
                world.start()
                selects = Selects(world, world.samples())
                for _ in range(queries):
                    self.check(world, selects.select())
        print(f"compared {self.compared} queries")
        self.assertGreater(self.compared, 0.9 * len(seeds) * queries)
