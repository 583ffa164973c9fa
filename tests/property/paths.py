"""Random query paths, each with the SQL that it stands for."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from urllib.parse import unquote

from model import GRAINS, MEASURES, PREVIOUS
from tables import CLOCK_CHANGES
from world import cell_matches, parse_csv, spell

FIXED_ZONES = {"UTC": "UTC", "GMT+8": "Etc/GMT-8", "GMT-3": "Etc/GMT+3"}
# How a period is written, and how long it is.
PERIODS = {
    "second": ("%FT%T", "1 second"),
    "minute": ("%F %H:%M", "1 minute"),
    "hour": ("%FT%H", "1 hour"),
    "day": ("%F", "1 day"),
    "week": ("%F", "7 days"),
    "month": ("%Y-%m", "1 month"),
    "quarter": ("%Y-Q{quarter}", "3 months"),
    "year": ("%Y", "1 year"),
}


@dataclass(frozen=True)
class Step:
    path: str
    sql: str
    column: str


@dataclass(frozen=True)
class Query:
    zone: str | None
    filters: tuple[Step, ...]
    by: tuple[str, ...]
    select: tuple[str, ...]  # empty for all
    having: tuple[Step, ...]
    sort: tuple[str, ...]
    limit: int | None

    @property
    def path(self):
        steps = [f"tz/{self.zone}"] if self.zone else []
        steps += [step.path for step in self.filters]
        steps += [f"select/{','.join(self.select)}"] if self.select else []
        steps += [f"having/{step.path}" for step in self.having]
        steps += [f"sort/{','.join(self.sort)}"] if self.sort else []
        steps += [f"limit/{self.limit}"] if self.limit else []
        return "/".join([*steps, f"by/{','.join(self.by)}" if self.by else "total"])

    def simpler(self):
        """The queries that lack one part of this one."""
        yield from (replace(self, **{part: None}) for part in ("zone", "limit") if getattr(self, part))
        for part in "filters", "having", "sort", "by", "select":
            items = getattr(self, part)
            for place, item in enumerate(items):
                is_needed = item in [key.lstrip("-") for key in self.sort] and part != "sort"
                is_needed |= part == "select" and len(items) == 1
                is_needed |= part == "by" and PREVIOUS in self.select and item.endswith("_start")
                if not is_needed:
                    yield replace(self, **{part: items[:place] + items[place + 1 :]})


def escape(text):
    return "".join(c if c.isalnum() or c == " " else "".join(f"%{byte:02X}" for byte in c.encode()) for c in text)


def top_three(pairs):
    weights = defaultdict(Decimal)
    for value, weight in pairs:
        weights[value] += weight
    heaviest = sorted(weights.items(), key=lambda item: (-item[1], item[0].encode()))[:3]
    return [{"value": value, "weight": weight, "error": 0} for value, weight in heaviest]


class Paths:
    def __init__(self, world):
        self.world, self.model, self.random = world, world.model, world.random

    def _rows_sql(self, zone):
        """`flat` as someone in `zone` sees it."""
        rows, time = self.world.rows, "t"
        if self.model.shifts:
            zone = zone or (rows.zone if rows.time_style == "local" else "UTC")
            time = f"timezone('{FIXED_ZONES.get(zone, zone)}', timezone('UTC', t))"
        starts = "".join(
            f", date_trunc('{grain}', t){'' if grain in GRAINS[:2] else '::date'} as {grain}_start" for grain in GRAINS
        )
        return (
            f"(select * {starts}, hour(t) as hour_of_day, isodow(t) as day_of_week "
            f"from (select * replace ({time} as t) from flat))"
        )

    def _values(self, column, zone):
        sql = f"select distinct {column} from {self._rows_sql(zone)} where {column} is not null order by 1"
        return [value for (value,) in self.world.reference.execute(sql).fetchall()]

    def _period(self, column, value, grain):
        """Its spelling, and SQL for being in or after it and for being in or before it."""
        pattern, length = PERIODS[grain]
        if grain == "week":
            value -= timedelta(days=value.weekday())
        start = f"date_trunc('{grain}', '{value}'::timestamp)"
        written = value.strftime(pattern).format(quarter=(value.month + 2) // 3)
        return written, f"{column} >= {start}", f"{column} < {start} + interval '{length}'"

    def _period_grain(self, column, value):
        own = (
            column.removesuffix("_start")
            if column.endswith("_start")
            else "second"
            if isinstance(value, datetime)
            else "day"
        )
        grains = [grain for grain in list(PERIODS)[list(PERIODS).index(own) :] if grain != "week"]
        return "week" if own == "week" else self.random.choice(grains[:1] * 2 + grains)

    def _bound(self, column, value):
        if isinstance(value, date):
            return self._period(column, value, self._period_grain(column, value))
        if isinstance(value, str):
            value += "~" if self.random.random() < 0.1 else ""
            written, literal = escape(value) or "@empty", "'" + value.replace("'", "''") + "'"
        else:
            is_nudged = not isinstance(value, bool) and abs(value) < 10**15 and self.random.random() < 0.1
            is_nudged &= column not in ("hour_of_day", "day_of_week")
            written = literal = spell(value + 1 if is_nudged else value)
        return written, f"{column} >= {literal}", f"{column} <= {literal}"

    def _choice(self, column, values):
        """One item of a step's list."""
        shape = self.random.choice(["one", "one", "one", "both", "both", "from", "to", "null"]) if values else "null"
        if shape == "null":
            return "@null", f"{column} is null"
        ends = sorted(self.random.choices(values, k=2), key=lambda v: v.encode() if isinstance(v, str) else v)
        (low, from_low, to_low), (high, _, to_high) = (self._bound(column, end) for end in ends)
        if shape == "one" or "@empty" in (low, high) or isinstance(ends[0], bool):
            return low, f"{from_low} and {to_low}"
        return {
            "both": (f"{low}..{high}", f"{from_low} and {to_high}"),
            "from": (f"{low}..", from_low),
            "to": (f"..{high}", to_high),
        }[shape]

    def _filter(self, column, zone):
        values = self._values(column, zone)
        choices = [self._choice(column, values) for _ in range(self.random.choice([1, 1, 2, 3]))]
        while len(",".join(written for written, _ in choices).encode()) > 255:
            choices.pop()
        path, sql = f"{column}/{','.join(written for written, _ in choices)}", " or ".join(f"({c})" for _, c in choices)
        return Step(f"not/{path}", f"not ({sql})", column) if self.random.random() < 0.25 else Step(path, sql, column)

    def _columns(self):
        """Often near a cuboid's, so that it can serve."""
        if not self.model.cuboid_keys or self.random.random() < 0.3:
            return self.model.columns
        keys = list(self.random.choice(self.model.cuboid_keys))
        if set(keys) & set(self.model.time_columns):
            keys += self.random.sample(["t", *self.model.time_columns], 2)
        keys += self.model.extended if "item" in keys else []
        keys += self.random.sample(self.model.lookup_columns, 1) if "shop" in keys and self.model.joins else []
        return sorted(set(keys))

    def _select(self, by, filters):
        measures = self.random.sample(self.model.measures, self.random.randint(1, len(self.model.measures)))
        if not self.model.has_previous:
            return () if self.random.random() < 0.3 else tuple(measures)
        times = [column for column in by if column == "t" or column in self.model.time_columns]
        is_plain = (
            len(times) == 1 and times[0].endswith("_start") and not any("_of_" in step.column for step in filters)
        )
        return (*measures, PREVIOUS) if is_plain else tuple(measures)

    def random_query(self):
        random, columns = self.random, self._columns()
        zones = [None, None, self.world.rows.zone, self.world.rows.zone, random.choice([*CLOCK_CHANGES, *FIXED_ZONES])]
        zone = random.choice(zones) if self.model.shifts else None
        by = tuple(random.sample(columns, min(len(columns), random.choice([0, 1, 1, 2, 2, 3, 5]))))
        filters = tuple(
            self._filter(column, zone) for column in random.choices(columns, k=random.choice([0, 0, 1, 1, 2, 3]))
        )
        select = self._select(by, filters)
        exact = [name for name in select or self.model.measures if name in MEASURES and MEASURES[name].kind == "exact"]
        counts = [name for name in self.model.measures if name.startswith(("n", "sum_i", "sum_d", "uniq"))]
        having = ()
        if counts and random.random() < 0.2:
            name, low = random.choice(counts), random.randint(0, 3)
            having = (Step(f"{name}/{low}..", f"{self._measure_sql(name)} >= {low}", name),)
        keys = random.sample([*exact, *by], min(len(exact) + len(by), random.choice([0, 0, 1, 1, 2])))
        sort = tuple(random.choice(["", "-"]) + key for key in keys)
        return Query(zone, filters, by, select, having, sort, random.choice([None, None, None, 1, 3, 50]))

    @staticmethod
    def _measure_sql(name):
        return MEASURES[name].reference or MEASURES[name].sql

    def _previous_sql(self, query):
        (time,) = (column for column in query.by if column.endswith("_start"))
        same = [f"earlier.{c} is not distinct from result.{c}" for c in query.by if c != time]
        same += [f"earlier.{time} = result.{time} - interval '{PERIODS[time.removesuffix('_start')][1]}'"]
        kept = [f"({step.sql})" for step in query.filters if step.column not in ("t", *self.model.time_columns)]
        earlier = (
            f"select {', '.join(query.by)}, count(*) as n from rows where {' and '.join(kept) or 'true'} group by all"
        )
        return f"(select earlier.n from ({earlier}) earlier where {' and '.join(same)})"

    def sql(self, query):
        names = query.select or self.model.measures
        columns = [*query.by, *(f"{self._measure_sql(name)} as {name}" for name in names if name != PREVIOUS)]
        result = f"select {', '.join(columns or ['1'])} from rows"
        result += f" where {' and '.join(f'({step.sql})' for step in query.filters) or 'true'}"
        result += f" group by ({', '.join(query.by)})" + "".join(f" having {step.sql}" for step in query.having)
        shown = [*query.by, *(self._previous_sql(query) if name == PREVIOUS else name for name in names)]
        order = [f"{key.lstrip('-')} {'desc' if key[0] == '-' else 'asc'} nulls last" for key in query.sort + query.by]
        return (
            f"with rows as {self._rows_sql(query.zone)} select {', '.join(shown)} from ({result}) result"
            + (f" order by {', '.join(order)}" if order else "")
            + (f" limit {query.limit}" if query.limit else "")
        )

    def find_fault(self, query):
        """How the mount's answer differs from the reference's, or None."""
        try:
            header, *rows = parse_csv((self.world.cube / "query" / f"{query.path}.raw.csv").read_bytes().decode())
        except OSError as failure:
            return f"{failure.strerror}: {self.world.last_error()}"
        expected = self.world.reference.execute(self.sql(query)).fetchall()
        if header != [*query.by, *(query.select or self.model.measures)]:
            return f"the header is {header}"
        for number, (row, values) in enumerate(zip(rows, expected, strict=False)):
            for name, cell, value in zip(header, row, values, strict=True):
                is_top = name in MEASURES and MEASURES[name].kind == "top" and cell and value
                if not (
                    json.loads(cell, parse_float=Decimal) == top_three(value) if is_top else cell_matches(cell, value)
                ):
                    return f"row {number + 1}, {name}: got {row}, expected {[spell(v) for v in values]}"[:2000]
        return f"got {len(rows)} rows, expected {len(expected)}" if len(rows) != len(expected) else None

    def find_listing_fault(self):
        """Whether a column's folder lists just the values that rows have."""
        column = self.random.choice(
            [name for name in self.model.columns if name not in ("t", *self.model.time_columns)]
        )
        values = [value for (value,) in self.world.reference.execute(f"select distinct {column} from flat").fetchall()]
        names = {entry.name for entry in (self.world.cube / "query" / column).iterdir()}
        listed = [{"@null": None, "@empty": ""}.get(name, unquote(name)) for name in names]
        if any(isinstance(value, float) for value in values):
            listed = [name and str(float(name)) for name in listed]
        differing = set(listed) ^ set(map(spell, values))
        return (
            f"the listing of {column} is wrong about {differing}"[:500] if differing and len(values) < 10000 else None
        )

    def shrink(self, query):
        while simpler := next((each for each in query.simpler() if self.find_fault(each)), None):
            query = simpler
        return query
