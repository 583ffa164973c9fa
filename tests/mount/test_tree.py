"""The tree as programs see it: true sizes, files that never change, and walks that start no query."""

import errno
import io
import mmap
import os
import tarfile

import duckdb
import pandas
from harness import MountTest

CUBE = "[source]\npath = data.csv\n[dimensions]\ng\n[measures]\nv = sum(v)\n"


def rows(count, value=1):
    return "g,v\n" + "".join(f"group {i:07},{value}\n" for i in range(count))


class Tree(MountTest):
    def build(self, data, settings=""):
        self.box.write("data.csv", data)
        self.box.write("config.ini", settings)
        self.box.write("cubes/c/cube.ini", CUBE)
        self.cube = self.box.mount() / "cubes/c"
        self.result = self.cube / "query/by/g.csv"
        self.rebuild(data)

    def rebuild(self, data):
        self.box.write("data.csv", data)
        (self.cube / "control").write_text("build\n")

    def test_every_listed_name_is_in_the_readme_and_has_its_true_size(self):
        self.build(rows(3))
        readme = (self.box.mnt / "README").read_text()
        for file in [*self.box.mnt.iterdir(), *self.cube.iterdir()]:
            with self.subTest(file.name):
                if file.name not in ("README", "data.csv"):
                    self.assertIn(file.name, readme)
                if file.is_file():
                    with file.open("rb") as opened:
                        self.assertEqual(os.fstat(opened.fileno()).st_size, len(opened.read()))

    def test_tools_read_small_and_large_results_whole(self):
        self.build(rows(600_000))
        for count in 3, 600_000:
            path, expected = self.cube / f"query/limit/{count}/by/g.csv", rows(count).encode()
            self.assertEqual(duckdb.sql(f"select sum(v) from read_csv('{path}')").fetchone(), (count,))
            self.assertEqual(pandas.read_csv(path).v.sum(), count)
            self.box.run("cp", path, "copy.csv")
            self.assertEqual((self.box.root / "copy.csv").read_bytes(), expected)
            self.box.run("tar", "cf", "copy.tar", "-C", path.parent, path.name)
            with tarfile.open(self.box.root / "copy.tar") as archive:
                self.assertEqual(archive.extractfile(path.name).read(), expected)
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                self.assertEqual(mapped[:], expected)

    def test_a_new_result_of_the_same_size_never_mixes_with_the_old(self):
        self.build(rows(1), "query.cache = 0\n")
        for count in 2, 100_000:
            self.rebuild(rows(count, 1))
            self.assertEqual(self.result.read_text(), rows(count, 1))
            self.rebuild(rows(count, 2))
            with io.FileIO(self.result) as old:
                start = old.read(10)
                self.rebuild(rows(count, 3))
                self.assertEqual(self.result.read_text(), rows(count, 3))
                self.assertEqual((start + old.readall()).decode(), rows(count, 2))
            self.assertEqual(self.result.read_text(), rows(count, 3))

    def test_a_build_between_two_lookups_is_seen(self):
        self.build(rows(1))
        for count in range(2, 6):
            before = self.result.stat()
            self.rebuild(rows(count))
            after = self.result.stat()
            self.assertEqual(after.st_size, len(rows(count)))
            self.assertGreater(after.st_mtime_ns, before.st_mtime_ns)

    def test_walking_the_tree_runs_no_query(self):
        self.build(rows(3))
        (self.box.mnt / "queries/a.sql").write_text("select g, sum(v) as v from c group by g order by g")
        (self.box.mnt / "queries/fails.sql").write_text("select cast(g as int) from c")
        found = self.box.shell(
            "find . -ls; du .; ls -lR .; cp -r . ../copy; tar cf ../copy.tar queries cubes jobs *.log", cwd=self.box.mnt
        )
        self.box.shell("eval $(TERM=linux dircolors); ls -lF --color queries queries/*.csv", cwd=self.box.mnt)
        self.assertIn("./queries/a.csv -> .results/a.csv", found.stdout)
        self.assertEqual((self.box.mnt / "errors.log").read_text(), "")
        self.assertEqual((self.box.mnt / "queries/a.csv").read_text(), rows(3))
        self.assertIn(f" {len(rows(3))} ", self.box.shell("ls -lL queries/a.csv", cwd=self.box.mnt).stdout)
        self.assert_errno(errno.EINVAL, (self.box.mnt / "queries/fails.csv").read_text)
        self.assertIn("fails.sql", (self.box.mnt / "errors.log").read_text())

    def test_each_failure_has_its_errno(self):
        self.build(rows(3))
        query = self.cube / "query"
        self.assert_errno(errno.ENOENT, (query / "by/h.csv").read_text)
        self.assert_errno(errno.ENOENT, os.chdir, query / "h")
        self.assert_errno(errno.EINVAL, (query / "limit/many/total.csv").read_text)
        self.assert_errno(errno.EACCES, self.result.write_text, "x")
        self.assert_errno(errno.EINVAL, (self.cube / "control").write_text, "biuld\n")
        (self.box.mnt / "cubes/new").mkdir()
        self.assertIn("[source]", (self.box.mnt / "cubes/new/cube.ini").read_text())
        self.assert_errno(errno.ENODATA, (self.box.mnt / "cubes/new/query/total.csv").read_text)

    def test_a_mended_query_answers_at_once(self):
        self.build(rows(3))
        saved, result = self.box.mnt / "queries/a.sql", self.box.mnt / "queries/a.csv"
        for value in range(3):
            saved.write_text(f"select {value} as v")
            self.assertEqual(result.read_text(), f"v\n{value}\n")
            saved.write_text("select 1 +")
            self.assert_errno(errno.EINVAL, result.read_text)

    def test_a_failed_command_runs_once(self):
        self.build(rows(3))
        self.box.write("data.csv", rows(3) + "x,many\n")
        jobs = len(os.listdir(self.box.mnt / "jobs"))
        self.assert_errno(errno.EINVAL, (self.cube / "control").write_text, "build\n")
        self.assertEqual(len(os.listdir(self.box.mnt / "jobs")), jobs + 1)

    def test_a_dropped_cube_is_gone_at_once(self):
        self.build(rows(3))
        self.assertTrue(self.result.exists())
        (self.cube / "control").write_text("drop\n")
        self.assertFalse(self.cube.exists())
        self.assertFalse(self.result.exists())
        self.cube.mkdir()
        self.assertIn("state: empty", (self.cube / "status").read_text())

    def test_a_path_past_the_limit_is_refused(self):
        self.build(rows(3))
        folder = os.open(self.cube / "query", os.O_PATH)
        with self.assertRaises(OSError) as caught:
            for _ in range(30):
                deeper = os.open("g/" + "x" * 200, os.O_PATH, dir_fd=folder)
                os.close(folder)
                folder = deeper
        os.close(folder)
        self.assertEqual(caught.exception.errno, errno.ENAMETOOLONG)
