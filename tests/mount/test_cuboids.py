"""Which cuboids a cube gets, and that however they are made, results equal those of the flat table."""

import csv
import random
import re
from collections import Counter

from harness import MountTest, wait_until

MODEL = """[source]
path = rows-*.csv
[lookup cities]
path = cities.csv
on = city = id
[time]
column = t
zone = UTC
[dimensions]
city
land
kind
size = case when v > 50 then 'big' else 'small' end
user
[measures]
n = count(*)
v = sum(v)
users = count(distinct user)
"""

CUBOIDS = """[cuboid weeks]
dimensions = week_start, kind
[cuboid months]
dimensions = month_start, kind
[group g]
dimensions = day_start, land, city, kind, size
hierarchy = land > city
max_dimensions = 3
"""

PATHS = ["total", "by/land,kind", "kind/k1/by/month_start", "by/week_start", "size/big/by/city", "by/day_start,size"]


class CuboidTest(MountTest):
    def setUp(self):
        super().setUp()
        self.random = random.Random(1)
        self.cube = self.box.mnt / "cubes/c"
        self.box.write("cities.csv", "id,land\n" + "".join(f"{i},land {i % 4}\n" for i in range(19)))

    def add_rows(self, name, count):
        pick = self.random.randrange
        lines = (
            f"2024-{pick(1, 4):02}-{pick(1, 29):02} {pick(24):02}:10:00,"
            f"{pick(20)},k{pick(3)},{pick(5000)},{pick(100)}\n"
            for _ in range(count)
        )
        self.box.write(f"rows-{name}.csv", "t,city,kind,user,v\n" + "".join(lines))

    def start(self, definition, settings=""):
        self.box.write("config.ini", "query.timezone = Asia/Kolkata\n")
        self.box.write("cubes/flat/cube.ini", MODEL)
        self.box.write("cubes/flat/override.ini", "planner.budget = 0\n")
        self.box.write("cubes/c/cube.ini", definition)
        self.box.write("cubes/c/override.ini", settings)
        self.box.mount()
        return self.control("build")

    def control(self, verb):
        """Returns the job's log."""
        (self.cube / "control").write_text(verb + "\n")
        return max((self.box.mnt / "jobs").iterdir(), key=lambda log: int(log.stem)).read_text()

    def cuboids(self):
        with (self.cube / "cuboids.csv").open() as file:
            return list(csv.DictReader(file))

    def server_of(self, path):
        return (self.cube / f"query/{path}.explain").read_text().splitlines()[0].removeprefix("cuboid: ")

    def assert_results_are_the_flat_tables(self):
        flat = self.box.mnt / "cubes/flat"
        (flat / "control").write_text("build\n")
        for path in PATHS:
            self.assertEqual((self.cube / f"query/{path}.csv").read_text(), (flat / f"query/{path}.csv").read_text())


class Declared(CuboidTest):
    def test_every_algorithm_gives_the_same(self):
        self.add_rows(1, 5000)
        self.start(MODEL + CUBOIDS)
        for setting, reason in (
            ("inmem", "inmem, as build"),
            ("layer", "layer, as build"),
            ("auto", "layer, as by a sample"),
        ):
            (self.cube / "override.ini").write_text(f"build.algorithm = {setting}\n")
            self.control("purge")
            log = self.control("build")
            self.assertIn(f"algorithm: {reason}", log)
            self.assertEqual("from g:" in log, setting != "inmem")
            self.assertNotRegex(log, "cuboid months:.* from weeks")
            self.assertNotIn("flat", map(self.server_of, PATHS))
            self.assert_results_are_the_flat_tables()

    def test_a_long_tail_of_skewed_ids_is_foreseen(self):
        """They have over a third as many values as there are rows, so they are no parent."""
        self.box.write("ids.csv", "id\n" + "".join(f"u{int(3e7 ** self.random.random())}\n" for _ in range(200000)))
        definition = "[source]\npath = ids.csv\n[measures]\nn = count(*)\n[cuboid ids]\ndimensions = id\n[cuboid all]\n"
        self.assertIn("algorithm: inmem", self.start(definition))

    def test_a_change_rebuilds_only_what_depends_on_it(self):
        self.add_rows(1, 1000)
        self.start(MODEL + "[cuboid days]\ndimensions = day_start\n[cuboid lands]\ndimensions = land\n")

        def rebuilt():
            log = self.control("build")
            return [name for name in ("days", "lands", "kinds") if re.search(rf"cuboid {name}: \d+ rows", log)]

        self.box.write("cities.csv", "id,land\n1,here\n")
        self.assertEqual(rebuilt(), ["lands"])
        (self.cube / "override.ini").write_text("query.timezone = Europe/Oslo\n")
        self.assertEqual(rebuilt(), ["days"])
        with (self.cube / "cube.ini").open("a") as definition:
            definition.write("[cuboid kinds]\ndimensions = kind\n")
        self.add_rows(2, 10)
        self.assertEqual(rebuilt(), ["kinds"])
        (self.cube / "override.ini").write_text("")
        self.assertEqual(rebuilt(), ["days"])
        self.assert_results_are_the_flat_tables()

    def test_buckets_and_added_rows_change_no_result(self):
        self.add_rows(0, 60000)
        wide = "dimensions = day_start, city, kind, size, user\n"
        self.start(
            MODEL + f"[cuboid own]\n{wide}buckets = 1\n[cuboid split]\ndimensions = land, kind\nbucket_key = user\n"
            "[cuboid whole]\ndimensions = size, city\nbucket_key = city\nbuckets = 3\n"
        )
        rows = self.cuboids()[0]["rows"]
        header, *lines = (self.box.store / "rows-0.csv").read_text().splitlines(keepends=True)

        def repeat_rows(batch):
            self.box.write(f"rows-{batch}.csv", "".join([header, *lines[batch::1000]]))
            self.assertNotRegex(self.control("build"), r"cuboid own: merging \d+ runs, \d{5} rows")

        for batch in range(1, 6):
            repeat_rows(batch)
        self.assertEqual(self.server_of("size/big/by/city"), "whole")
        self.assertEqual(self.server_of("by/land,kind"), "split")
        self.assert_results_are_the_flat_tables()
        self.control("merge")
        self.assertEqual(self.cuboids()[0]["rows"], rows)
        repeat_rows(6)
        wait_until(lambda: self.cuboids()[0]["rows"] == rows, "the quiet cube's runs are merged")
        self.assert_results_are_the_flat_tables()


