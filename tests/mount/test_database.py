"""A cube over a PostgreSQL server of the test's own, which listens only in the test's folder."""

import os
import pwd
from pathlib import Path

from harness import MountTest

DEFINITION = """[source]
postgres = {address}
query = select * from orders
[lookup shops]
postgres = {address}
query = select * from shops
on = shop = id
[time]
column = day
[dimensions]
region
[measures]
v = sum(v)
"""


class Database(MountTest):
    def setUp(self):
        super().setUp()
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        data = self.box.root / "postgresql"
        user = {"user": "nobody"} if os.getuid() == 0 else {}
        self.box.run("install", "-d", "-o", user.get("user", pwd.getpwuid(os.getuid()).pw_name), data)
        self.box.run(self.programs / "initdb", "--no-sync", "--username=owner", data, **user)
        control = self.programs / "pg_ctl", "--pgdata", data, "--log", data / "log"
        self.box.run(*control, "--options", f"-F -h '' -k {data}", "start", **user)
        self.addCleanup(self.box.run, *control, "--mode=immediate", "stop", **user)
        self.address = f"host={data} user=owner dbname=postgres"

    def execute(self, statements):
        self.box.run(self.programs / "psql", self.address, "--command", statements)

    def answer_after(self, command):
        script = f"cd $MNT/cubes/c; echo {command} > control; tail -n +2 query/by/region.csv"
        return self.box.shell(script).stdout.split()

    def test_each_build_holds_what_the_queries_give(self):
        self.execute("""create table orders (day date, shop int, v numeric); create table shops (id int, region text);
            insert into orders values ('2024-01-01', 1, 1), ('2024-02-01', 2, 10);
            insert into shops values (1, 'North'), (2, 'South')""")
        self.box.write("cubes/c/cube.ini", DEFINITION.format(address=self.address))
        self.box.mount()
        self.assertEqual(self.answer_after("build"), ["North,1", "South,10"])
        self.assertEqual(self.answer_after("build"), ["North,1", "South,10"])
        self.execute("update orders set v = v * 2; update shops set region = 'West' where id = 2")
        self.assertEqual(self.answer_after("refresh 2024-02"), ["North,1", "West,20"])
        self.execute("delete from orders; insert into orders values ('2025-01-01', 1, 0.5)")
        self.assertEqual(self.answer_after("build"), ["North,0.5"])
