"""Cuboids floored in one zone, asked in others, around changes of offset. Python's zoneinfo is the reference."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from harness import MountTest

# Each with an instant near which it does something odd.
ZONES = {
    "UTC": "2024-01-01",
    "Europe/Berlin": "2024-10-27T01:00",
    "Europe/London": "2024-03-31T01:00",
    "America/Sao_Paulo": "2018-11-04T03:00",
    "America/Havana": "2023-11-05T05:00",
    "America/St_Johns": "2010-11-07T02:31",
    "Asia/Kathmandu": "2024-02-29T18:15",
    "Australia/Lord_Howe": "2024-04-06T15:00",
    "Pacific/Apia": "2011-12-30T10:00",
}
COLUMNS = {
    "hour_start": lambda t: f"{t:%F %H}:00:00",
    "day_start": lambda t: f"{t:%F}",
    "week_start": lambda t: f"{t - timedelta(t.weekday()):%F}",
    "month_start": lambda t: f"{t:%Y-%m}-01",
    "hour_of_day": lambda t: str(t.hour),
    "day_of_week": lambda t: str(t.isoweekday()),
}
PERIOD_LENGTHS = len("2024"), len("2024-03"), len("2024-03-10"), len("2024-03-10T12"), len("2024-03-10T12:30")
CUBE = """
[source]
path = {name}.csv
[time]
column = t
zone = {zone}
[dimensions]
late = extract(minute from t) >= 30
[measures]
n = count(*)
""" + "".join(f"[cuboid {grain}]\ndimensions = {grain}_start\n" for grain in ("hour", "day", "week", "month"))


def wall_clock(instant, zone):
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def random_filter(chance, times):
    """A path's steps, and the same as a test of a local time."""
    length = chance.choice(PERIOD_LENGTHS)
    low, high = sorted(chance.choice(times).isoformat()[:length] for _ in range(2))
    return chance.choice(
        [
            ("", lambda t: True),
            (f"t/{low}/", lambda t: t.isoformat()[:length] == low),
            (f"t/{low}..{high}/", lambda t: low <= t.isoformat()[:length] <= high),
            (f"not/t/{low}../", lambda t: t.isoformat()[:length] < low),
            (f"t/{low},{high}/", lambda t: t.isoformat()[:length] in (low, high)),
        ]
    )


class TimeRouting(MountTest):
    def add_cube(self, chance, name, zone):
        change = datetime.fromisoformat(ZONES[zone]).replace(tzinfo=UTC)
        instants = [
            change + timedelta(minutes=chance.randint(-reach, reach)) for reach in (150, 3000, 60000) for _ in range(80)
        ]
        self.box.write(f"{name}.csv", "t\n" + "".join(f"{instant.isoformat()}\n" for instant in instants))
        return instants

    def check_query(self, chance, query, instants, zone):
        """Returns the first line of its explanation."""
        times = [wall_clock(instant, zone) for instant in instants]
        steps, passes = random_filter(chance, times)
        column = chance.choice(list(COLUMNS))
        path = f"tz/{zone}/{steps}by/{column}"
        expected = Counter(COLUMNS[column](t) for t in times if passes(t))
        lines = (query / f"{path}.csv").read_text().splitlines()[1:]
        self.assertCountEqual(lines, [f"{key},{count}" for key, count in expected.items()], f"{query}/{path}")
        return (query / f"{path}.explain").read_text().splitlines()[0]

    def test_results_equal_the_reference_whichever_cuboid_serves(self):
        chance = random.Random(7)
        mount = self.box.mount()
        served = Counter()
        for number, odd_zone in enumerate([*ZONES, *ZONES]):
            name, own_zone = f"c{number}", odd_zone if number < len(ZONES) else chance.choice(list(ZONES))
            instants = self.add_cube(chance, name, odd_zone)
            self.box.write(f"cubes/{name}/cube.ini", CUBE.format(name=name, zone=own_zone))
            self.box.write(f"cubes/{name}/override.ini", f"query.timezone = {own_zone}\n")
            (mount / "control").write_text(f"build {name}\n")
            query = mount / "cubes" / name / "query"
            for _ in range(40):
                zone = chance.choice([own_zone, odd_zone, chance.choice(list(ZONES))])
                served[self.check_query(chance, query, instants, zone)] += 1
            late = sum(wall_clock(instant, own_zone).minute >= 30 for instant in instants)
            self.assertEqual((query / "late/true/total.csv").read_text(), f"n\n{late}\n")
        self.assertCountEqual(served, [f"cuboid: {name}" for name in ("flat", "hour", "day", "week", "month")])
