#!/usr/bin/env python3
"""Times each feature beside DuckDB, on data unlike the star schema and the click log, and lists the worst first.

The cubes have no cuboids, so both engines read every row: DuckDB its loaded table, in process, and we our flat table,
through the mount with the result cache off. DuckDB writes each result as a file, and ours must agree with it.
A time is the best of a few runs. The first runs are shown too, since both engines keep things in memory.
What DuckDB cannot do without an extension is left out: xlsx, charts, PostgreSQL and Kafka.
"""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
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
"""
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
    "join": "select sum(a.n * b.n) as n from (select wide_key, count(*) as n from bench where shop = 'shop 1'"
    " group by 1) a join (select wide_key, count(*) as n from bench group by 1) b using (wide_key)",
    "upper": "select upper(shop) as g, max(length(note)) as m from bench group by 1 order by 1",
    "in list": "select count(*) as n from bench where big_id % 1000 in (1, 22, 333, 444, 555, 666, 777)",
    "two keys": "select skewed, cast(t as date) as d, sum(amount) as s from bench group by 1, 2"
    " order by 3 desc nulls last, 1, 2 limit 10",
    "distinct total": "select count(distinct big_id) as n from bench",
    "distinct by many": "select skewed, count(distinct wide_key) as n from bench group by 1 order by 1",
    "stddev by many": "select skewed, stddev(reading) as s from bench group by 1 order by 1",
    "corr by many": "select skewed, corr(reading, amount) as c from bench group by 1 having count(*) > 99 order by 1",
    "text by key": "select wide_key, max(shop) as s from bench group by 1 having count(*) > 7 order by 1",
    "float key": "select reading, count(*) as n from bench group by 1 having count(*) > 11 order by 1",
    "histogram": "select cast(floor(reading / 100) as int) as bin, count(*) as n from bench group by 1 order by 1",
    "top formula": "select big_id from bench order by reading * amount desc nulls last, 1 limit 10",
    "extremes": "select min(wide_key) as a, max(wide_key) as b, min(t) as c, max(reading) as d from bench",
    "top texts": "select wide_key, big_id from bench order by 1, 2 limit 10",
    "export": "select t, shop, wide_key, amount, reading from bench where skewed > 5000",
}
MEASURES = {
    "total": "sum(amount)",
    "mean": "avg(reading)",
    "spread": "stddev(reading)",
    "linked": "corr(reading, amount)",
    "keys": "count(distinct wide_key)",
    "ids": "count(distinct big_id)",
    "last_note": "max(note)",
    "some": "sum(amount) filter (where skewed > 10)",
}
SKETCHES = {  # DuckDB's sketch, which is timed, and the exact value that ours must be near
    "about": ("approx_count_distinct(wide_key)", "count(distinct wide_key)"),
    "p95": ("approx_quantile(reading, 0.95)", "quantile_cont(reading, 0.95)"),
}
GROUPS = {
    **{name: name for name in ["skewed", "wide_key", "big_id", "note"]},
    "day_start": "t::date",
    "month_start": "date_trunc('month', t)::date",
    "hour_of_day": "hour(t)",
}
ENDINGS = {"csv": "format csv", "raw.csv": "format csv", "tsv": "delimiter '\t'", "jsonl": "format json"}
MANY = [f"c{i}" for i in range(200)]
MANY_ROWS = (
    f"select {', '.join(f'hash(i, {i}) % {2 + i * i} as c{i}' for i in range(200))} from range({{rows}}) rows(i)"
)
MANY_DEFINITION = "\n".join(["[source]\npath = {path}\n[dimensions]", *MANY, "[measures]\nn = count(*)"])
TOTAL_ONLY = "\n[cuboid all]\ndimensions =\nmeasures = n"
LOG_ROWS = f"""
select '10.0.' || big_id % 256 || '.' || skewed % 256 || ' - - ' || strftime(t, '[%d/%b/%Y:%H:%M:%S +0000]')
    || ' "GET /' || skewed || ' HTTP/1.1" 200 ' || big_id % 100000 || ' "-" "' || shop || '"' from ({ROWS})
