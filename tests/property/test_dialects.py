"""SQL in the styles of BI tools and of other engines gives what DuckDB gives, on a retail model.

Each file of dialects/ holds queries that end in a semicolon and a line end. In one, [[A => B]] is A to us and B to
DuckDB. One that follows the comment `-- refused: TEXT` must fail with that text. Rows are compared in any order.
"""

import math
import re
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random

import duckdb
from harness import MountTest
from world import parse_csv, spell

TABLES = {
    "sales": "sale_id int, sold_on date, sold_at timestamp, product_id int, market_id int, channel text, buyer_id int,"
    " seller_id int, promo_id int, price decimal(12, 2), quantity int, note text",
    "calendar": "cal_date date, week_begin date, cal_year int, cal_month int, month_label text",
    "product": "product_id int, market_id int, department text, category text, product_name text",
    "market": "market_id int, market_name text",
    "account": "account_id int, tier int, country_code text",
    "country": "country_code text, country_name text",
    "promo": "promo_id int, promo_name text, rebate decimal(4, 2)",
}
LOOKUPS = {
    "calendar": ("calendar", "inner", "sold_on = cal_date"),
    "product": ("product", "inner", "product_id = product_id, market_id = market_id"),
    "market": ("market", "inner", "market_id = market_id"),
    "buyer": ("account", "left", "buyer_id = account_id"),
    "seller": ("account", "left", "seller_id = account_id"),
    "buyer_country": ("country", "left", "buyer.country_code = country_code"),
    "seller_country": ("country", "left", "seller.country_code = country_code"),
    "promo": ("promo", "left", "promo_id = promo_id"),
}
DEFINITION = """
[source]
path = sales.csv
table = RETAIL.SALES
[time]
column = sold_on
[dimensions]
sale_id
sold_at
product_id
market_id
channel
buyer_id
seller_id
note
[measures]
n = count(*)
revenue = sum(price)
units = sum(quantity)
dearest = max(price)
buyers = count(distinct buyer_id)
[cuboid daily]
dimensions = day_start, channel, product_id, market_id
[cuboid people]
dimensions = buyer_id, seller_id, month_start
"""
REFERENCE = """
create macro timestampadd(unit, n, t) as t + n::int * ('1 ' || unit)::interval;
create macro timestampdiff(unit, a, b) as date_sub(unit, a::timestamp, b::timestamp);
create schema retail;
use retail;
"""
SPELLINGS = {
    r"\{d ('[^']*')\}": r"date \1",
    r"\{ts ('[^']*')\}": r"timestamp \1",
    r"\{fn ": "(",
    r"\}": ")",
    r"(timestampadd|timestampdiff)\((?:sql_tsi_)?(\w+),": r"\1('\2',",
}


def retail_rows():
    random = Random(1)
    days = [date(2023, 1, 1) + timedelta(n) for n in range(731)]
    departments = {"Garden": ["Tools", "Seeds"], "Home": ["Lamps", "Rugs", "Mugs & Cups"], "Toys": ["Kites", None]}
    kinds = [(department, category) for department, categories in departments.items() for category in categories]

    def sometimes(value):
        return value if random.random() < 0.93 else None

    def sale(number):
        day = random.choice(days)
        at = datetime.fromisoformat(str(day)) + timedelta(seconds=random.randrange(3 * 86400))
        channel = sometimes(random.choice(["Web", "Store", "Phone-In", "App_2"]))
        people = [sometimes(random.randint(1, 42)) for _ in range(2)]
        price = sometimes(f"{random.randrange(-500, 30000) / 100:.2f}")
        note = sometimes(random.choice(["gift wrap", " rush ", "50% off", "ref-123", "ref-77/b", "Größe 9"]))
        keys = [random.randint(1, 12), random.randint(0, 2)]
        return [number, day, at, *keys, channel, *people, sometimes(number % 5), price, random.randint(1, 9), note]

    return {
        "sales": [sale(number) for number in range(1500)],
        "calendar": [[day, day - timedelta(day.weekday()), day.year, day.month, f"{day:%b %Y}"] for day in days],
        "product": [[n, m, *random.choice(kinds), f"Item {n}-{m}"] for n in range(1, 14) for m in range(3)],
        "market": list(enumerate(["Americas", "Europe", "Asia", "Oceania"])),
        "account": [[n, n % 4, sometimes(random.choice(["DE", "FR", "JP", "US", "XX"]))] for n in range(1, 41)],
        "country": [["DE", "Germany"], ["FR", "France"], ["JP", "Japan"], ["US", "United States"], ["PE", "Peru"]],
        "promo": [[1, "Spring", "0.10"], [2, "Loyalty", "0.05"], [3, "Clearance", "0.50"], [9, "Unused", None]],
    }


