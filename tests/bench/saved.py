#!/usr/bin/env python3
"""The 13 star-schema queries as saved SQL, with their joins, against their paths:  saved.py DATA_DIR

Each pair must read the same cuboid and give the same bytes. The result cache is off, and the two take turns. A first
read is one of a text that was just saved, against a path whose constants are new.
"""

import configparser
import statistics
import sys
import tempfile
from pathlib import Path

from mount import read_times
from peer import HERE, names, queries
from race import TURNS, Store, varied

READS = 300


def written_out(definition, query):
    """With a join to each lookup whose columns it names."""
    measures = [f"{definition['measures'][name]} as {name}" for name in names(query["measures"])]
    columns = ", ".join(filter(None, [query["by"], *measures]))
    joins = ""
    for section in (name for name in definition.sections() if name.startswith("lookup ")):
        table = section.split()[1]
        if f" {table[0]}_" in f" {query['by']} {query['where']}".replace(",", " "):
            joins += f" join {table} on {definition[section]['on']}"
    grouping = query["by"] and f"group by {query['by']}"
    return f"select {columns} from bench{joins} where {query['where']} {grouping} {query['tail']}"


def compare(cube, definition, query):
    """The median microseconds of the path and of the SQL: at their first reads, and then at later ones."""
    firsts = []
    for turn in range(TURNS):
        variant = varied(query, turn)
        pair = [cube / "query" / variant["path"], cube.parents[1] / f"queries/{query['name']}-{turn}.csv"]
        pair[1].with_suffix(".sql").write_text(written_out(definition, variant))
        firsts += read_times(pair)
        cuboids = {file.with_suffix(".explain").read_text().splitlines()[0] for file in pair}
        if pair[0].read_bytes() != pair[1].read_bytes() or cuboids != {f"cuboid: {query['cuboid']}"}:
            sys.exit(f"{query['name']}: the SQL and the path differ")
    later = read_times([str(file) for file in pair] * READS)
    return [statistics.median(seconds[side::2]) * 1e6 for seconds in (firsts, later) for side in (0, 1)]


def main(data):
    text = (HERE / "ssb/cube.ini").read_text()
    definition = configparser.ConfigParser(allow_no_value=True)
    definition.read_string(text)
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(scratch, text, Path(data).resolve())
        store.build()
        with store.mounted() as cube:
            rows = {q["name"]: compare(cube, definition, q) for q in queries("ssb") if q["name"].startswith("q")}
    rows["geometric mean"] = [statistics.geometric_mean(column) for column in zip(*rows.values(), strict=True)]
    print(f"{'us':16}{'first path':>12}{'first SQL':>12}{'':8}{'path':>12}{'SQL':>12}")
    for name, row in rows.items():
        print(f"{name:16}", *(f"{path:12.0f}{sql:12.0f}{sql / path:7.2f}x" for path, sql in (row[:2], row[2:])), sep="")


if __name__ == "__main__":
    main(*sys.argv[1:])
