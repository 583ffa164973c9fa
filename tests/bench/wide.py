#!/usr/bin/env python3
"""Times each feature beside DuckDB, on data unlike the star schema and the click log, and lists the worst first.

The cube has no cuboids, so both engines read every row: DuckDB its loaded table, in process, and we our flat table,
through the mount. Results are written as files, and exact ones must be equal.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import duckdb
from peer import timed
from race import Store, comparable

ROWS = """
select timestamp '2023-01-01' + to_seconds(hash(i, 1) % 63000000) as t,
    'shop ' || hash(i, 2) % 40 as shop,
    (pow((hash(i, 3) % 1000000) / 1e6, 12) * 100000)::int as skewed,
    'k' || md5((hash(i, 4) % {rows})::text)[:14] as wide_key,
    (hash(i, 5) % 1000000000000)::bigint as big_id,
    repeat(md5((hash(i, 6) % 200000)::text), 3) || ', "note"' as note,
    case when i % 9 > 0 then (hash(i, 7) % 100000 / 100)::decimal(10, 2) end as amount,
    (hash(i, 8) % 10000000) / 7e3 as reading
from range({rows}) rows(i)
"""
DEFINITION = """
[source]
path = {path}
[columns]
reading = float
[time]
column = t
zone = UTC
[dimensions]
shop
skewed
wide_key
big_id
note
[measures]
n = count(*)
total = sum(amount)
mean = avg(reading)
spread = stddev(reading)
linked = corr(reading, amount)
keys = count(distinct wide_key)
ids = count(distinct big_id)
about = approx_count_distinct(wide_key)
p95 = approx_percentile(reading, 0.95)
best = top_n(skewed, amount, 10)
last_note = max(note)
some = sum(amount) filter (where skewed > 10)
[cuboid all]
dimensions =
measures = n
"""
MEASURES = {
    "total": "sum(amount)",
    "mean": "avg(reading)",
    "spread": "stddev(reading)",
    "linked": "corr(reading, amount)",
    "keys": "count(distinct wide_key)",
    "ids": "count(distinct big_id)",
    "about": "approx_count_distinct(wide_key)",
    "p95": "approx_quantile(reading, 0.95)",
    "best": "approx_top_k(skewed, 10)",
    "last_note": "max(note)",
    "some": "sum(amount) filter (where skewed > 10)",
}
INEXACT = {"mean", "spread", "linked", "about", "p95", "best"}
GROUPS = {
    "skewed": "skewed",
    "wide_key": "wide_key",
    "big_id": "big_id",
    "note": "note",
    "day_start": "t::date",
    "month_start": "date_trunc('month', t)::date",
    "hour_of_day": "hour(t)",
}
SELECTS = {
    "like": "select count(*) as n from bench where note like '%abc%'",
    "like key": "select count(*) as n from bench where wide_key like '%abc%'",
    "text range": "select count(*) as n from bench where wide_key between 'k3' and 'k7'",
    "point": "select count(*) as n from bench where big_id = 123456789",
    "case": "select case when amount > 500 or skewed < 5 then 'a' else shop end as g, count(*) as n"
    " from bench group by 1 order by 1",
    "substring": "select substring(wide_key, 1, 3) as g, sum(amount) as s from bench group by 1 order by 1",
    "rollup": "select shop, skewed, count(*) as n from bench group by rollup (1, 2) order by 1, 2",
    "having": "select wide_key, count(*) as n from bench group by 1 having count(*) > 5 order by 1",
    "top groups": "select wide_key, sum(amount) as s from bench group by 1 order by 2 desc nulls last, 1 limit 10",
    "top rows": "select big_id, amount from bench order by big_id desc, amount limit 10",
    "some rows": "select t, wide_key, amount from bench where skewed = 77 order by 1, 2, 3",
    "sort rows": "select big_id, skewed from bench order by 1, 2",
    "window": "select max(r) as r from (select rank() over (partition by shop order by big_id) as r from bench) ranked",
    "running": "select skewed, sum(sum(amount)) over (order by skewed) as s from bench group by 1 order by 1",
    "subquery": "select count(*) as n from bench"
    " where skewed in (select skewed from bench group by 1 having count(*) < 50)",
    "join": "select count(*) as n from (select big_id from bench where shop = 'shop 1' group by 1) a"
    " join (select big_id from bench group by 1) b using (big_id)",
}
ENDINGS = {"tsv": "(delimiter '\t')", "jsonl": "(format json)"}
FORMATS = {
    "csv.gz": ("", "read_csv"),
    "csv.zst": ("", "read_csv"),
    "jsonl": ("(format json)", "read_json"),
    "parquet": ("", "read_parquet"),
}


def best(action, runs=2):
    return min(timed(action) for _ in range(runs))


class Survey:
    def __init__(self, scratch, rows, only):
        self.scratch, self.rows, self.only, self.results = scratch, rows, only, []
        self.db = duckdb.connect(str(scratch / "peer.duckdb"))
        self.db.execute("set enable_progress_bar = false")
        self.db.execute(f"create view generated as {ROWS.format(rows=rows)}")

    def wants(self, name):
        return re.search(self.only, name)

    def note(self, name, theirs, ours):
        self.results.append((theirs / ours, name, theirs, ours))

    def build(self, name, query, file, definition, options="", reader="read_csv", pattern="", settings=()):
        """Writes the query's rows to the file, loads them into both engines, and gives our store."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self.db.execute(f"copy ({query}) to '{folder / file}' {options}")
        store = Store(folder, definition.format(path=folder / file), folder / "store", settings)
        ours = store.build()[0]
        load = f"create or replace table loaded as from {reader}('{folder / file}{pattern}'); checkpoint"
        self.note(name, timed(lambda: self.db.execute(load)), ours)
        return store

    def builds(self):
        rows = f"from generated limit {max(self.rows // 4, 1000)}"
        ways = {f"build {kind}": (rows, f"rows.{kind}", DEFINITION, *how) for kind, how in FORMATS.items()}
        for codec in ["none", "zstd", "gzip", "snappy"]:
            settings = [f"storage.flat_codec = {codec}"]
            ways[f"build, {codec} blocks"] = (rows, "rows.csv", DEFINITION, "", "read_csv", "", settings)
        parts = f"select *, big_id % {min(self.rows // 100, 2000)} as part from ({rows})"
        ways["build many files"] = (parts, "parts", DEFINITION, "(partition_by part)", "read_csv", "/*/*.csv")
        names = [f"c{i}" for i in range(200)]
        cells = ", ".join(f"hash(i, {i}) % {2 + i * i} as {name}" for i, name in enumerate(names))
        wide = "\n".join(["[source]\npath = {path}\n[dimensions]", *names, "[measures]\nn = count(*)"])
        many = f"select {cells} from range({max(self.rows // 20, 1000)}) rows(i)"
        ways["build 200 columns"] = (many, "rows.csv", wide + "\n[cuboid all]\ndimensions =")
        ways["build 200 columns, planned"] = (many, "rows.csv", wide)
        for name, way in ways.items():
            if self.wants(name):
                shutil.rmtree(self.build(name, *way).path.parent)

    def query(self, name, read, sql, exact=True, options=""):
        if not self.wants(name):
            return
        out, results = self.scratch / "result", []
        theirs = best(lambda: self.db.execute(f"copy ({sql}) to '{out}' {options or '(format csv)'}"))
        self.note(name, theirs, best(lambda: results.append(read())))
        if exact and comparable(results[0]).split(b"\n", 1)[1] != comparable(out.read_bytes()).split(b"\n", 1)[1]:
            raise SystemExit(f"{name}: the result differs from DuckDB's")

    def paths(self, query):
        for name, formula in MEASURES.items():
            sql = f"select shop, {formula} from bench group by 1 order by 1"
            self.query(f"measure {name}", (query / f"select/{name}/by/shop.csv").read_bytes, sql, name not in INEXACT)
        for name, formula in GROUPS.items():
            sql = f"select {formula}, sum(amount) from bench group by 1 order by 1"
            self.query(f"by {name}", (query / f"select/total/by/{name}.csv").read_bytes, sql)
        for ending, options in ENDINGS.items():
            sql = "select shop, skewed, count(*) from bench group by all order by all"
            self.query(
                f"ending {ending}", (query / f"select/n/by/shop,skewed.{ending}").read_bytes, sql, False, options
            )
        for name in ["shop", "wide_key"]:
            sql = f"select distinct {name} from bench limit 10001"
            self.query(f"listing {name}", lambda name=name: os.listdir(query / name), sql, False)

    def queries(self):
        store = self.build("build csv", "from generated", "rows.csv", DEFINITION)
        self.db.execute("create table bench as select * replace (amount::decimal(10, 2) as amount) from loaded")
        with store.mounted() as cube:
            self.paths(cube / "query")
            for number, (name, sql) in enumerate(SELECTS.items()):
                (cube / f"../../queries/q{number}.sql").write_text(sql)
                self.query(f"sql {name}", (cube / f"../../queries/q{number}.csv").read_bytes, sql)
        for name in ["point", "substring"]:
            command = ["cuboidfs", "sql", store.path, SELECTS[name]]
            self.query(f"command {name}", lambda command=command: subprocess.check_output(command), SELECTS[name])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=float)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the names to time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        survey = Survey(Path(scratch), int(arguments.rows), arguments.only)
        survey.queries()
        survey.builds()
    print(f"{'':28}{'DuckDB ms':>12}{'cuboidfs ms':>12}")
    for ratio, name, theirs, ours in sorted(survey.results):
        print(f"{name:28}{theirs * 1e3:12.2f}{ours * 1e3:12.2f}{ratio:9.1f}x")


if __name__ == "__main__":
    main()