def queries():
    for file in sorted(Path(__file__).with_name("dialects").glob("*.sql")):
        for text in filter(str.strip, file.read_text().split(";\n")):
            yield file.stem, text.strip()


def spelled(text, side):
    text = re.sub(r"\[\[(.*?) =>(.*?)\]\](?!\])", lambda found: found[side].strip(), text, flags=re.DOTALL)
    for pattern, replacement in SPELLINGS.items() if side == 2 else []:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def comparable(cell):
    """Sorts NULL, then numbers, then text. A date is its midnight."""
    try:
        return (0, 0, "") if cell is None else (1, float(f"{float(cell):.12g}"), "")
    except ValueError:
        return 2, 0, cell.removesuffix(" 00:00:00")


def difference(ours, theirs):
    if len(ours) != len(theirs):
        return f"{len(ours)} rows, not {len(theirs)}"
    tables = (sorted([comparable(cell) for cell in row] for row in rows) for rows in (ours, theirs))
    for mine, wanted in zip(*tables, strict=True):
        if len(mine) != len(wanted) or not all(
            a[::2] == b[::2] and math.isclose(a[1], b[1], abs_tol=1e-9) for a, b in zip(mine, wanted, strict=True)
        ):
            return f"{mine}, not {wanted}"
    return None


class Dialects(MountTest):
    def build(self):
        self.reference = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.reference.execute(REFERENCE)
        for table, rows in retail_rows().items():
            header = [column.split()[0] for column in re.split(r", (?!\d)", TABLES[table])]
            lines = [",".join("" if cell is None else f'"{cell}"' for cell in row) + "\n" for row in [header, *rows]]
            file = self.box.write(f"{table}.csv", "".join(lines))
            self.reference.execute(f"create table {table} ({TABLES[table]}); copy {table} from '{file}' (header)")
        lookups = "".join(
            f"[lookup {name}]\npath = {table}.csv\ntable = RETAIL.{table}\njoin = {join}\non = {on}\n"
            for name, (table, join, on) in LOOKUPS.items()
        )
        self.box.write("cubes/shop/cube.ini", DEFINITION + lookups)
        self.box.mount()
        (self.box.mnt / "cubes/shop/control").write_text("build\n")

    def check(self, text):
        refusal = re.search(r"^-- refused: (.*)", text, re.MULTILINE)
        (self.box.mnt / "queries/q.sql").write_text(spelled(text, 1))
        try:
            header, *ours = parse_csv((self.box.mnt / "queries/q.raw.csv").read_bytes().decode())
        except OSError:
            cause = (self.box.mnt / "errors.log").read_text().splitlines()[-1]
            self.assertTrue(refusal and refusal[1] in cause, f"refused: {cause}")
            return False
        self.assertIsNone(refusal, "answered")
        theirs = [[spell(value) for value in row] for row in self.reference.execute(spelled(text, 2)).fetchall()]
        self.assertIsNone(difference(ours, theirs), "wrong")
        for name, (wanted, *_) in zip(header, self.reference.description, strict=True):
            if re.fullmatch(r"[\w ]+", wanted) and wanted in spelled(text, 1) and f"=> {wanted}]]" not in text:
                self.assertEqual(name.lower(), wanted.lower())
        return True

    def test_results_equal_the_reference(self):
        self.build()
        answered = []
        for style, text in queries():
            answered.append(False)
            with self.subTest(style=style, sql=text):
                answered[-1] = self.check(text)
        print(f"answered {sum(answered)} of {len(answered)} queries")
        self.assertGreater(sum(answered), 0.9 * len(answered))
