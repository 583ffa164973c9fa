"""Many readers while builds, merges, edits and ingests go on. SOAK_SECONDS says for how long."""

import errno
import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import MountTest, wait_until

SECONDS = float(os.environ.get("SOAK_SECONDS", 3))
NODES_MAX = 32768
READERS = 64
GROUPS = 40
CUBE = "[source]\npath = part-*.csv\n[dimensions]\ng\npart\n[measures]\nv = sum(v)\ns = sum(s)\n"
CUBOIDS = ["[cuboid groups]\ndimensions = g\n", "[cuboid parts]\ndimensions = part, g\n"]


def result_of(builds, ingests):
    return "g,v,s\n" + "".join(f"{g},{builds},{ingests}\n" for g in range(GROUPS))


class Soak(MountTest):
    """Each build adds 1 to every group's v, and each ingest to its s."""

    def setUp(self):
        super().setUp()
        self.box.write("cubes/c/cube.ini", CUBE + CUBOIDS[0])
        self.box.write("queries/all.sql", "select g, sum(v) as v, sum(s) as s from c group by g order by g")
        self.cube = self.box.mnt / "cubes/c"
        self.committed = self.ingested = 0

    def build_next_part(self):
        part = self.committed + 1
        self.box.write(f"part-{part}.csv", "g,part,v,s\n" + "".join(f"{g},{part},1,0\n" for g in range(GROUPS)))
        (self.cube / "control").write_text("build")
        self.committed = part

    def ingest_until(self, end):
        while time.monotonic() < end:
            (self.cube / "ingest").write_text("".join(f"{g},0,0,1\n" for g in range(GROUPS)))
            self.ingested += 1
            time.sleep(0.05)

    def read_until(self, end, reader):
        paths = [
            self.cube / "query/by/g.csv",
            self.cube / f"query/part/..{10**6 + reader}/by/g.csv",
            self.box.mnt / "queries/all.csv",
        ]
        ingests = 0
        for reads, path in enumerate(itertools.cycle(paths)):
            if time.monotonic() > end:
                return reads
            least_builds, least_ingests = self.committed, ingests
            text = path.read_text()
            builds, ingests = map(int, text.rsplit(",", 2)[1:])
            self.assertEqual(text, result_of(builds, ingests))
            self.assertTrue(least_builds <= builds <= self.committed + 1, f"{path}: {builds} after {least_builds}")
            self.assertTrue(least_ingests <= ingests <= self.ingested + 1, f"{path}: {ingests} after {least_ingests}")
            if reads % 10 == 0:
                self.assertIn("state: ", (self.cube / "status").read_text())
                self.assertEqual(len(os.listdir(self.cube / "query/g")), GROUPS)
        return None

    def change_until(self, end):
        for turn in itertools.count():
            self.build_next_part()
            (self.box.mnt / "config.ini").write_text(f"query.cache = {turn % 2}M\n")
            (self.cube / "override.ini").write_text(f"storage.codec = {('zstd', 'lz4', 'none')[turn % 3]}\n")
            (self.cube / "cube.ini").write_text(CUBE + CUBOIDS[turn // 2 % 2])
            if turn % 3 == 0:
                (self.cube / "control").write_text("merge")
            if time.monotonic() > end:
                return

    def test_each_result_is_that_of_one_committed_build(self):
        self.box.mount()
        self.build_next_part()
        end = time.monotonic() + SECONDS
        with ThreadPoolExecutor(READERS + 1) as pool:
            stream = pool.submit(self.ingest_until, end)
            readers = [pool.submit(self.read_until, end, reader) for reader in range(READERS)]
            self.change_until(end)
            stream.result()
            reads = sum(reader.result() for reader in readers)
        self.assertGreater(reads, READERS)
        self.build_next_part()
        self.assertEqual((self.cube / "query/by/g.csv").read_text(), result_of(self.committed, self.ingested))
        print(f"{reads} results, {self.committed} builds, {self.ingested} ingests")

    def test_an_open_that_came_too_late_is_waited_for_the_next_time(self):
        def open_late():
            looked_up = os.open(self.cube / "query/by/g.csv", os.O_PATH)
            self.addCleanup(os.close, looked_up)
            time.sleep(2.5)
            return Path(f"/proc/self/fd/{looked_up}").read_text()

        self.box.mount()
        self.build_next_part()
        self.assert_errno(errno.ESTALE, open_late)
        self.assertEqual(open_late(), result_of(1, 0))

    def test_the_kernel_is_made_to_forget_old_names(self):
        def is_known(folder):
            try:
                os.close(os.open(folder, os.O_PATH))
            except OSError:
                return False
            return True

        self.box.mount()
        self.build_next_part()
        folders = [f"{self.cube}/query/g/..{value}" for value in range(NODES_MAX + 5000)]
        self.assertTrue(all(map(is_known, folders)))
        # From here on, a folder opens only if the kernel still has it.
        (self.cube / "control").write_text("purge force")
        wait_until(lambda: not is_known(folders[-NODES_MAX]), "the oldest names are forgotten", timeout_s=120)
        self.assertFalse(any(map(is_known, folders[:4000:100])))
        self.assertTrue(is_known(folders[-1]))
