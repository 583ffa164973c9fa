#!/usr/bin/env python3
"""A build on Spark against a local one, and against Spark SQL making the same rollups.

Every query must give the local build's bytes. Needs pyspark, and spark-submit on PATH. Spark runs on loopback.
"""

import argparse
import configparser
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peer import HERE, PARENT, names, queries, timed
from race import Store

CONF = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    # Starting ends when both executors are there.
    "spark.cores.max": "2",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
}
ON_SPARK = ["build.engine = spark", *(f"spark-conf.{key} = {value}" for key, value in CONF.items())]


def results(store, workload):
    with store.mounted() as cube:
        return {query["name"]: (cube / "query" / query["path"]).read_bytes() for query in queries(workload)}


def kill_an_executor(build, store):
    """Once the first cuboid task runs."""
    while build.poll() is None and not any(
        file.read_bytes().startswith(b"cuboid") for file in store.path.glob(".cuboidfs/**/*.writer/[0-9]")
    ):
        time.sleep(0.1)
    time.sleep(0.5)
    submit = subprocess.check_output(["pgrep", "-P", str(build.pid)], text=True).split()[0]
    executor = subprocess.check_output(["pgrep", "-g", submit, "-f", "ExecutorBackend"], text=True).split()[0]
    os.kill(int(executor), signal.SIGKILL)


def build_cube(title, store, meanwhile=None):
    with subprocess.Popen(["cuboidfs", "build", store.path, "bench"]) as build:
        if meanwhile:
            meanwhile(build, store)
    log = (store.path / ".cuboidfs/jobs/1.log").read_text()
    if build.returncode or bool(meanwhile) != ("Lost executor" in log):
        sys.exit(log)
    steps = [(step, float(seconds)) for step, seconds in re.findall(r"^\S+ \S+ (.*) took (\S+) s\t", log, re.M)]
    aside = sum(seconds for step, seconds in steps if step in ("spark: starting", "stop Spark"))
    print(f"\n{title}: {float(re.search(r'done after (.*?) s', log)[1]) - aside:.1f} s, Spark's start and stop aside")
    for step, seconds in steps:
        print(f"{seconds:8.2f} s  {step}", flush=True)


def spark_sql(cube, data, scratch):
    """From CSV with given types to a Parquet table of the used columns, then to each rollup as Parquet."""
    from pyspark.sql import SparkSession

    conf = CONF | {"spark.sql.shuffle.partitions": 16, "spark.sql.autoBroadcastJoinThreshold": "64m"}
    spark = SparkSession.builder.config(map=conf).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    words = set(re.findall(r"\w+", str({name: dict(section) for name, section in cube.items()})))

    def read(section):
        file = data / section["path"]
        with file.open() as lines:
            sample = spark.sparkContext.parallelize([next(lines) for _ in range(100)])
        table = spark.read.csv(str(file), spark.read.csv(sample, header=True, inferSchema=True).schema, header=True)
        return table.select([column for column in table.columns if column in words])

    def keep(table, name):
        table.write.parquet(f"{scratch}/{name}")
        return spark.read.parquet(f"{scratch}/{name}")

    def build():
        star = keep(facts, "flat")
        for table, on in lookups:
            left, right = map(str.strip, on.split("="))
            star = star.join(table, star[left] == table[right], "left")
        if "time" in cube:
            star = star.selectExpr("*", f"date_trunc('hour', {cube['time']['column']}) as hour_start")
        star.createTempView("star")
        for section in (name for name in cube.sections() if name.startswith("cuboid ")):
            name, keys = section.split()[1], cube[section]["dimensions"]
            measures = names(cube[section].get("measures", ",".join(cube["measures"])))
            sums = [f"{f'sum({m})' if name in PARENT else cube['measures'][m]} as {m}" for m in measures]
            rollup = spark.sql(f"select {keys}, {', '.join(sums)} from {PARENT.get(name, 'star')} group by all")
            keep(rollup, name).createTempView(name)

    facts = read(cube["source"])
    lookups = [(read(cube[name]), cube[name]["on"]) for name in cube.sections() if name.startswith("lookup ")]
    print(f"\nSpark SQL: {timed(build):.1f} s, Spark's start and stop aside")
    spark.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["ssb", "events"])
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("runs", nargs="+", choices=["spark", "killed", "sql"])
    options = parser.parse_args()
    definition = (HERE / options.workload / "cube.ini").read_text()
    expected = None
    for run in options.runs if options.runs == ["sql"] else ["local", *options.runs]:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_WORKER_DIR": scratch}
            if run == "sql":
                cube = configparser.ConfigParser(allow_no_value=True)
                cube.read_string(definition)
                spark_sql(cube, options.data, scratch)
                continue
            store = Store(scratch, definition, options.data, [] if run == "local" else ON_SPARK)
            build_cube(run, store, kill_an_executor if run == "killed" else None)
            found = results(store, options.workload)
            expected = expected or found
            if found != expected:
                sys.exit(f"{run}: some results differ from the local build's")


if __name__ == "__main__":
    main()
