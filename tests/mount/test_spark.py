"""A cube that is built on Spark equals its twin that is built locally.

Most tests run the real driver and tasks on a mock of PySpark. One class starts Spark itself, on loopback.
"""

import gzip
import os
import random
import shutil
import signal
import sys
import unittest
from pathlib import Path

from harness import MountTest, is_built_with, wait_until

HEADER = "day,shop,user,note,price\n"
CUBE = """
[source]
path = data
{source}
[lookup shops]
path = shops.csv
on = shop = code
[time]
column = day
zone = Asia/Kolkata
[dimensions]
shop
note
town
{dimensions}
[measures]
rows = count(*)
spent = sum(price)
users = count(distinct user)
[cuboid fine]
dimensions = day_start, shop, town
[cuboid towns]
dimensions = town
[cuboid notes]
dimensions = note
bucket_key = user
buckets = 3
"""
COMPUTED = """loud = upper(note)
tag = shop || user
[measures]
pairs = count(distinct user || note)
[cuboid loud]
dimensions = loud
[cuboid tags]
dimensions = tag"""
VIEWS = [
    "sources.csv",
    "rejects.csv",
    "columns.csv",
    "query/by/day_start,shop.csv",
    "query/by/town.csv",
    "query/by/note.csv",
    "query/by/note,shop.csv",
]


def rows(seed, count):
    """Many notes have line breaks in quotes, and what follows those looks like a row."""
    chance = random.Random(seed)
    notes = ["", "plain", f"only {seed}", '"a ""b""\n2024-01-01 00:00:00,s1,u1,x,1.00\n"', '"\n\n\n"']
    return "".join(
        f"2024-01-{chance.randint(1, 28):02} {chance.randrange(24):02}:15:00,s{chance.randrange(9)},"
        f"u{chance.randrange(900)},{chance.choice(notes)},{chance.randrange(9999)}.25\n"
        for _ in range(count)
    )


def processes():
    """Each process's number and command line."""
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            yield int(folder.name), (folder / "cmdline").read_text(errors="replace")
        except OSError:
            continue


class Twins(MountTest):
    submit_folder = Path(__file__).resolve().parent / "spark_mock"
    conf = ""

    def setUp(self):
        super().setUp()
        self.box.env["PATH"] = f"{self.submit_folder}:{self.box.env['PATH']}"
        self.box.write("shops.csv", "code,town\n" + "".join(f"s{i},t{i % 3}\n" for i in range(8)))
        self.box.write("config.ini", "build.algorithm = layer\nspark.split_size = 30K\n")
        self.box.write("cubes/far/override.ini", f"build.engine = spark\n{self.conf}")
        self.define()

    def define(self, source="", dimensions=""):
        for cube in "near", "far":
            self.box.write(f"cubes/{cube}/cube.ini", CUBE.format(source=source, dimensions=dimensions))

    def build(self, cube, check=True):
        return self.box.run("cuboidfs", "build", "store", cube, check=check)

    def log(self):
        """Of the latest job."""
        return max((self.box.mnt / "jobs").glob("*.log"), key=lambda file: int(file.stem)).read_text()

    def content(self, cube):
        views = {name: (self.box.mnt / "cubes" / cube / name).read_text() for name in VIEWS}
        return views | {
            "rows": self.box.run("cuboidfs", "sql", "store", f"select * from {cube} order by 1, 2, 3, 4, 5").stdout
        }

    def assert_equal_twins(self):
        self.assertEqual(self.content("far"), self.content("near"))
        self.box.run("cuboidfs", "check", "store")

    def assert_equal_computed_texts(self):
        for name in "by/loud.csv", "by/tag.csv", "total.csv":
            near, far = (self.box.mnt / "cubes" / cube / "query" / name for cube in ("near", "far"))
            self.assertEqual(far.read_text(), near.read_text())

    def build_twins(self):
        """Returns the log of the build on Spark."""
        self.build("near")
        self.build("far")
        self.assert_equal_twins()
        return self.log()

    def applications(self):
        return [pid for pid, command in processes() if f"{self.box.store}/" in command and "driver.py" in command]


