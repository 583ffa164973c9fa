"""Hands a build's tasks to Spark's executors:  spark-submit driver.py CUBOIDFS FOLDER

The build writes its rounds into FOLDER as files named 1, 2, 3..., each starting with a line "STEP TASK_COUNT". The
tasks leave their results beside them. The build ends the application when it needs no more.
"""

import itertools
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from pyspark import SparkConf, SparkContext, TaskContext

POLL_S = 0.005


def run_task(program: str, round_path: str, index: int) -> None:
    """Bad input is a result. A task that leaves none fails here, and Spark tries it again."""
    context = TaskContext.get()
    command = [program, "spark-task", round_path, str(index), str(context.cpus() if context else 1)]
    task = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if task.returncode:
        raise RuntimeError(f"cuboidfs ended with status {task.returncode}: {task.stderr}")


def private_conf() -> SparkConf:
    """Spark's own defaults would open its pages and its ports to every user and host."""
    SparkContext._ensure_initialized()  # or else SparkConf would not know what spark-submit was given
    conf = SparkConf().setIfMissing("spark.ui.enabled", "false")
    for name, secret in os.environ.items():
        if name.startswith("CUBOIDFS_SECRET_"):
            conf.set(*secret.split("=", 1))
    if conf.get("spark.master", "local").partition("[")[0] == "local":
        conf.setIfMissing("spark.driver.host", "127.0.0.1").setIfMissing("spark.authenticate", "true")
    return conf


def main(program: str, folder: Path) -> None:
    submitter = os.getppid()
    conf = private_conf()
    spark = SparkContext(conf=conf)
    spark.parallelize(range(spark.defaultParallelism)).count()  # waits for executors
    draft = folder / "slots"
    draft.write_text(str(spark.defaultParallelism // int(conf.get("spark.task.cpus", "1"))))
    draft.rename(folder / "ready")
    for number in itertools.count(1):
        round_path = folder / str(number)
        while not round_path.exists():
            if os.getppid() != submitter:
                return
            time.sleep(POLL_S)
        with round_path.open("rb") as file:
            step, count = file.readline().decode().split()
        spark.setJobDescription(step)
        spark.parallelize(range(int(count)), int(count)).foreach(partial(run_task, program, str(round_path)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
