"""Random cube definitions and settings over the columns of tables.py."""

import re
from dataclasses import dataclass

from tables import FACT_TYPES, LOOKUP_KEYS, LOOKUP_TYPES

GRAINS = ["minute", "hour", "day", "week", "month", "quarter", "year"]
CODECS = ["none", "lz4", "zstd", "gzip", "snappy"]
FILTERS = ["i <> 10", "d > 0 or a is null", "not (q = 2 and flag)", "b not like '%1'"]

COMPUTED_DIMENSIONS = {
    "bulk": "q >= 3",
    "band": "case when d < 0 then 'refund' when d < 5 then 'small' end",
    "tail": "substr(a, 4, 2)",
    "parity": "i % 20",
    "named": "coalesce(a, code, 'none')",
    "place": "region || '/' || code",
    "big_shop": "size > 5",
    "due_year": "extract(year from due)",
    "doubled": "d * 2",
}


@dataclass(frozen=True)
class Measure:
    """`kind` says how results compare: exact, float, or top. `reference` is DuckDB's SQL, if it differs."""

    sql: str
    kind: str = "exact"
    reference: str | None = None


MEASURES = {
    "n": Measure("count(*)"),
    "n_a": Measure("count(a)"),
    "n_some": Measure("count(*) filter (where i > 0)"),
    "sum_i": Measure("sum(i)"),
    "sum_w": Measure("sum(w)"),
    "sum_wq": Measure("sum(w * q)"),
    "sum_d": Measure("sum(d)"),
    "sum_dq": Measure("sum(d * q - i)"),
    "sum_dd": Measure("sum(d * d) filter (where a <> 'north')"),
    "sum_f": Measure("sum(f)", "float"),
    "sum_case": Measure("sum(case when flag then d else 0 end)"),
    "sum_rate": Measure("sum(d * rate)"),
    "sum_size": Measure("sum(size)"),
    "min_w": Measure("min(w)"),
    "max_w": Measure("max(w)"),
    "max_d": Measure("max(d) filter (where code = 'EUR')"),
    "min_f": Measure("min(f)", "float"),
    "min_a": Measure("min(a)"),
    "max_b": Measure("max(upper(b))"),
    "max_due": Measure("max(due)"),
    "max_region": Measure("max(region)"),
    "avg_d": Measure("avg(d)", "float"),
    "avg_i": Measure("avg(i) filter (where flag)", "float"),
    "ratio": Measure("sum(d) / sum(i)", "float", "sum(d) / nullif(sum(i), 0)"),
    "spread": Measure("max(i) - min(i) + count(*)"),
    "dev_d": Measure("stddev(d)", "float"),
    "corr_if": Measure("corr(i, f)", "float"),
    "uniq_a": Measure("count(distinct a)"),
    "uniq_b": Measure("count(distinct b) filter (where q < 3)"),
    "uniq_w": Measure("count(distinct w)"),
    "uniq_f": Measure("count(distinct f)"),
    "uniq_id": Measure("count(distinct id)"),
    "uniq_mix": Measure("count(distinct a || code)"),
    "uniq_region": Measure("count(distinct region)"),
    "uniq_item": Measure("count(distinct item)"),
    "uniq_q": Measure("count(distinct q)"),
    "uniq_d": Measure("count(distinct d)"),
    "about_b": Measure("approx_count_distinct(b)", "exact", "count(distinct b)"),
    "p90_d": Measure("approx_percentile(d, 0.9)", "float", "quantile_cont(d::double, 0.9)"),
    "top_a": Measure("top_n(a, d, 3)", "top", "list((a, d)) filter (where a is not null and d is not null)"),
}
PREVIOUS = "n_before"


def words_of(sql):
    return set(re.findall(r"\w+", re.sub(r"'[^']*'", "", sql)))