class Mocked(Twins):
    def setUp(self):
        super().setUp()
        self.box.mount()

    def test_files_are_cut_and_bundled_and_known_again_when_they_grow(self):
        self.define(source="bad_rows = reject")
        start = HEADER + rows(1, 1500) + "bad\n" + rows(2, 1500) + "2024-01-01 00:00:00,s1,u1,,twelve\n" + rows(3, 99)
        self.box.write("data/a.csv", start + "2024-01-02 00:00:00,s1,u1,open,1")
        self.box.write("data/b.csv.gz", gzip.compress((HEADER + rows(4, 1000)).encode()))
        for number in 5, 6:
            self.box.write(f"data/c{number}.csv", HEADER + rows(number, 5))
        log = self.build_twins()
        self.assertRegex(log, r"(?s)measure tasks.*measure tasks.*scan tasks.*dictionary tasks.*4 cuboid tasks")
        self.assertIn("from fine", log)
        self.assertNotIn("on this machine", log)
        self.assertIn("twelve", self.content("far")["rejects.csv"])

        self.box.write("data/a.csv", start + "2024-01-02 00:00:00,s1,u1,open,1.75\n" + rows(7, 2000) + "worse\n")
        self.assertRegex(self.build_twins(), r"(?s)a.csv has grown.*scan tasks")
        os.rename(self.box.store / "data/a.csv", self.box.store / "data/z.csv")
        log = self.build_twins()
        self.assertIn("a.csv is now data/z.csv", log)
        self.assertNotIn("spark", log)

    def test_a_late_row_widens_a_type_for_all_splits(self):
        self.box.write("data/a.csv", HEADER + rows(1, 6000) + "2024-01-01 00:00:00,s1,u1,,0.125\n" + rows(2, 900))
        log = self.build_twins()
        self.assertIn("spark: reading again", log)
        self.assertNotIn("on this machine", log)

    def test_the_first_bad_row_is_named_by_its_line(self):
        start = HEADER + rows(1, 6000)
        self.box.write("data/a.csv", start + "2024-01-01 00:00:00,s1,u1,,twelve\n" + rows(2, 900) + "bad\n")
        error = self.build("far", check=False).stderr
        self.assertIn(f"a.csv:{len(start.splitlines()) + 1}: ", error)
        self.assertEqual(error, self.build("near", check=False).stderr)

    def test_only_the_last_row_of_a_file_may_hold_totals(self):
        self.box.write("config.ini", "spark.split_size = 1")
        self.box.write("data/a.csv", "shop,day,user,note,price\nTotal,,,,1\ns1,2024-01-01,u1,x,2\n")
        self.assertIn("2 scan tasks", self.build_twins())

    def test_what_tasks_cannot_settle_is_done_locally(self):
        self.box.write("data/a.csv", HEADER + "2024-01-01 00:00:00,s1,u1,NA,1\n" * 2000)
        self.assertIn("some cells are ambiguous", self.build_twins())

    def test_a_new_definition_is_built_on_spark(self):
        self.box.write("data/a.csv", HEADER + rows(1, 1000))
        self.build_twins()
        self.box.write("shops.csv", "code,town\ns1,Bath\n")
        self.assertRegex(self.build_twins(), "cuboid tasks")

    def test_texts_that_expressions_make_have_the_same_codes_in_every_task(self):
        self.box.env["MOCK_SLOTS"] = "12"
        self.box.write("config.ini", "build.algorithm = inmem\nspark.split_size = 20K\n")
        self.define(dimensions=COMPUTED)
        for number in 1, 2:
            self.box.write(f"data/{number}.csv", HEADER + rows(number, 5000))
            self.assertRegex(self.build_twins(), "(?s)cuboid tasks.*grouping again.*cuboid tasks")
            self.assert_equal_computed_texts()

    def test_spare_slots_get_slices_of_the_rows(self):
        self.box.env["MOCK_SLOTS"] = "6"
        self.box.write("config.ini", "build.algorithm = layer\nspark.split_size = 20K\n")
        self.box.write("data/a.csv", HEADER + rows(1, 12000))
        # Two cuboids come from the flat table, in three slices; one of them has three buckets to merge.
        self.assertRegex(self.build_twins(), "6 cuboid tasks.*\n.*4 cuboid tasks")

    def test_settings_pass_through_as_they_are(self):
        self.box.write("data/a.csv", HEADER + rows(1, 1))
        self.box.write("config.ini", "spark-conf.spark.a = 1\nkylin.engine.spark-conf.spark.b = $(false) 'x'; y\n")
        self.box.write(
            "cubes/far/override.ini", "build.engine = spark\nspark-conf.spark.a = 2\nspark-conf.my.secret = hunter2"
        )
        self.build("far")
        arguments = [line.partition("argument ")[2] for line in self.log().splitlines() if "argument " in line]
        self.assertEqual(arguments[4:-3], ["--conf", "spark.a=2", "--conf", "spark.b=$(false) 'x'; y"])
        self.assertIn("the driver sets my.secret to ********, of 7 characters", self.log())

    def use_submit(self, script):
        self.box.write("data/a.csv", HEADER + rows(1, 1))
        submit = self.box.write("bin/spark-submit", f"#!/bin/bash\n{script}\n")
        submit.chmod(0o755)
        self.box.env["PATH"] = f"{submit.parent}:{self.box.env['PATH']}"

    def test_a_failure_reaches_the_log(self):
        self.use_submit("echo no master >&2; exit 1")
        self.assertIn("the Spark application failed", self.build("far", check=False).stderr)
        self.assertIn("spark-submit: no master", self.log())
        self.box.env["PATH"] = str(Path(shutil.which("cuboidfs")).parent)
        error = self.build("far", check=False).stderr
        self.box.env["PATH"] = os.environ["PATH"]
        self.assertIn("put spark-submit on the PATH", error)

    def test_cancel_and_unmount_stop_the_application(self):
        self.use_submit("while sleep 0.1; do :; done")
        self.box.unmount()
        self.box.write("config.ini", "shutdown.deadline = 1s")
        control = self.box.mount() / "control"
        for stop in lambda: control.write_text("cancel far\n"), self.box.unmount:
            control.write_text("build far nowait\n")
            wait_until(self.applications, "it has started")
            stop()
            wait_until(lambda: not self.applications(), "it has ended")


