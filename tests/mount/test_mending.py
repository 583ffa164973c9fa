"""`check` names damaged files, and `build` makes them again."""

import csv

from harness import MountTest

DEFINITION = """[source]
path = data*.csv
bad_rows = reject
[lookup shops]
path = shops.csv
on = shop = id
[dimensions]
shop
region
size = case when v > 5 then 'large' else 'small' end
[extended]
url = shop
[measures]
v = sum(v)
[cuboid regions]
dimensions = region, size
"""
ANSWERS = "region,size,v\nNorth,small,1\nSouth,large,110\nurl,v\nu1,1\nu2,110\n"


def flip_a_byte(file, place=None):
    content = bytearray(file.read_bytes())
    content[len(content) // 2 if place is None else place] ^= 1
    file.write_bytes(content)


class Mending(MountTest):
    def setUp(self):
        super().setUp()
        self.box.write("data.csv", "shop,url,v\na,u1,1\nb,u2,10\nb,u2,lots\n")
        self.box.write("shops.csv", "id,region\na,North\nb,South\n")
        self.box.write("cubes/c/cube.ini", DEFINITION)
        self.build()
        self.box.write("data2.csv", "shop,url,v\nb,u2,100\n")
        self.build()

    def build(self, **options):
        return self.box.run("cuboidfs", "build", self.box.store, "c", **options)

    def answers(self):
        paths = "by/region,size.csv", "by/url.csv"
        return "".join(self.box.run("cuboidfs", "query", self.box.store, "c", path).stdout for path in paths)

    def data_files(self):
        return sorted(file for file in self.box.store.rglob("*") if file.suffix in (".table", ".dictionary"))

    def test_any_file_is_made_again(self):
        self.box.shell("cp -a store sound")
        for number, file in enumerate(self.data_files()):
            with self.subTest(file=file.name):
                self.box.shell("rm -r store; cp -a sound store")
                (flip_a_byte if number % 3 else type(file).unlink)(file)
                self.build()
                self.assertEqual(self.answers(), ANSWERS)
                self.box.run("cuboidfs", "check", self.box.store)

    def test_the_only_copy_of_rows_is_given_up_only_by_force(self):
        (self.box.store / "data2.csv").unlink()
        for file in self.data_files():
            flip_a_byte(file)
        self.assertIn('only copy of 1 rows of "data2.csv"', self.build(check=False).stderr)
        (self.box.mount() / "cubes/c/control").write_text("build force")
        self.assertEqual(self.answers(), ANSWERS.replace("110", "10"))

    def test_check_names_any_stored_file_wherever_it_is_damaged(self):
        self.box.write("cubes/later/cube.ini", DEFINITION)
        mnt = self.box.mount()
        (mnt / "cubes/c/query/by/region.csv").read_text()
        (mnt / "cubes/later/ingest").write_text("a,u1,5\n")
        self.box.unmount()
        self.box.mount("-o", "ro")
        engine = self.box.store / ".cuboidfs"
        files = [file for file in engine.rglob("*") if file.is_file() and file.stat().st_size]
        files.remove(engine / ".gitignore")
        names = {part for file in files for part in (*file.parts, file.suffix)}
        self.assertLessEqual({"wanted", "ingest", "valid", "servers", "generations", ".job", ".log", ".table"}, names)
        for file in files:
            for place in 0, None, -1:
                with self.subTest(file=file, place=place):
                    flip_a_byte(file, place)
                    result = self.box.run("cuboidfs", "check", self.box.store, check=False)
                    flip_a_byte(file, place)
                    self.assertEqual(result.returncode, 1)
                    self.assertIn(str(file), result.stderr)
        self.box.run("cuboidfs", "check", self.box.store)

    def test_damaged_history_is_shown_as_such(self):
        jobs = self.box.store / ".cuboidfs/jobs"
        record = (jobs / "2.job").read_bytes()
        (jobs / "2.job").write_bytes(b"purge".join(record.rsplit(b"build", 1)))
        flip_a_byte(jobs / "1.log", 3)
        mnt = self.box.mount()
        first, second = csv.DictReader((mnt / "jobs.csv").read_text().splitlines())
        self.assertEqual((first["state"], second["state"]), ("done", "failed"))
        self.assertNotIn("purge", second.values())
        self.assertIn("damaged", second["error"])
        damaged, *_, last = (mnt / "jobs/1.log").read_text().splitlines()
        self.assertEqual(damaged, "(this line of the stored log is damaged)")
        self.assertRegex(last, " done after .* of memory$")
