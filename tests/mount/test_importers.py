"""The recipes of docs/tools.md: other programs read results through the mount, whole and with their types."""

import csv
import datetime
import getpass
import io
import json
import os
import tarfile
import unittest
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import openpyxl
import pandas as pd
import polars as pl
from harness import Sandbox

# Enough rows for many reads, and names that a careless writer or reader would break.
NAMES = ["a,b", 'say "hi"', "two\nlines", "=1+2", "Åsa <&>", *(f"name {number:05}" for number in range(10000))]
ROWS = sorted((name, datetime.date(2024, 1, 1 + i % 28), Decimal(i) / 4) for i, name in enumerate(NAMES))
COUNT_AND_SUM = len(ROWS), float(sum(row[2] for row in ROWS))
CUBE = "[source]\npath = data.csv\n[time]\ncolumn = t\n[dimensions]\nname\n[measures]\nv = sum(v)\n"
DATABASE_USER = "postgres" if os.getuid() == 0 else getpass.getuser()


class Importers(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.box = cls.enterClassContext(Sandbox())
        source = io.StringIO()
        csv.writer(source).writerows([("name", "t", "v"), *ROWS])
        cls.box.write("data.csv", source.getvalue())
        cls.box.write("cubes/c/cube.ini", CUBE)
        cls.box.write("config.ini", f"access.read = {DATABASE_USER}\n")
        cube = cls.box.mount(*(["-o", "allow_other"] if os.getuid() == 0 else [])) / "cubes/c"
        (cube / "control").write_text("build\n")
        cls.cube = cube

    def result(self, ending=".raw.csv"):
        return self.cube / f"query/by/name,day_start{ending}"

    def assert_count_and_sum(self, text):
        self.assertEqual(tuple(map(float, text.split())), COUNT_AND_SUM)

    def test_cp_and_tar(self):
        self.box.run("cp", self.result(), "copy.csv")
        self.box.run("tar", "-cf", "result.tar", "-C", self.result().parent, self.result().name)
        copy = (self.box.root / "copy.csv").read_bytes()
        self.assertEqual([row[0] for row in csv.reader(io.StringIO(copy.decode()))][1:], [row[0] for row in ROWS])
        with tarfile.open(self.box.root / "result.tar") as archive:
            self.assertEqual(archive.extractfile(self.result().name).read(), copy)

    def test_duckdb(self):
        for reader, ending in ("read_csv", ".raw.csv"), ("read_json", ".jsonl"):
            self.assertEqual(duckdb.sql(f"from {reader}('{self.result(ending)}')").fetchall(), ROWS)

    def test_pandas(self):
        for frame in (
            pd.read_csv(self.result()),
            pd.read_json(self.result(".jsonl"), lines=True),
            pd.read_excel(self.result(".xlsx")),
        ):
            self.assertEqual(list(frame["name"]), [row[0] for row in ROWS])
            self.assertEqual((len(frame), frame["v"].sum()), COUNT_AND_SUM)

    def test_polars(self):
        self.assertEqual(pl.read_csv(self.result(), try_parse_dates=True).rows(), ROWS)

    def test_workbook_cells_are_typed(self):
        sheet = openpyxl.load_workbook(self.cube / "query/name/=1+2/by/name,day_start.xlsx").active
        self.assertEqual([cell.data_type for cell in sheet[2]], ["s", "d", "n"])
        self.assertEqual(sheet["C2"].number_format, "0.00")
        self.assertEqual([cell.value for cell in sheet[2]], ["=1+2", datetime.datetime(2024, 1, 4), 0.75])

    def test_libreoffice_runs_no_formula(self):
        files = [self.cube / "query/limit/3/by/name.xlsx", self.cube / "query/limit/3/by/name,day_start.csv"]
        profile = f"-env:UserInstallation={(self.box.root / 'profile').as_uri()}"
        self.box.run("soffice", profile, "--headless", "--convert-to", "csv", "--outdir", "calc", *files)
        self.assertEqual((self.box.root / "calc/name.csv").read_text().splitlines()[1:3], ["=1+2,0.75", '"a,b",0'])
        self.assertIn("=1+2,2024-01-04,0.75\n", (self.box.root / "calc/name,day_start.csv").read_text())

    def test_r(self):
        script = f"rows <- read.csv('{self.result()}'); cat(nrow(rows), format(sum(rows$v), nsmall = 2))"
        self.assert_count_and_sum(self.box.run("Rscript", "-e", script).stdout)

    def test_miller(self):
        output = self.box.run("mlr", "--icsv", "--ojson", "stats1", "-a", "count,sum", "-f", "v", self.result()).stdout
        self.assertEqual(tuple(json.loads(output)[0].values()), COUNT_AND_SUM)

    def test_sqlite(self):
        commands = f".import --csv {self.result()} rows", "select count(*) || ' ' || sum(v) from rows"
        self.assert_count_and_sum(self.box.run("sqlite3", ":memory:", *commands).stdout)

    def test_postgresql_file_fdw(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        data = self.box.root / "postgresql"
        self.box.run("install", "-d", "-m", "700", "-o", DATABASE_USER, data)
        user = {"user": DATABASE_USER} if os.getuid() == 0 else {}
        self.box.run(programs / "initdb", "--no-sync", "--encoding=UTF8", data, **user)
        statements = f"""
            create extension file_fdw
            create server files foreign data wrapper file_fdw
            create foreign table rows (name text, day_start date, v numeric) server files \
                options (filename '{self.result()}', format 'csv', header 'true')
            copy (select count(*), sum(v) from rows) to '{data}/answer'
        """
        single_user = programs / "postgres", "--single", "-F", "-D", data, "-c", "exit_on_error=true", "postgres"
        self.box.run(*single_user, input=statements, **user)
        self.assert_count_and_sum((data / "answer").read_text())

    def test_pictures_are_well_formed(self):
        for path, text in {
            "query/sort/v/limit/9/by/name.svg": "Åsa <&>",
            "query/by/day_start.svg": "2024-01-08",
            "query/name/none/by/day_start.svg": "No rows.",
            "cuboids.svg": "flat table",
        }.items():
            self.assertIn(text, list(ElementTree.parse(self.cube / path).getroot().itertext()))
