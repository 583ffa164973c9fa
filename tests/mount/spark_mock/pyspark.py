"""As much of PySpark as the driver uses. It runs the tasks backwards, and the first of each round twice."""

import os


class SparkConf:
    def setIfMissing(self, _key, _value):
        return self

    def set(self, key, value):
        print(f"the driver sets {key} to {value}, of {len(value)} characters", flush=True)

    def get(self, _key, default):
        return default


class TaskContext:
    @classmethod
    def get(cls):
        return cls()

    def cpus(self):
        return 1


class Items(list):
    def count(self):
        return len(self)

    def foreach(self, action):
        for item in [*reversed(self), self[0]]:
            action(item)


class SparkContext:
    defaultParallelism = int(os.environ.get("MOCK_SLOTS", "1"))

    def __init__(self, conf):
        self.conf = conf

    @staticmethod
    def _ensure_initialized():
        pass

    def setJobDescription(self, _text):
        pass

    def parallelize(self, items, _slices=None):
        return Items(items)
