"""Every path gives what DuckDB gives for the same rows, in random cubes and after random changes.

SEEDS=100-200 runs other seeds than the usual few. LARGE=1 makes cubes of some 100,000 rows.
KEEP=FOLDER saves the store of each seed that fails.
"""

import os
import shutil
import unittest
from pathlib import Path

from harness import Sandbox
from paths import Paths
from world import World

USUAL_SEEDS = "1-10"
CHANGES = 4
QUERIES_FOR_EACH_BUILD = 8


def seeds():
    first, _, last = os.environ.get("SEEDS", USUAL_SEEDS).partition("-")
    return range(int(first), int(last or first) + 1)


class RandomPaths(unittest.TestCase):
    def check_queries(self, world):
        paths = Paths(world)
        if fault := paths.find_listing_fault():
            self.fail(f"{fault}\nafter {', '.join(world.history)}")
        for _ in range(QUERIES_FOR_EACH_BUILD):
            query = paths.random_query()
            if paths.find_fault(query):
                query = paths.shrink(query)
                self.fail(f"{query.path}.raw.csv\n{paths.find_fault(query)}\nafter {', '.join(world.history)}")

    def check_world(self, world):
        try:
            world.start()
            self.check_queries(world)
            for _ in range(CHANGES):
                world.change()
                self.check_queries(world)
        except OSError as failure:
            self.fail(f"{failure.strerror}: {world.last_error()}\nafter {', '.join(world.history)}")

    def test_results_equal_the_reference(self):
        for seed in seeds():
            with self.subTest(seed=seed), Sandbox() as box:
                box.mount()
                try:
                    self.check_world(World(box, seed, is_large="LARGE" in os.environ))
                except AssertionError:
                    if "KEEP" in os.environ:
                        shutil.copytree(box.store, Path(os.environ["KEEP"], str(seed)), dirs_exist_ok=True)
                    raise