@unittest.skipUnless(
    Path(sys.executable).with_name("spark-submit").exists() and not is_built_with("asan", "tsan"),
    "needs pyspark; plain builds only",
)
class Real(Twins):
    submit_folder = Path(sys.executable).parent
    conf = """
spark-conf.spark.master = local-cluster[2,1,1024]
spark-conf.spark.driver.host = 127.0.0.1
spark-conf.spark.my.secret = a=b
spark-conf.spark.executor.extraJavaOptions = -XX:TieredStopAtLevel=1
spark-conf.spark.driver.extraJavaOptions = -XX:TieredStopAtLevel=1
"""

    def setUp(self):
        super().setUp()
        self.box.env |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_WORKER_DIR": str(self.box.root / "work")}

    def executors(self):
        groups = {os.getpgid(pid) for pid in self.applications()}
        return [pid for pid, command in processes() if "ExecutorBackend" in command and os.getpgid(pid) in groups]

    def test_a_killed_executor_changes_no_result(self):
        self.box.write("data/a.csv", HEADER + rows(1, 4000))
        self.build("near")
        mount = self.box.mount()
        (mount / "control").write_text("build far nowait\n")
        wait_until(lambda: "measure tasks" in self.log() or "failed" in self.log(), "tasks run", timeout_s=240)
        self.assertNotIn("failed", self.log())
        os.kill(self.executors()[0], signal.SIGKILL)
        wait_until(lambda: "running" not in (mount / "jobs.csv").read_text(), "it is built", timeout_s=240)
        self.assertRegex(self.log(), r"(?s)Lost executor.*cuboid tasks")
        self.assert_equal_twins()
        self.assertEqual(self.applications(), [])

    def test_slices_agree_on_the_texts_that_expressions_make(self):
        self.box.write("config.ini", "build.algorithm = inmem\nspark.split_size = 20K\n")
        self.box.write("cubes/far/override.ini", f"build.engine = spark\n{self.conf.replace('[2,1,', '[1,10,')}")
        self.define(dimensions=COMPUTED)
        self.box.write("data/a.csv", HEADER + rows(1, 5000))
        self.box.mount()
        self.assertRegex(self.build_twins(), "(?s)10 cuboid tasks.*grouping again.*cuboid tasks")
        self.assert_equal_computed_texts()
