"""Many readers while builds, merges and edits go on. SOAK_SECONDS says for how long."""

import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor

from harness import MountTest, wait_until

SECONDS = float(os.environ.get("SOAK_SECONDS", 3))
NODES_MAX = 32768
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