class Deltas(CuboidTest):
    """Distinct counts and top rows of a cuboid that has several runs, with sets of each kind that can be stored."""

    DEFINITION = """[source]
path = rows-*.csv
[dimensions]
a
b
[measures]
n = count(*)
gain = sum(dense - 3000)
dense = count(distinct dense)
runs = count(distinct run)
sparse = count(distinct sparse)
wide = count(distinct wide)
some = count(distinct dense) filter (where dense % 7 = 0)
[cuboid few]
dimensions = a
[cuboid many]
dimensions = a, b
[cuboid split]
dimensions = b
bucket_key = a
"""

    def add_rows(self, name, count):
        pick = self.random.randrange
        lines = (
            f"{pick(3) or ''},{pick(40000) or ''},{pick(50000)},{pick(9000)},"
            f"{pick(200000) * 90},{pick(-9, 10**5) << 33}\n"
            for _ in range(count)
        )
        self.box.write(f"rows-{name}.csv", "a,b,dense,run,sparse,wide\n" + "".join(lines))

    def test_counts_are_those_of_the_flat_table(self):
        self.add_rows(0, 120000)
        padding = "".join(f"wide{i} = count(distinct wide + {i})\n" for i in range(8))  # small runs are always merged
        definition = self.DEFINITION.replace("[cuboid few]", padding + "[cuboid few]")
        self.box.write("cubes/c/cube.ini", definition)
        self.box.write("cubes/flat/cube.ini", definition.split("[cuboid")[0])
        self.box.write("cubes/flat/override.ini", "planner.budget = 0\n")
        self.box.run("cuboidfs", "build", "store", "c")
        for batch, count in enumerate((10000, 300), 1):
            self.add_rows(batch, count)
            self.box.run("cuboidfs", "build", "store", "c")
        self.box.run("cuboidfs", "build", "store", "flat")
        self.assertIn("rows read: 6", self.box.run("cuboidfs", "query", "store", "c", "by/a.explain").stdout)
        tops = [f"{pin}sort/-{by}/limit/30/by/a,b.csv" for pin in ("", "a/1/") for by in ("n", "dense", "gain")]
        for path in "by/a.csv", "by/a,b.csv", "a/1/by/b.csv", "by/b.csv", "total.csv", *tops:
            results = [self.box.run("cuboidfs", "query", "store", cube, path).stdout for cube in ("c", "flat")]
            self.assertTrue(results[0] == results[1], path)