"""
LOG_DEFINITION = """
[source]
path = {path}
[time]
column = time
[dimensions]
remote_addr
path
status
user_agent
[measures]
n = count(*)
sent = sum(bytes)
"""
LOG_READER = """
select column0, strptime(column3 || column4, '[%d/%b/%Y:%H:%M:%S%z]'), split_part(column5, ' ', 2), column6, column7,
    column9 from read_csv('{path}', delim = ' ', header = false)
"""
HIVE_DEFINITION = DEFINITION.replace(
    "[columns]", "format = hive\ncolumns = t, shop, skewed, wide_key, big_id, note, amount, reading\n[columns]"
)
HIVE_OPTIONS = "delim '\x01', quote '', header false, nullstr '\\N'"


@dataclass
class Source:
    """A file, and how each engine loads it. It has one row for every `fraction` that are asked for."""

    file: str
    options: str = "format csv"
    reader: str = "from '{path}'"
    rows: str = ROWS
    fraction: int = 10
    definition: str = DEFINITION + TOTAL_ONLY
    settings: tuple = ()


MAIN = Source("all.csv", reader="select * replace (amount::decimal(10, 2) as amount) from '{path}'", fraction=1)
MANY_COLUMNS = Source("many.csv", rows=MANY_ROWS, fraction=40, definition=MANY_DEFINITION + TOTAL_ONLY)
CODECS = {
    codec: Source("rows.csv", reader=MAIN.reader, settings=(f"storage.flat_codec = {codec}",))
    for codec in ["none", "lz4", "zstd", "gzip", "snappy"]
}
BUILDS = {
    "csv.gz": Source("rows.csv.gz"),
    "csv.zst": Source("rows.csv.zst"),
    "jsonl": Source("rows.jsonl", "format json"),
    "parquet": Source("rows.parquet", "format parquet"),
    "hive": Source(
        "rows.hive",
        HIVE_OPTIONS,
        "from read_csv('{path}', delim = '\x01', quote = '', header = false, nullstr = '\\N')",
        definition=HIVE_DEFINITION + TOTAL_ONLY,
    ),
    "web log": Source("access.log", HIVE_OPTIONS, LOG_READER, LOG_ROWS, definition=LOG_DEFINITION + TOTAL_ONLY),
    "many files": Source(
        "parts",
        "partition_by part",
        "from '{path}/*/*.csv'",
        f"select *, big_id % least({{rows}} // 100, 2000) as part from ({ROWS}) order by part",
    ),
    "many Parquet files": Source(
        "parquets",
        "format parquet, partition_by part",
        "from '{path}/*/*.parquet'",
        f"select *, big_id % least({{rows}} // 100, 2000) as part from ({ROWS}) order by part",
    ),
    "200 columns, planned": Source("many.csv", rows=MANY_ROWS, fraction=40, definition=MANY_DEFINITION),
}
RUNS_MAX, RUNS_SECONDS = 5, 1


def runs(action):
    seconds = [timed(action), timed(action)]
    while len(seconds) < RUNS_MAX and sum(seconds) < RUNS_SECONDS:
        seconds.append(timed(action))
    return seconds


def cells_agree(ours, theirs, tolerance):
    """Only a float or a sketch may differ at all."""
    if ours == theirs or (tolerance is None and not re.search(rb"\.\d{5}", ours + theirs)):
        return ours == theirs or ours + b".0" == theirs
    return math.isclose(float(ours), float(theirs), rel_tol=tolerance or 1e-9, abs_tol=1e-12)


def agree(ours, theirs, tolerance=None):
    """Below their headers."""
    ours, theirs = (comparable(text).partition(b"\n")[2] for text in (ours, theirs))
    if ours == theirs:
        return True
    ours, theirs = ours.splitlines(), theirs.splitlines()
    return len(ours) == len(theirs) and all(
        cells_agree(*cells, tolerance)
        for lines in zip(ours, theirs, strict=True)
        if lines[0] != lines[1]
        for cells in zip(*(line.split(b",") for line in lines), strict=True)
    )


def leaders_agree(ours, theirs):
    """The first of each of our lists is one of DuckDB's."""
    firsts = [json.loads(line)["best"][0]["value"] for line in ours.splitlines()]
    return all(first in json.loads(line)["best"] for first, line in zip(firsts, theirs.splitlines(), strict=True))