class Model:
    """One definition. Its time column and its sources' keys stay; `reshape` draws the rest anew."""

    def __init__(self, random, rows, source_keys):
        self.random, self.rows, self.source_keys = random, rows, source_keys
        self.has_time = random.random() < 0.8
        self.filter = random.choice(FILTERS) if random.random() < 0.25 else None
        names = random.choice([[], ["shops"], ["shops", "areas"], ["rates"], ["shops", "areas", "rates"]])
        self.joins = {name: "inner" if random.random() < 0.25 else "left" for name in names}
        self.duplicates = random.choice(["fail", "first", "last"])
        self.reshape()

    @property
    def shifts(self):
        return self.has_time and self.rows.time_style not in ("as_written", "date")

    @property
    def lookup_columns(self):
        return [column for name in self.joins for column in LOOKUP_TYPES[name]]

    @property
    def time_columns(self):
        if not self.has_time:
            return []
        if self.rows.time_style == "date":
            return [*(f"{grain}_start" for grain in GRAINS[2:]), "day_of_week"]
        return [*(f"{grain}_start" for grain in GRAINS), "hour_of_day", "day_of_week"]

    @property
    def columns(self):
        """Every name that a path may filter and group by."""
        measured = {word for name in self.measures for word in words_of(MEASURES[name].sql)} & FACT_TYPES.keys()
        names = {*self.dimensions, *measured, *self.lookup_columns, *self.time_columns}
        return sorted(names | ({"t"} if self.has_time else set()) | set(self.extended))

    @property
    def extended(self):
        """Each column's host and rule."""
        has_last = self.has_time and self.rows.has_url_gaps
        return {"url": "item", **({"note": "item, last"} if has_last else {})} if self.is_extended else {}

    def _some(self, names, low, high):
        names = list(names)
        return self.random.sample(names, min(len(names), self.random.randint(low, high)))

    def _is_readable(self, sql):
        absent = {column for name in LOOKUP_TYPES.keys() - self.joins.keys() for column in LOOKUP_TYPES[name]}
        return not words_of(sql) & absent

    def reshape(self):
        random = self.random
        plain = [name for name in FACT_TYPES if name not in ("id", "url")]
        computed = [name for name, sql in COMPUTED_DIMENSIONS.items() if self._is_readable(sql)]
        self.dimensions = self._some(plain, 1, 5) + self._some(computed, 0, 2) + self._some(self.lookup_columns, 0, 3)
        self.is_extended = random.random() < 0.4
        if self.is_extended and "item" not in self.dimensions:
            self.dimensions.append("item")
        self.measures = self._some([name for name in MEASURES if self._is_readable(MEASURES[name].sql)], 1, 8)
        self.has_previous = self.has_time and "n" in self.measures
        self.cuboid_keys = [self._keys() for _ in range(random.choice([0, 1, 2, 4]))]
        self._sections = [self._cuboid(number, keys) for number, keys in enumerate(self.cuboid_keys)]
        if random.random() < 0.25:
            self._sections.append(self._group())

    def _keys(self):
        keys = self._some(self.dimensions, 1, 4) + self._some(self.time_columns, 0, 2)
        self.random.shuffle(keys)
        return keys

    def _cuboid(self, number, keys):
        lines = [f"[cuboid c{number}]", f"dimensions = {', '.join(keys)}"]
        if self.random.random() < 0.3:
            lines.append(f"measures = {', '.join(self._some(self.measures, 1, 4))}")
        if self.random.random() < 0.2:
            lines += [f"bucket_key = {self.random.choice(self.dimensions)}", f"buckets = {self.random.randint(1, 5)}"]
        return lines

    def _group(self):
        keys = self._keys()[:4]
        self.cuboid_keys.append(keys)
        rules = ["max_dimensions = 2", f"mandatory = {keys[0]}"]
        if len(keys) > 1:
            rules += [f"hierarchy = {keys[0]} > {keys[1]}", f"joint = {keys[0]} + {keys[1]}"]
        return ["[group g]", f"dimensions = {', '.join(keys)}", self.random.choice(rules)]

    def _lookup(self, name, folder):
        on = ", ".join(f"{left} = {right}" for left, right in LOOKUP_KEYS[name])
        return [
            f"[lookup {name}]",
            f"path = {folder}/{name}.csv",
            f"on = {on}",
            f"join = {self.joins[name]}",
            f"duplicates = {self.duplicates}",
        ]

    def _time(self):
        zone = {"utc": "UTC", "local": self.rows.zone}.get(self.rows.time_style)
        return ["[time]", "column = t", *([f"zone = {zone}"] if zone else [])] if self.has_time else []

    def ini(self, folder, types):
        lines = ["[source]", *(f"{key} = {value}" for key, value in self.source_keys.items())]
        lines += [f"filter = {self.filter}"] if self.filter else []
        lines += ["[columns]", *(f"{name} = {kind}" for name, kind in types.items())]
        lines += [line for name in self.joins for line in self._lookup(name, folder)] + self._time()
        lines += ["[dimensions]"]
        lines += [f"{d} = {COMPUTED_DIMENSIONS[d]}" if d in COMPUTED_DIMENSIONS else d for d in self.dimensions]
        lines += ["[extended]", *(f"{name} = {host}" for name, host in self.extended.items())]
        lines += ["[measures]", *(f"{name} = {MEASURES[name].sql}" for name in self.measures)]
        lines += [f"{PREVIOUS} = previous(n)"] if self.has_previous else []
        return "\n".join(lines + [line for section in self._sections for line in section]) + "\n"


def random_settings(random, is_large):
    """Text for override.ini. None of it may change a result."""
    choices = {
        "build.algorithm": ["auto", "layer", "inmem"],
        "build.memory": ["20M" if is_large else "12M", "24M", "64M"],
        "build.threads": ["1", "3"],
        "planner.budget": ["0.1", "50"],
        "query.cache": ["0"],
        "segment.period": ["day", "month", "year"],
        "storage.shard_size": ["4K", "64K"],
        "storage.codec": CODECS,
        "storage.flat_codec": CODECS,
        "build.spill_codec": CODECS,
    }
    return "".join(f"{key} = {random.choice(values)}\n" for key, values in choices.items() if random.random() < 0.3)