class Planned(CuboidTest):
    def test_an_untuned_cube_gets_cuboids_within_the_budget(self):
        self.add_rows(1, 100000)
        self.start(MODEL, "planner.budget = 0.5\n")
        self.assertNotEqual(self.server_of("select/n/by/land,kind"), "flat")
        with (self.cube / "segments.csv").open() as file:
            flat_bytes = sum(int(segment["bytes"]) for segment in csv.DictReader(file))
        self.assertLessEqual(sum(int(cuboid["bytes"]) for cuboid in self.cuboids()), flat_bytes / 2)
        self.assert_results_are_the_flat_tables()
        self.assertIn("nothing to do", self.control("build"))

    def test_optimize_learns_from_queries_and_saved_ones_stay(self):
        self.add_rows(1, 30000)
        self.start(MODEL)
        (self.box.mnt / "queries/peak.sql").write_text("select user, max(v * 2) from c group by 1")
        (self.cube / "query/kind/k1/select/v/by/user.csv").read_text()
        self.control("optimize")
        self.add_rows(2, 70000)
        self.control("build")
        self.assertEqual(self.server_of("kind/k2/select/v/by/user"), "learned-1")
        self.assertIn("cuboid: saved-1", (self.box.mnt / "queries/peak.explain").read_text())
        self.assert_results_are_the_flat_tables()
        (self.box.mnt / "queries/peak.sql").unlink()
        self.box.unmount()
        self.box.mount()
        self.control("optimize")
        self.assertNotIn("saved", {cuboid["origin"] for cuboid in self.cuboids()})

    def test_optimize_remembers_the_queries_of_an_earlier_mount(self):
        self.add_rows(1, 30000)
        self.start(MODEL)
        (self.cube / "query/kind/k1/select/v/by/user.csv").read_text()
        self.box.unmount()
        self.box.mount()
        self.control("optimize")
        self.assertEqual(self.server_of("kind/k2/select/v/by/user"), "learned-1")

    def test_a_saved_query_over_functions_gets_a_cuboid_unless_they_may_fail(self):
        self.add_rows(1, 3000)
        self.start(MODEL)
        queries = self.box.mnt / "queries"
        (queries / "safe.sql").write_text(
            "select city, sum(round(v * 1.25, 1)) a, max(abs(v % 7 - 9)) b, count(*) filter (where kind ilike 'K1%') c,"
            " sum(length(trim(land) || kind)) d from c group by 1 order by 1"
        )
        (queries / "risky.sql").write_text("select kind, sum(ln(v)) from c where v > 0 group by 1")
        self.control("optimize")
        self.add_rows(2, 3000)
        self.control("build")
        self.assertIn("cuboid: saved-1", (queries / "safe.explain").read_text())
        self.assertIn("cuboid: flat", (queries / "risky.explain").read_text())
        self.box.shell(
            "echo build flat > control; sed 's/from c/from flat/' queries/safe.sql > queries/flat.sql", cwd=self.box.mnt
        )
        self.assertEqual((queries / "safe.csv").read_text(), (queries / "flat.csv").read_text())

    def test_200_dimensions(self):
        names = [f"d{i}" for i in range(200)]
        rows = [[self.random.randrange(3) for _ in names] for _ in range(3000)]
        self.box.write("wide.csv", "\n".join(",".join(map(str, row)) for row in [names, *rows]))
        model = "[source]\npath = wide.csv\n[measures]\nn = count(*)\n[dimensions]\n" + "\n".join(names) + "\n"
        expected = "d199,n\n" + "".join(f"{d},{sum(row[199] == d for row in rows)}\n" for d in range(3))
        self.start(model)
        self.assertTrue(self.cuboids())
        every = f"dimensions = {', '.join(names)}\n"
        (self.cube / "cube.ini").write_text(f"{model}[group g]\n{every}")
        self.assertRaises(OSError, self.control, "build")
        self.assertIn("makes over 4096 cuboids", (self.box.mnt / "errors.log").read_text())
        (self.cube / "cube.ini").write_text(
            f"{model}[cuboid all]\n{every}[group g]\n{every}joint = {' + '.join(names[:198])}\n"
        )
        self.control("build")
        self.assertEqual(len(self.cuboids()), 8)
        self.assertEqual((self.cube / "query/by/d199.csv").read_text(), expected)
        self.assertEqual((self.cube / "query/d0/0..2/by/d199.csv").read_text(), expected)

    def test_cuboids_that_share_a_large_lookup(self):
        goods = {i: (f"brand {i % 300}" if i % 11 else "", i % 7 if i % 13 else "") for i in range(0, 40_000, 2)}
        self.box.write("goods.csv", "id,brand,weight\n" + "".join(f"{i},{b},{w}\n" for i, (b, w) in goods.items()))
        rows = [self.random.choice(["", *self.random.sample(range(41_000), 9)]) for _ in range(15_000)]
        self.box.write("sales.csv", "good,v\n" + "".join(f"{good},1\n" for good in rows))
        keys = {"brands": "brand", "both": "weight, heavy, brand", "heavy": "heavy, weight", "goods": "brand, good"}
        self.start(
            "[source]\npath = sales.csv\n[lookup goods]\npath = goods.csv\non = good = id\n[measures]\nv = sum(v)\n"
            "[dimensions]\ngood\nbrand\nweight\nheavy = weight / 4 >= 1\n"
            + "".join(f"[cuboid {name}]\ndimensions = {listed}\n" for name, listed in keys.items()),
            "build.algorithm = inmem\n",
        )
        facts = [
            dict(zip(["good", "brand", "weight"], [good, *goods.get(good, ("", ""))], strict=True)) for good in rows
        ]
        for fact in facts:
            fact["heavy"] = fact["weight"] != "" and str(fact["weight"] >= 4).lower() or ""
        for name, listed in keys.items():
            columns = listed.split(", ")
            path = self.cube / "query/by" / ",".join(columns)
            self.assertRegex(path.with_suffix(".explain").read_text(), f"cuboid.* {name}")
            _, *lines = csv.reader(path.with_suffix(".csv").read_text().splitlines())
            expected = Counter(tuple(str(fact[column]) for column in columns) for fact in facts)
            self.assertEqual({tuple(line[:-1]): int(line[-1]) for line in lines}, expected)