class KeptStore(Store):
    def __init__(self, folder):
        self.path = folder / "store"


class Survey:
    def __init__(self, folder, rows, only):
        self.folder, self.rows, self.only, self.results = folder, rows, only, []
        self.out, self.room = folder / "result", bytearray()

    def wants(self, name):
        return re.search(self.only, name)

    def note(self, name, theirs, ours):
        times = "".join(f"{seconds * 1e3:12.2f}" for seconds in (theirs[0], ours[0], min(theirs), min(ours)))
        self.results.append((min(theirs) / min(ours), f"{name:28}{times}{min(theirs) / min(ours):9.2f}x"))
        print(self.results[-1][1], flush=True)

    def connect(self, home, **options):
        return duckdb.connect(str(home / "peer.duckdb"), **options).execute("set enable_progress_bar = false")

    def generate(self, source):
        path, partial = self.folder / source.file, self.folder / f"partial-{source.file}"
        if not path.exists():
            rows = source.rows.format(rows=max(self.rows // source.fraction, 1000))
            with self.connect(self.folder) as db:
                db.execute(f"copy ({rows}) to '{partial}' ({source.options})")
            partial.rename(path)
        for file in [path] if path.is_file() else path.rglob("*.*"):
            subprocess.run(["cat", file], stdout=subprocess.DEVNULL, check=True)
        return path

    def build(self, name, source):
        """Loads the source into both engines, unless they hold it and this is not to be timed. Gives their folder."""
        home = self.folder / re.sub(r"\W+", "-", name)
        if self.wants(name) or not (home / "built").exists():
            shutil.rmtree(home, ignore_errors=True)
            path = self.generate(source)
            store = Store(home, source.definition.format(path=path), home, source.settings)
            ours = store.build()[0]
            with self.connect(home) as db:
                load = f"create table bench as {source.reader.format(path=path)}; checkpoint"
                self.note(name, [timed(lambda: db.execute(load))], [ours])
                count = subprocess.check_output(["cuboidfs", "query", store.path, "bench", "select/n/total.csv"])
                if not agree(count, self.copy(db, "select count(*) from bench")):
                    raise SystemExit(f"{name}: the number of rows differs from DuckDB's")
            (home / "built").touch()
        return home

    def copy(self, db, sql):
        db.execute(f"copy ({sql}) to '{self.out}' (format csv)")
        return self.out.read_bytes()

    def read(self, file):
        """Into the same memory each time, since fresh pages are no cost of the engine."""
        with open(file, "rb", buffering=0) as result:
            size = os.fstat(result.fileno()).st_size
            if size > len(self.room):
                self.room = bytearray(size)
            return memoryview(self.room)[: result.readinto(self.room)]

    def race(self, name, ours, theirs, check=agree):
        """`ours` gives a result, and `theirs` writes one."""
        their_seconds, result = runs(theirs), {}
        our_seconds = runs(lambda: result.update(ours=ours()))
        given = result["ours"]
        if not check(given if isinstance(given, list) else bytes(given), self.out.read_bytes()):
            raise SystemExit(f"{name}: the result differs from DuckDB's")
        self.note(name, their_seconds, our_seconds)

    def queries(self, name, source, features):
        """A feature is its name, our path or else None, SQL, and perhaps DuckDB's format and a check."""
        wanted = [feature for feature in features if self.wants(feature[0])]
        if not wanted and not self.wants(name):
            return
        home = self.build(name, source)
        with self.connect(home, read_only=True) as db, KeptStore(home).mounted() as cube:
            for feature in wanted:
                self.query(db, cube, *feature)

    def query(self, db, cube, name, path, sql, options="format csv", check=agree, exact_sql=None):
        file = cube / "query" / path if path else cube / "../../queries" / (re.sub(r"\W+", "-", name) + ".csv")
        if not path:
            file.with_suffix(".sql").write_text(sql)
        self.race(
            name,
            lambda: os.listdir(file) if name.startswith("listing") else self.read(file),
            lambda: db.execute(f"copy ({sql}) to '{self.out}' ({options})"),
            (lambda ours, _: agree(ours, self.copy(db, exact_sql), 0.04)) if exact_sql else check,
        )

    def command(self, name, arguments, sql):
        """DuckDB opens its file for each query, but does not have to start a process."""

        def theirs():
            with self.connect(home, read_only=True) as db:
                self.copy(db, sql)

        if self.wants(name):
            home = self.folder / "build-csv"
            if not (home / "built").exists():
                self.build("build csv", MAIN)
            command = ["cuboidfs", arguments[0], home / "store", *arguments[1:]]
            self.race(name, lambda: subprocess.check_output(command), theirs)

    def run(self):
        self.queries("build csv", MAIN, main_features())
        for name in ["point", "substring"]:
            self.command(f"command {name}", ["sql", SELECTS[name]], SELECTS[name])
        self.command("command path", ["query", "bench", "select/total/by/shop.csv"], by_shop("sum(amount)"))
        self.queries("build 200 columns", MANY_COLUMNS, many_column_features())
        for codec, source in CODECS.items():
            feature = (f"read {codec} blocks", "select/total/by/shop.csv", by_shop("sum(amount)"))
            self.queries(f"build {codec} blocks", source, [feature])
        for name, source in BUILDS.items():
            if self.wants(f"build {name}"):
                shutil.rmtree(self.build(f"build {name}", source))


def by_shop(formula):
    return f"select shop, {formula} from bench group by 1 order by 1"


def listing_agrees(names, theirs):
    values = theirs.decode().splitlines()[1:]
    return sorted(names) == sorted(values) if len(values) <= 10000 else len(names) == 1


def main_features():
    for name, formula in MEASURES.items():
        yield f"measure {name}", f"select/{name}/by/shop.csv", by_shop(formula)
    for name, (sketch, exact) in SKETCHES.items():
        yield f"measure {name}", f"select/{name}/by/shop.csv", by_shop(sketch), "format csv", None, by_shop(exact)
    weights = "select shop, skewed, sum(amount) as weight from bench group by all"
    best = f"select shop, arg_max(skewed, weight, 10) as best from ({weights}) group by 1 order by 1"
    yield "measure best", "select/best/by/shop.jsonl", best, "format json", leaders_agree
    for name, formula in GROUPS.items():
        sql = f"select {formula}, sum(amount) from bench group by 1 order by 1"
        yield f"by {name}", f"select/total/by/{name}.csv", sql
    for ending, options in ENDINGS.items():
        sql = "select shop, skewed, count(*) as n from bench group by all order by all"
        yield f"ending {ending}", f"select/n/by/shop,skewed.{ending}", sql, options
    for name in ["shop", "wide_key"]:
        yield f"listing {name}", name, f"select distinct {name} from bench limit 10001", "format csv", listing_agrees
    for name, sql in SELECTS.items():
        yield f"sql {name}", None, sql


def many_column_features():
    sums = ", ".join(f"sum({name}) as {name}" for name in MANY)
    yield "200 columns, sums", None, f"select {sums} from bench"
    yield "200 columns, rows", None, "select * from bench where c20 = 7"
    sql = "select c7, c150, count(*) from bench where c3 = 1 group by all order by all"
    yield "200 columns, path", "c3/1/by/c7,c150.csv", sql


def main(make_survey=Survey):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=float)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the names to time")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the data and both engines' files between runs")
    arguments = parser.parse_args()
    heading = f"{'ms':28}{'DuckDB first':>12}{'our first':>12}{'DuckDB':>12}{'cuboidfs':>12}"
    print(heading)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch, str(int(arguments.rows))).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        survey = make_survey(folder, int(arguments.rows), arguments.only)
        survey.run()
    print(f"\n{heading}", *(line for _, line in sorted(survey.results)), sep="\n")


if __name__ == "__main__":
    main()
