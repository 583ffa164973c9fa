"""Random rows, as dicts of text or None, for a fact table and its lookups."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

# cube.ini's type for each column. `t` depends on how times are written.
FACT_TYPES = {
    "id": "int",
    "a": "text",
    "b": "text",
    "i": "int",
    "q": "int",
    "w": "int",
    "d": "decimal(2)",
    "f": "float",
    "flag": "bool",
    "due": "date",
    "shop": "int",
    "code": "text",
    "item": "int",
    "url": "text",
}
LOOKUP_TYPES = {
    "shops": {"shop_id": "int", "region": "text", "size": "int", "area": "int"},
    "areas": {"area_id": "int", "climate": "text"},
    "rates": {"rate_code": "text", "rate_q": "int", "rate": "decimal(2)", "label": "text"},
}
LOOKUP_KEYS = {
    "shops": [("shop", "shop_id")],
    "areas": [("area", "area_id")],
    "rates": [("code", "rate_code"), ("q", "rate_q")],
}

AWKWARD_TEXTS = [
    *("north", "North", "nor", "south", "Rome, Lazio", 'say "hi"', "two\nlines", "N/Y", "50%", "=1+2", "-", "007"),
    *("NA", "Åsa", "日本", "😀", "it's", "x..y", "@null", " padded ", "back\\slash", "tab\there", "by", "long" * 12),
]

# Each zone with an instant at which its clocks change.
CLOCK_CHANGES = {
    "America/New_York": "2024-11-03T06:00",
    "Europe/Berlin": "2024-03-31T01:00",
    "America/Sao_Paulo": "2018-11-04T03:00",
    "America/Havana": "2023-11-05T05:00",
    "America/St_Johns": "2010-11-07T02:31",
    "Australia/Lord_Howe": "2024-04-06T15:00",
    "Pacific/Chatham": "2023-09-23T14:00",
    "Pacific/Apia": "2011-12-30T10:00",
    "Asia/Kathmandu": "1985-12-31T18:30",
    "Asia/Kolkata": "1970-01-01T00:00",
}
INFERABLE = ["b", "i", "q", "w", "d", "flag", "due", "shop", "code", "item"]
WIDER_TYPES = {"d": "decimal(3)", "q": "decimal(1)"}
TIME_STYLES = ["utc", "utc", "offset", "epoch_s", "local", "as_written", "date"]


def decimal_text(cents):
    return f"{'-' if cents < 0 else ''}{abs(cents) // 100}.{abs(cents) % 100:02}"


class Rows:
    """One random shape of data. Rows that it makes later have the same shape, and may bring new values."""

    def __init__(self, random, is_large):
        self.random = random
        self.inferred = set(random.sample(INFERABLE, random.choice([0, 0, 3, len(INFERABLE)])))
        self.widened = set()
        self.zone = random.choice(list(CLOCK_CHANGES))
        self.time_style = random.choice(TIME_STYLES)
        self.has_url_gaps = False
        self._centre = datetime.fromisoformat(CLOCK_CHANGES[self.zone]).replace(tzinfo=UTC)
        self._span_s = random.choice([3 * 3600, 3 * 86400, 50 * 86400, 500 * 86400])
        self._time_step_s = random.choice([1, 60, 900, 3600])
        self._null_shares = {name: random.choice([0, 0, 0, 0.05, 0.5]) for name in [*FACT_TYPES, "t"]}
        self._null_shares.update(id=0, url=0)
        self._texts = random.sample(AWKWARD_TEXTS, random.randint(1, 9))
        self._many = random.choice([900, 2000] if is_large else [3, 40, 900])
        self._item_count = 10**6 if is_large else self._many
        self._wide_bits = random.choice([8, 33, 63])
        self._shop_ids = [random.choice([0, 0, -3, 10**12]) + 7 * n for n in range(random.choice([2, 8, 60]))]
        self._last_id = 0

    @property
    def types(self):
        time_type = self.time_style if self.time_style in ("epoch_s", "date") else "timestamp"
        return {
            **FACT_TYPES,
            "t": time_type,
            "note": "text",
            **{name: WIDER_TYPES[name] for name in sorted(self.widened)},
        }

    @property
    def declared_types(self):
        return {name: kind for name, kind in self.types.items() if name not in self.inferred}

    def _instant(self):
        seconds = self.random.randint(-self._span_s, self._span_s) // self._time_step_s * self._time_step_s
        instant = self._centre + timedelta(seconds=seconds)
        is_repeated = (local := instant.astimezone(ZoneInfo(self.zone))).utcoffset() != local.replace(
            fold=1 - local.fold
        ).utcoffset()
        return self._instant() if self.time_style == "local" and is_repeated else instant

    def _time(self):
        """As it is written, and as the reference engine holds it."""
        instant = self._instant()
        local = instant.astimezone(ZoneInfo(self.zone))
        plain = f"{instant:%F}" if self.time_style == "date" else f"{instant:%F %T}"
        written = {"offset": local.isoformat(), "epoch_s": str(int(instant.timestamp())), "local": f"{local:%F %T}"}
        return written.get(self.time_style, plain), plain

    def _fact(self, shows_types):
        random = self.random
        self._last_id += 1
        item, wide = random.randrange(self._item_count), 2**self._wide_bits - 1
        written, plain = self._time()
        row = {
            "id": self._last_id,
            "a": random.choice(self._texts),
            "b": f"b{random.randrange(self._many)}",
            "i": random.randint(-4, 5) * 10,
            "q": random.randint(1, 4),
            "w": random.choice([wide, -wide, 0, wide // 40 * random.randint(-40, 39)]),
            "d": decimal_text(random.randint(-300, 900) * random.choice([1, 25])),
            "f": random.randint(-400, 400) / 8,  # eighths add up exactly in any order
            "flag": random.choice(["true", "false"]),
            "due": f"{self._centre + timedelta(days=random.randint(-20, 20)):%F}",
            "shop": random.choice(self._shop_ids),
            "code": random.choice(["EUR", "USD", "eur"]),
            "item": item,
            "url": f"https://shop.example/{item % 700}?a=1,2" if item % 7 else None,
            "t": written,
        }
        for name in sorted(self.widened):
            if shows_types or random.random() < 0.2:
                row[name] = f"{row[name]}{'5' if name == 'd' else '.5'}"
        nulls = {k for k in row if random.random() < self._null_shares[k] and not shows_types}
        row = {k: None if v is None or k in nulls else str(v) for k, v in row.items()}
        row["note"] = row["t"] and row["item"] and (f"seen {plain}" if plain[-1] != "3" else None)
        if row["item"] is None or (self.has_url_gaps and random.random() < 0.3):
            row["url"] = None
        return {**row, "plain_t": row["t"] and plain}

    def facts(self, count):
        self._texts.append(self.random.choice(AWKWARD_TEXTS))
        rows = [self._fact(shows_types=bool(self.inferred) and not place) for place in range(count)]
        return sorted(rows, key=lambda row: row["plain_t"] or "") if self.random.random() < 0.5 else rows

    def lookup(self, name):
        """Its keys are unique, and some of those in the facts are missing. The first row has no NULL."""
        random = self.random

        def text():
            return random.choice(["north", "south", "Åsa", "Rome, Lazio", "west"])

        rows = {
            "shops": [
                (key, text(), random.randint(-2, 12), random.randint(1, 5)) for key in sorted({*self._shop_ids, 99})
            ],
            "areas": [(key, text()) for key in range(6)],
            "rates": [(c, q, decimal_text(random.randint(1, 300)), text()) for c in ("EUR", "USD") for q in range(5)],
        }[name]
        random.shuffle(rows)
        keys = {key for _, key in LOOKUP_KEYS[name]}
        return [
            {
                column: None if place and column not in keys and random.random() < 0.1 else str(value)
                for column, value in zip(LOOKUP_TYPES[name], row, strict=True)
            }
            for place, row in enumerate(rows)
            if not place or random.random() < 0.85
        ]

    def with_duplicates(self, name, rows, rule):
        """Adds rows that lose under a lookup's `duplicates` rule."""
        keys = [key for _, key in LOOKUP_KEYS[name]]
        losers = [{**(row if rule == "fail" else rows[0]), **{key: row[key] for key in keys}} for row in rows[::3]]
        return losers + rows if rule == "last" else rows + losers


def csv_lines(rows, columns):
    def cell(text):
        is_plain = not any(mark in (text or "") for mark in ',"\n\t ')
        return (text or "") if is_plain else '"' + text.replace('"', '""') + '"'

    return "".join(",".join(cell(row[column]) for column in columns) + "\n" for row in rows)


def csv_file(rows, columns):
    return ",".join(columns) + "\n" + csv_lines(rows, columns)


def json_lines(rows, types):
    def member(name, text):
        is_bare = text and types[name] not in ("text", "date", "timestamp")
        return f'"{name}":{text if is_bare else json.dumps(text)}'

    return "".join("{" + ",".join(member(name, row[name]) for name in types) + "}\n" for row in rows)
