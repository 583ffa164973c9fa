"""import-kylin, on a small model in the layout of Kylin's metadata."""

import json

from harness import MountTest


def table(name, **columns):
    return {"database": "SHOP", "name": name, "columns": [{"name": n, "datatype": t} for n, t in columns.items()]}


def measure(name, expression, returns, *columns):
    parameter = None
    for column in reversed(columns):
        parameter = {"type": "constant" if column == "1" else "column", "value": column, "next_parameter": parameter}
    return {"name": name, "function": {"expression": expression, "returntype": returns, "parameter": parameter}}


def lookup(alias, key, kind):
    join = {"type": kind, "primary_key": [f"{alias}.ID"], "foreign_key": [f"SALES.{key}"]}
    return {"table": "SHOP.PEOPLE", "alias": alias, "join": join}


SALES = table(
    "SALES", DAY="date", BUYER="int", SELLER="int", ITEM="string", URL="varchar(9)", PRICE="decimal(9,2)", SPARE="int"
)
MODEL = {
    "name": "model",
    "fact_table": "SHOP.SALES",
    "lookups": [lookup("B", "BUYER", "inner"), lookup("S", "SELLER", "left")],
    "filter_condition": "SALES.PRICE\n> 0",
    "partition_desc": {"partition_date_column": "SALES.DAY"},
}
CUBE = {
    "name": "sales",
    "model_name": "model",
    "description": "two\n[lines]",
    "dimensions": [
        {"name": "ITEM", "table": "SALES", "column": "ITEM"},
        {"name": "BUYER_NAME", "table": "B", "column": "NAME"},
        {"name": "D", "table": "S", "derived": ["NAME"]},
    ],
    "measures": [
        measure("N", "COUNT", "bigint", "1"),
        measure("GMV", "SUM", "decimal(19,2)", "SALES.PRICE"),
        measure("BUYERS", "COUNT_DISTINCT", "bitmap", "BUYER"),
        measure("LINK", "EXTENDED_COLUMN", "extendedcolumn(100)", "SALES.ITEM", "SALES.URL"),
        measure("RAW_PRICE", "RAW", "raw", "SALES.PRICE"),
    ],
    "aggregation_groups": [{"includes": ["DAY", "ITEM", "B.NAME"], "select_rule": {"mandatory_dims": ["DAY"]}}],
    "notify_list": ["owner@example.com"],
    "override_kylin_properties": {"kylin.cube.algorithm": "inmem"},
    "engine_type": "PLACEHOLDER",
}
PROPERTIES = (
    "! ours\nkylin.web.timezone=\\\n  GMT+8\nkylin.server.mode=all\nkylin.storage.hbase.compression-codec=lzo\n"
)


class Import(MountTest):
    def setUp(self):
        super().setUp()
        files = {
            "table/sales.json": json.dumps(SALES),
            "table/people.json": json.dumps(table("PEOPLE", ID="bigint", NAME="string")),
            "model_desc/model.json": json.dumps(MODEL),
            "cube_desc/sales.json": json.dumps(CUBE).replace('"PLACEHOLDER"', "%default_engine_type%"),
            "kylin.properties": PROPERTIES,
            "data/SHOP.PEOPLE.csv": b"1,Ann\n2,Ren\xe9\n",
            "data/SHOP.SALES.csv": "2024-01-01,1,2,007,u7,1.5,4\n2024-02-01,2,\\N,007,u7,2,5\n"
            "2024-02-01,3,1,8,u8,10,6\n2024-02-01,1,1,8,u8,0,7\n",
        }
        for name, content in files.items():
            self.box.write(f"../kylin/{name}", content)

    def import_kylin(self, check=True):
        return self.box.run("cuboidfs", "import-kylin", "kylin", "store", check=check)

    def test_it_builds_unedited_and_lists_what_it_left_out(self):
        report = self.import_kylin().stdout
        for part in "RAW_PRICE is left out", "kylin.server.mode is left out", "lz4", "PEOPLE.csv is not UTF-8":
            self.assertIn(part, report)
        cube = self.box.mount() / "cubes/sales"
        (cube / "control").write_text("build\n")
        self.assertEqual(
            (cube / "query/by/month_start,item,url,buyer_name,s.name,spare.csv").read_text().splitlines()[1:],
            ["2024-01-01,007,u7,Ann,René,4,1,1.50,1", "2024-02-01,007,u7,René,,5,1,2.00,1"],
        )
        self.assertEqual(len((cube / "cuboids.csv").read_text().splitlines()), 1 + 4)
        self.assertIn("notify = owner@example.com", (cube / "cube.ini").read_text())
        for line in "query.timezone = GMT+8", "build.algorithm = inmem":
            self.assertIn(line, (cube / "effective.ini").read_text())

    def test_it_replaces_nothing(self):
        config = self.box.write("config.ini", "[query]\ntimezone = UTC\n")
        definition = self.box.write("cubes/sales/cube.ini", "# mine\n")
        self.assertIn("1 of 1 cubes were skipped", self.import_kylin(check=False).stderr)
        self.assertEqual(definition.read_text(), "# mine\n")
        self.assertTrue(config.read_text().endswith("\n[query]\ntimezone = UTC\n"))
        self.assertIn("query.timezone = UTC", (self.box.mount() / "cubes/sales/effective.ini").read_text())
