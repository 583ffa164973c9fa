"""Many readers while builds, merges and edits go on. SOAK_SECONDS and SOAK_PATHS make the tests longer."""

import itertools
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import MountTest

SECONDS = float(os.environ.get("SOAK_SECONDS", 3))
PATHS = int(os.environ.get("SOAK_PATHS", 20_000))
READERS = 64
GROUPS = 40
CUBE = "[source]\npath = part-*.csv\n[dimensions]\ng\npart\n[measures]\nv = sum(v)\n[cuboid groups]\ndimensions = g\n"


class Soak(MountTest):
    def setUp(self):
        super().setUp()
        self.box.write("cubes/c/cube.ini", CUBE)
        self.box.write("queries/all.sql", "select g, sum(v) as v from c group by g order by g")
        self.cube = self.box.mnt / "cubes/c"
        self.committed = 0

    def build_next_part(self):
        """After build N, each group's sum is N."""
        part = self.committed + 1
        self.box.write(f"part-{part}.csv", "g,part,v\n" + "".join(f"{g},{part},1\n" for g in range(GROUPS)))
        (self.cube / "control").write_text("build")
        self.committed = part

    def read_until(self, end, reader):
        paths = [
            self.cube / "query/by/g.csv",
            self.cube / f"query/part/..{10**6 + reader}/by/g.csv",
            self.box.mnt / "queries/all.csv",
        ]
        for reads, path in enumerate(itertools.cycle(paths)):
            if time.monotonic() > end:
                return reads
            least = self.committed
            text = path.read_text()
            builds = int(text.rsplit(",", 1)[1])
            self.assertEqual(text, "g,v\n" + "".join(f"{g},{builds}\n" for g in range(GROUPS)))
            self.assertTrue(least <= builds <= self.committed + 1, f"{path} is of build {builds}, after {least}")
            if reads % 10 == 0:
                self.assertIn("state: ", (self.cube / "status").read_text())
                self.assertEqual(len(os.listdir(self.cube / "query/g")), GROUPS)
        return None

    def test_each_result_is_that_of_one_committed_build(self):
        self.box.mount()
        self.build_next_part()
        end = time.monotonic() + SECONDS
        with ThreadPoolExecutor(READERS) as pool:
            readers = [pool.submit(self.read_until, end, reader) for reader in range(READERS)]
            for turn in itertools.count():
                self.build_next_part()
                (self.box.mnt / "config.ini").write_text(f"query.cache = {turn % 2}M\n")
                (self.cube / "override.ini").write_text(f"storage.codec = {('zstd', 'lz4', 'none')[turn % 3]}\n")
                if turn % 3 == 0:
                    (self.cube / "control").write_text("merge")
                if time.monotonic() > end:
                    break
            self.assertGreater(sum(reader.result() for reader in readers), READERS)

    def test_memory_is_flat_over_new_paths(self):
        self.box.write("config.ini", "query.cache = 1M\n")
        self.box.env["ASAN_OPTIONS"] += ":quarantine_size_mb=1"
        daemon = self.enterContext(self.box.mount_in_foreground())
        self.addCleanup(daemon.terminate)
        self.build_next_part()
        megabytes = []
        for third in range(3):
            for value in range(third * PATHS // 3, (third + 1) * PATHS // 3):
                # Seven new folders each, so that a third of the paths is past the cap on nodes.
                path = self.cube / f"query/g/..{GROUPS + value}/part/1/not/g/-1/select/v/total.csv"
                self.assertEqual(path.read_text(), f"v\n{GROUPS}\n")
            status = Path(f"/proc/{daemon.pid}/status").read_text()
            megabytes.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024)
        self.assertLess(megabytes[2], megabytes[0] * 1.25 + 2, megabytes)
