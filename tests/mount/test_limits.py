"""Input far past each limit of docs/limits.md is refused by name, under a cap on memory and time."""

import shutil
import subprocess
import unittest

from harness import MountTest

MIB = 1 << 20
LIBRARIES = subprocess.check_output(["ldd", shutil.which("cuboidfs")], text=True)
# Sanitizers reserve terabytes, and take several times as long.
IS_SANITIZED = "san.so" in LIBRARIES
CAPPED = ["prlimit", "--cpu=60"] if IS_SANITIZED else ["prlimit", "--cpu=10", f"--data={1024 * MIB}"]
CUBE = "[source]\npath = data\n[dimensions]\ng\n[measures]\nv = sum(v)\n"


def listed(pattern, count, between=","):
    return between.join(pattern.format(number, number + 1) for number in range(count))


def zstd_of_long_rows(count):
    """Each row takes 11 bytes, and stands for 128 KiB."""

    def block(kind, size, data):
        return (size << 3 | kind << 1).to_bytes(3, "little") + data

    row = block(1, 128 << 10, b"x") + block(0, 3, b",1\n")
    return b"\x28\xb5\x2f\xfd\x00\x38" + block(0, 4, b"g,v\n") + row * count + b"\x01\x00\x00"


@unittest.skipIf("libtsan" in LIBRARIES, "large input is slow under TSan")
class Limits(MountTest):
    def setUp(self):
        super().setUp()
        self.box.write("config.ini", "server.memory = 768M\nbuild.threads = 2\n")
        self.box.write("cubes/c/cube.ini", CUBE)
        self.box.write("data", "g,v\na,1\n")

    def capped(self, verb, *arguments):
        return self.box.run(*CAPPED, "cuboidfs", verb, "store", *arguments, check=False)

    def assert_refuses(self, cause, *command):
        result = self.capped(*command)
        self.assertIn(cause, result.stderr)
        self.assertEqual((result.returncode, result.stdout), (1, ""))

    def assert_builds_refuse(self, name, cases):
        for cause, content in cases:
            with self.subTest(cause):
                self.box.write(name, content)
                self.assert_refuses(cause, "build", "c")

    def test_sources(self):
        self.assert_builds_refuse(
            "data",
            [
                ("longer than 16 MiB", "g,v\na,1\n" + "x" * 20 * MIB + ",1\n"),
                ("longer than 16 MiB", '{"g":"a","v":1}\n{"g":"' + "x" * 20 * MIB + '"}\n'),
                ("no header ends within", '"' + "x" * 20 * MIB),
                ("at most 16384 are read", "g,v" + ",x" * MIB + "\n"),
                ("nested too deeply", '{"g":"a","v":1}\n{"g":' + "[" * MIB + "\n"),
                ("18 digits", "g,v\na," + "1" * 30 + "\n"),
            ],
        )

    def test_sources_just_within_the_limits_are_read(self):
        for content in (
            "g,v\n" + "x" * 15 * MIB + ",1\n",
            f"g,v,{listed('c{}', 16382)}\na,1{',0' * 16382}\n",
            '{"g":"a","v":1,' + listed('"k{}":0', 500_000) + "}\n",
        ):
            self.box.write("data", content)
            self.assertEqual(self.capped("build", "c").returncode, 0)
            self.assertEqual(self.capped("query", "c", "total.csv").stdout, "v\n1\n")

    @unittest.skipIf(IS_SANITIZED, "it reads 1 GiB")
    def test_decompressed_size(self):
        self.assert_builds_refuse("data", [("over 2000 times its size", zstd_of_long_rows(100_000))])

    def test_definitions(self):
        columns = listed("d{}", 40)
        self.box.write("data", f"g,v,{columns}\na,1{',0' * 40}\n")
        with_columns = CUBE.replace("\ng\n", "\ng\n" + columns.replace(",", "\n") + "\n")
        self.assert_builds_refuse(
            "cubes/c/cube.ini",
            [
                ("the limit is 16777216", CUBE + "\n" * 17 * MIB),
                ("line is longer than", CUBE + "#" * 2 * MIB),
                ("over 4096 cuboids", f"{with_columns}[group all]\ndimensions = {columns}\n"),
                ("at most 256 buckets", f"{CUBE}[cuboid a]\ndimensions = g\nbuckets = 1000000\n"),
                ("10000", f"{CUBE}best = top_n(g, v, 1000000000)\n"),
                ("written out", CUBE + "m0 = sum(v)\n" + listed("m{1} = m{0} + m{0}", 60, "\n")),
            ],
        )

    def test_sql(self):
        self.assertEqual(self.capped("build", "c").returncode, 0)

        def doubling(select):
            return f"with t0 as (select v as x from c), {listed('t{1} as (' + select + ')', 60)} select x from t60"

        for cause, text in [
            ("nests too deeply", "select " + "(" * 20_000 + "1" + ")" * 20_000),
            ("nests too deeply", "select 1" + "+1" * 20_000),
            ("nests too deeply", "select * from (" * 5000 + "select 1" + ") t" * 5000),
            ("too many columns", "select 1" + ",1" * 20_000),
            ("1024 grouping sets", f"select 1 from c group by cube ({listed('v + {}', 40)})"),
            ("64", f"select intersect_count(g, v, array[{listed('{}', 10_000)}]) from c"),
            ("too many SELECTs", doubling("select x from t{0} union all select x from t{0}")),
            ("joins", doubling("select a.x from t{0} a join t{0} b on a.x = b.x")),
            ("written out", doubling("select x + x as x from t{0}")),
            ("longer than 16 MiB", "select repeat(g, 2000000000) from c"),
            ("38 digits", f"select v * {'9' * 30} * {'9' * 30} from c"),
        ]:
            with self.subTest(cause):
                self.assert_refuses(cause, "sql", text)

    def test_results(self):
        self.box.write("data", "g,v\n" + listed("{0},1\n", 2000, ""))
        self.assertEqual(self.capped("build", "c").returncode, 0)
        huge = "with t as (select g from c) select a.g, b.g, c.g from t a, t b, t c"
        self.assert_refuses("at most 1000 bars", "query", "c", "by/g.svg")
        for setting, text in [
            ("query.max_result = 1M", huge),
            ("query.timeout = 100ms", huge),
            ("server.memory = 64M", f"{huge} order by 3"),
        ]:
            with self.subTest(setting):
                self.box.write("config.ini", setting)
                self.assert_refuses(setting.split()[0], "sql", text)

    def test_what_only_a_mount_takes(self):
        self.assertEqual(self.capped("build", "c").returncode, 0)
        self.box.run(*CAPPED, "cuboidfs", "store", "mnt")
        self.addCleanup(self.box.unmount)
        self.box.write("queries/long.sql", "select 1" + " " * 2 * MIB)
        self.box.write("queries/many.sql", "select 1 where 1 in (1" + ",1" * 200_000 + ")")
        for cause, script in [
            ("longer than 1048576 bytes", "cat queries/long.csv"),
            ("more than 200000 tokens", "cat queries/many.csv"),
            ("longer than 16 MiB", "head -c 10G /dev/zero > cubes/c/ingest"),
            ("at most 200 bytes", f"mkdir cubes/{'c' * 250}"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.box.shell(f"cd mnt; ! {script}; cat errors.log").stdout)
        self.assertEqual((self.box.mnt / "cubes/c/query/total.csv").read_text(), "v\n1\n")
