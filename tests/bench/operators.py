#!/usr/bin/env python3
"""Times the SQL operators above the group-by beside DuckDB, on wide.py's rows and with its arguments."""

import wide

KEYS = "select {0} as k, count(*) as n from bench {1} group by 1"
OVER = "select max(r), sum(r) from (select {} over (partition by {} order by {}) as r from bench)"
SELECTS = {
    "join, equal sides": f"select sum(a.n * b.n) from ({KEYS.format('big_id', '')}) a"
    f" join ({KEYS.format('big_id', 'where amount > 0')}) b using (k)",
    "join, small left": wide.SELECTS["join"],
    "join, left outer": f"select count(b.n), count(*) from ({KEYS.format('wide_key', '')}) a"
    f" left join ({KEYS.format('wide_key', 'where skewed > 100')}) b using (k)",
    "join to rows": f"select shop, sum(amount * n) from bench join ({KEYS.format('skewed', '')}) on skewed = k"
    " group by 1 order by 1",
    "window by text": wide.SELECTS["window"],
    "window by many": OVER.format("row_number()", "wide_key", "t"),
    "window, running sum": OVER.format("sum(amount)", "shop", "big_id"),
    "window, lag": OVER.format("big_id - lag(big_id)", "skewed", "big_id"),
    "correlated value": "select count(*) from bench a"
    " where amount > (select avg(amount) from bench where skewed = a.skewed)",
    "correlated exists": "select count(*) from bench a"
    " where exists (select 1 from bench where wide_key = a.wide_key and shop = 'shop 1')",
    "correlated limit": "select shop, (select big_id from bench where shop = a.shop order by 1 limit 1)"
    " from (select distinct shop from bench) a order by 1",
    "distinct": "select count(*) from (select distinct shop, skewed, cast(t as date) from bench)",
    "union": "select count(*) from (select big_id from bench where amount > 300"
    " union select big_id from bench where amount < 700)",
    "except": "select count(*) from (select wide_key from bench except select wide_key from bench where skewed > 100)",
    "groups of groups": f"select n, count(*) from ({KEYS.format('wide_key', '')}) group by 1 order by 1",
    "median": "select shop, median(reading) from bench group by 1 order by 1",
}


class Operators(wide.Survey):
    def run(self):
        self.queries("build csv", wide.MAIN, [(name, None, sql) for name, sql in SELECTS.items()])


if __name__ == "__main__":
    wide.main(Operators)
