"""A store that an earlier version wrote still answers, and can be built on.

Never replace golden-1.tar.gz once its format has been released. For a new format, add a store beside it:

    PYTHONPATH=tests/mount python3 -c 'import test_golden; test_golden.make_store("tests/mount/golden-2.tar.gz")'
"""

import json
import os
import statistics
import unittest
from collections import Counter
from pathlib import Path

from harness import MountTest, Sandbox

DEFINITION = """
[source]
path = part-*.csv
history = keep
[lookup shops]
path = shops.csv
on = shop = shop_id
[time]
column = t
zone = UTC
[dimensions]
region
item
[extended]
url = item
[measures]
n = count(*)
total = sum(v)
users = count(distinct buyer)
ids = count(distinct id)
about = approx_count_distinct(id)
median = approx_percentile(v, 0.5)
spread = stddev(v)
last_buyer = max(buyer)
best = top_n(buyer, v, 1)
[cuboid regions]
dimensions = region
[cuboid items]
dimensions = month_start, item
measures = n
"""
HEADER = "t,shop,item,url,buyer,id,v\n"
REGIONS = {0: "north", 1: "south", 2: None}
STORED_ROWS = 6000


def row(number):
    item = number // 100
    return {
        "t": f"2024-{number // 2500 + 1:02}-01 {number % 24:02}:00:00",
        "shop": number // 10 % 3 % (3 if number < 900 else 2),
        "item": item,
        "url": f"https://shop.example/{item}",
        "buyer": f"b{number * number % 97}",
        "id": number if number % 50 else -number * 10**13,
        "v": number * 7 % 101 if number % 9 else None,
    }


def lines(numbers):
    return "".join(",".join("" if v is None else str(v) for v in row(n).values()) + "\n" for n in numbers)


def make_store(archive):
    """Each part has another codec, and only the store holds the parts' rows."""
    with Sandbox() as box:
        box.write("cubes/c/cube.ini", DEFINITION)
        box.write("shops.csv", "shop_id,region\n0,north\n1,south\n")
        cube = box.mount() / "cubes/c"
        for part, codec in enumerate(["none", "lz4", "zstd", "gzip", "snappy"]):
            (cube / "override.ini").write_text(f"storage.codec = {codec}\nstorage.flat_codec = {codec}\n")
            box.write(f"part-{part}.csv", HEADER + lines(range(part * 1150, (part + 1) * 1150)))
            (cube / "control").write_text("build\n")
        (cube / "ingest").write_text(lines(range(5750, STORED_ROWS)))
        (cube / "control").write_text("build\n")
        box.unmount()
        kept = ["cubes/c/cube.ini", "shops.csv", ".cuboidfs/cubes"]
        box.run("tar", "-czf", Path(archive).resolve(), "--owner=0", "--group=0", "-C", box.store, *kept)


class GoldenStore(MountTest):
    def query(self, path):
        output = self.box.run("cuboidfs", "query", self.box.store, "c", f"{path}.jsonl").stdout
        return [json.loads(line) for line in output.splitlines()]

    def assert_measures(self, result, rows):
        values = [row["v"] for row in rows if row["v"] is not None]
        weights = Counter()
        for row in rows:
            weights[row["buyer"]] += row["v"] or 0
        self.assertAlmostEqual(result.pop("spread"), statistics.stdev(values))
        self.assertAlmostEqual(result.pop("about"), len(rows), delta=len(rows) / 40)
        self.assertEqual(result.pop("best")[0]["weight"], max(weights.values()))
        counts = {"n": len(rows), "ids": len(rows), "users": len(weights), "total": sum(values)}
        self.assertEqual(result, {**counts, "median": statistics.median(values), "last_buyer": max(weights)})

    def assert_holds(self, row_count):
        rows = [row(number) for number in range(row_count)]
        results = self.query("by/region")
        self.assertEqual([result.pop("region") for result in results], list(REGIONS.values()))
        for shop, result in zip(REGIONS, results, strict=True):
            self.assert_measures(result, [row for row in rows if row["shop"] == shop])
        self.assert_measures(self.query("hour_of_day/..20/total")[0], [row for row in rows if row["t"][11:13] <= "20"])
        urls = {result["url"]: result["n"] for result in self.query("select/n/by/url")}
        self.assertEqual(urls, Counter(row["url"] for row in rows))

    def test_it_answers_and_grows(self):
        archives = sorted(Path(__file__).parent.glob("golden-*.tar.gz"))
        self.assertTrue(archives)
        for archive in archives:
            self.box.run("rm", "-rf", self.box.store)
            self.box.store.mkdir()
            self.box.run("tar", "-xzf", archive, "--no-same-owner", "-C", self.box.store)
            self.box.run("cuboidfs", "check", self.box.store)
            self.assert_holds(STORED_ROWS)
            self.box.write("part-new.csv", HEADER + lines(range(STORED_ROWS, STORED_ROWS + 1000)))
            self.box.run("cuboidfs", "build", self.box.store, "c")
            self.assert_holds(STORED_ROWS + 1000)

    @unittest.skipUnless(os.geteuid() == 0, "mounting a read-only folder needs root")
    def test_it_answers_from_a_read_only_disk(self):
        script = """
            mkdir $STORE; tar -xzf "$0" -C $STORE; mount --bind $STORE $STORE; mount -o remount,bind,ro $STORE
            cuboidfs check $STORE >&2; cuboidfs query $STORE c select/n/total.csv
        """
        result = self.box.run("unshare", "-m", "sh", "-ec", script, Path(__file__).with_name("golden-1.tar.gz"))
        self.assertEqual(result.stdout, f"n\n{STORED_ROWS}\n")
