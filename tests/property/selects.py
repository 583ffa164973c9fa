"""Random SELECTs that mean the same to cuboidfs and to DuckDB, and have one right answer."""

from dataclasses import dataclass
from itertools import count

from tables import FACT_TYPES, LOOKUP_KEYS, LOOKUP_TYPES

KINDS = ["int", "decimal", "float", "text", "bool", "date", "timestamp"]
KEY_KINDS = ["int", "int", "text", "text", "decimal", "date", "bool"]

# {kind} stands for an expression, and {kind!c} for a constant. Floats stay exact: they are only added and compared.
FORMS = {
    "int": [
        *("({int} + {int})", "({int} - {int})", "({int} * {int!c})", "({int} % 7)", "abs({int})", "(- {int})"),
        *("length({text})", "position('o' in {text})", "cast({decimal} as bigint)", "cast({bool} as int)"),
        *("extract(year from {date})", "extract(dow from {date})", "month({timestamp})", "week({timestamp})"),
        *("extract(hour from {timestamp})", "extract(doy from {timestamp})", "quarter({date})", "({date} - {date})"),
        *("datediff('month', {date}, {date})", "cast(sign({decimal}) as int)"),
        *("try_cast(regexp_extract({text}, '[0-9][0-9]?') as int)", "({int} & 6)", "extract(decade from {date})"),
    ],
    "decimal": [
        *("({decimal} + {decimal})", "({decimal} - {int})", "({decimal} * {int!c})", "({decimal} * 0.5)"),
        *("round({decimal}, 1)", "floor({decimal})", "ceil({decimal})", "cast({decimal} as decimal(18, 1))"),
    ],
    "float": [
        "({float} + {float})",
        "({float} * 2)",
        "({float} - {int} % 99)",
        "floor({float})",
        "cast({int} % 99 as double)",
    ],
    "text": [
        *("({text} || {text})", "concat({text}, {int})", "upper({text})", "lower({text})", "trim({text})"),
        *("substring({text} from 2 for 3)", "left({text}, 2)", "right({text}, 3)", "replace({text}, 'o', '00')"),
        *("cast({int} as varchar)", "cast({date} as varchar)", "lpad({text}, 6, '*')", "split_part({text}, 'o', 2)"),
        *("regexp_replace({text}, '[aeiou]+', '-', 'g')", "regexp_extract({text}, '(.)(t.)', 2)"),
        *("translate({text}, 'ort', '0R')", "concat_ws('/', {text}, {int}, {text})", "left(md5({text}), 2)"),
    ],
    "bool": [
        *("({bool} and {bool})", "({bool} or {bool})", "(not {bool})", "({bool} is not true)"),
        *("({text} like '%o%')", "({text} not like '_1%')", "({text} ilike 'n%H')", "({int} < {decimal})"),
        *("({int} >= {decimal!c})", "({decimal} = {int!c})", "({date} <= {timestamp!c})", "({timestamp} > {date!c})"),
        *("({text} ~ '^[a-n].*[h0-9]$')", "({int} = any (array[{int!c}, 1, 10]))"),
    ],
    "date": [
        *("cast({timestamp} as date)", "cast(date_trunc('month', {date}) as date)", "({date} + 3)"),
        *("cast({date} - interval '1' month as date)", "cast(date_trunc('week', {timestamp}) as date)"),
    ],
    "timestamp": [
        *("date_trunc('hour', {timestamp})", "date_trunc('day', {timestamp})", "date_trunc('quarter', {timestamp})"),
        *(
            "({timestamp} + interval '90 minutes')",
            "cast({date} as timestamp)",
            "({timestamp} - interval '1 year 1 month 2 days')",
        ),
    ],
}
ANY_KIND = ["case when {bool} then {T} else {T} end", "case when {bool} then {T} end", "coalesce({T}, {T})"]
ANY_KIND += ["nullif({T}, {T})", "greatest({T}, {T})", "case {int} when 10 then {T} when 1 then {T} else {T!c} end"]
TESTS = [f"({{T}} {operator} {{T!c}})" for operator in ("=", "<>", "<", "<=", ">", ">=")]
TESTS += ["({T} = {T})", "({T} < {T})", "({T} is null)", "({T} is not null)", "({T} is distinct from {T})"]
TESTS += ["({T} between {T!c} and {T!c})", "({T} in ({T!c}, {T!c}, {T!c}))", "({T} not in ({T!c}, {T}))"]
FRAMES = ["rows between 2 preceding and 1 following", "rows unbounded preceding", "rows 1 preceding", ""]
FRAMES += ["rows between 1 following and unbounded following", "rows between 3 preceding and 2 preceding"]


@dataclass(frozen=True)
class Column:
    """The kind `inexact` is a float that depends on the order of additions, so nothing may depend on it."""

    sql: str
    kind: str

    def narrowed(self):
        """DuckDB gives a sum 38 digits, and then drops its last ones when it meets a finer decimal."""
        return Column(f"cast({self.sql} as decimal(22, 5))" if self.kind == "decimal" else f"({self.sql})", self.kind)


@dataclass
class Select:
    sql: str
    kinds: list
    is_ordered: bool = False


class Selects:
    """`samples` has some of the data's values for each kind, as SQL."""

    def __init__(self, world, samples):
        self.world, self.random, self.samples = world, world.random, samples
        self._numbers = count()

    def _chance(self, share):
        return self.random.random() < share

    def _alias(self):
        return f"r{next(self._numbers)}"

    def _constant(self, kind):
        return self.random.choice(self.samples[kind])

    def _fill(self, form, kind, columns, depth):
        head, *parts = form.split("{")
        for part in parts:
            slot, _, rest = part.partition("}")
            wanted = slot.removesuffix("!c").replace("T", kind)
            head += (self._constant(wanted) if slot.endswith("!c") else self.expr(wanted, columns, depth - 1)) + rest
        return head

    def expr(self, kind, columns, depth=2):
        random = self.random
        fitting = [column.sql for column in columns if column.kind == kind]
        if kind == "bool" and depth > 0 and self._chance(0.6):
            return self._fill(random.choice(TESTS), self._some_kind(columns), columns, depth)
        if depth <= 0 or (fitting and self._chance(0.6)):
            return random.choice(fitting) if fitting and self._chance(0.93) else self._constant(kind)
        return self._fill(random.choice(ANY_KIND if self._chance(0.25) else FORMS[kind]), kind, columns, depth)

    def _some_kind(self, columns):
        return self.random.choice([column.kind for column in columns if column.kind != "inexact"] or KINDS)

    def _column(self, columns, kind=None, depth=2):
        """It reads a column, so that it is never taken for a column's number."""
        kind = kind or self._some_kind(columns)
        sql = self.expr(kind, columns, depth)
        if not any(column.sql in sql for column in columns):
            sql = f"case when {columns[0].sql} is not null then {sql} end"
        return Column(sql, kind)

    def _table_columns(self, alias, types):
        return [Column(f"{alias}.{name}", kind.split("(")[0]) for name, kind in types.items() if name != "w"]

    def _cube(self):
        """A FROM over the cube's rows, by its flat columns or with its joins written out."""
        model, alias = self.world.model, self._alias()
        columns = self._table_columns(alias, FACT_TYPES)
        columns.append(Column(f"{alias}.t", "date" if model.rows.time_style == "date" else "timestamp"))
        columns += [
            Column(f"{alias}.{name}", "date") for name in model.time_columns if name.startswith(("mon", "day_s"))
        ]
        sql, owners, terms = f"{self.world.name} {alias}", dict.fromkeys(FACT_TYPES, alias), []
        if self._chance(0.5):
            flat = {name: kind for lookup in model.joins for name, kind in LOOKUP_TYPES[lookup].items()}
            return sql, columns + self._table_columns(alias, flat), terms
        uses_commas = self._chance(0.2)
        for name, rule in model.joins.items():
            if self._chance(0.3) or any(left not in owners for left, _ in LOOKUP_KEYS[name]):
                continue
            other = self._alias()
            owners |= dict.fromkeys(LOOKUP_TYPES[name], other)
            columns += self._table_columns(other, LOOKUP_TYPES[name])
            equals = "is not distinct from" if self._chance(0.05) else "="
            on = [f"({owners[left]}.{left} {equals} {other}.{right})" for left, right in LOOKUP_KEYS[name]]
            on += [self.expr("bool", columns, 1)] if self._chance(0.15) and name != "shops" else []
            if uses_commas:
                sql, terms = f"{name} {other}, {sql}", terms + on
            else:
                sql += f" {'left ' * (rule == 'left' and self._chance(0.5))}join {name} {other} on {' and '.join(on)}"
        return sql, columns, terms

    def _derived(self, depth, kinds=None, is_small=False):
        alias = self._alias()
        inner = self._grouped(depth, kinds) if is_small else self.select(depth, kinds)
        return f"({inner.sql}) {alias}", [Column(f"{alias}.c{i}", kind) for i, kind in enumerate(inner.kinds)]

    def _source(self, depth):
        """FROM, its columns, and terms that WHERE must have."""
        random = self.random
        if self._chance(0.08):
            name, alias = random.choice(list(self.world.model.joins)), self._alias()
            return f"{name} {alias}", self._table_columns(alias, LOOKUP_TYPES[name]), []
        sql, columns, terms = (*self._derived(depth - 1), []) if depth and self._chance(0.25) else self._cube()
        if not depth or terms or self._chance(0.75):
            return sql, columns, terms
        kind = random.choice(KEY_KINDS)
        if self._chance(0.1):
            return self._lateral(sql, columns)
        right, others = self._derived(depth - 1, [kind, random.choice(KINDS)], is_small=True)
        on = f"{self._column(columns, kind, 1).sql} {random.choice(['=', '=', 'is not distinct from'])} {others[0].sql}"
        how = random.choice(["", "", "left", "left", "right", "full"])
        on = f"({on}) and {self.expr('bool', columns + others, 1)}" if self._chance(0.3) else on
        if kind != "bool" and self._chance(0.05):
            on = f"({on}) and {others[0].sql} >= {self._subquery([], 0, kind)}"
        return f"{sql} {how} join {right} on {on}", columns + others, terms

    def _correlation(self, inner, columns):
        """Mostly an equality, which a join can apply; otherwise the subquery runs for each value."""
        kind = self.random.choice(KEY_KINDS)
        operator = self.random.choice(["="] * 5 + ["<", ">=", "is not distinct from"])
        return f"({self._column(inner, kind, 1).sql} {operator} {self._column(columns, kind, 1).sql})"

    def _first_rows(self, columns, kind, count):
        source, inner, terms = self._source(0)
        where = self._where([*terms, self._correlation(inner, columns)], inner, 0)
        value = self._column(inner, kind, 1).narrowed()
        return f"(select {value.sql} as c0 from {source}{where} order by 1 limit {count})"

    def _lateral(self, sql, columns):
        alias, kind = self._alias(), self.random.choice(KINDS)
        right = f"lateral {self._first_rows(columns, kind, 2)} {alias}"
        return (
            f"{sql} {self.random.choice(['', 'left'])} join {right} on true",
            [*columns, Column(f"{alias}.c0", kind)],
            [],
        )

    def _subquery(self, columns, depth, kind="bool"):
        """A test or a value from a subquery, which may use the outer columns."""
        random = self.random
        if columns and kind != "bool" and self._chance(0.15):
            return self._first_rows(columns, kind, 1)
        source, inner, terms = self._source(0)
        inner_kind = self._some_kind(columns)
        terms = [*terms, self._correlation(inner, columns)] if columns and self._chance(0.6) else terms
        if columns and self._chance(0.04):
            terms = [*terms, self._subquery(columns + inner, 0)]
        rest = f"from {source}{self._where(terms, inner, 0)}"
        if kind != "bool":
            return f"(select {self._aggregate(inner, kind).narrowed().sql} {rest})"
        left, right = self._column(columns, inner_kind, 1).sql, self._column(inner, inner_kind, 1).sql
        if self._chance(0.3):
            loose = f"{'and' if ' where ' in rest else 'where'} {left} < {right}" if self._chance(0.3) else ""
            return f"{random.choice(['', 'not '])}exists (select 1 {rest} {loose})"
        if self._chance(0.3):
            return f"({left} <= {self._subquery(columns, depth, inner_kind)})"
        return f"({left} {random.choice(['in', 'in', 'not in', '> any', '<= all'])} (select {right} {rest}))"

    def _where(self, terms, columns, depth):
        terms = terms + [self.expr("bool", columns) for _ in range(self.random.choice([0, 0, 1, 1, 2]))]
        terms += [self._subquery(columns, depth)] if depth and self._chance(0.15) else []
        return f" where {' and '.join(terms)}" if terms else ""

    def _aggregate(self, columns, kind=None, is_grouped=False):
        random = self.random
        kind = kind or random.choice([*KINDS, "int", "int", "decimal", "inexact"])
        operand = self._column(columns, random.choice(KINDS[:3]) if kind == "inexact" else kind, 1).sql
        other, number = self._column(columns, depth=1).sql, self._column(columns, "int", 0).sql
        forms = {
            "int": [f"sum({operand})", "count(*)", "count(*)", f"count({other})", f"count(distinct {other})", "sum(1)"],
            "decimal": [f"sum({operand})"] * 3 + [f"sum(distinct {operand})"] * is_grouped,
            "float": [f"sum({operand})"],
            "text": [f"string_agg(distinct {operand}, '|' order by {operand} desc)"] * is_grouped,
            "inexact": [
                f"avg({operand})",
                f"avg({operand})",
                f"stddev({operand} % 1000)",
                f"median(cast({operand} as double))",
                f"covar_pop({operand} % 1000, {number} % 1000)",
            ],
        }.get(kind, [])
        if is_grouped and kind not in ("inexact", "bool") and self._chance(0.1):
            forms = [f"percentile_disc({random.choice([0, 0.25, 0.5, 1])}) within group (order by {operand})"] * 9
        sql = random.choice(forms + ([] if kind == "inexact" else [f"min({operand})", f"max({operand})"]))
        sql += f" filter (where {self.expr('bool', columns, 1)})" if self._chance(0.15) else ""
        return Column(sql, kind)

    def _window(self, columns, unique):
        """`unique` are columns in which no two rows agree, or None."""
        random = self.random
        key = self._column(columns, depth=1)
        partition = f"partition by {self._column(columns, depth=1).sql} " if self._chance(0.6) else ""
        order = f"order by {key.sql} {random.choice(['', 'desc', 'nulls first', 'desc nulls first'])}"
        if not unique or self._chance(0.4):
            ranges = ["", "groups between 1 preceding and current row"]
            ranges += ["range between 10 preceding and 1 following"] * 3 * (key.kind in KINDS[:3])
            call = random.choice(
                [self._aggregate(columns)] * 2 + [Column("rank()", "int"), Column("dense_rank()", "int")]
            )
            call = Column(random.choice(["percent_rank()", "cume_dist()"]), "inexact") if self._chance(0.1) else call
            over = partition if self._chance(0.3) else f"{partition}{order} {random.choice(ranges)}"
            return Column(f"{call.sql} over ({over})", call.kind)
        value = self._column(columns, depth=1)
        default = value.sql if value.kind == "decimal" else self._constant(value.kind)  # DuckDB would round it
        shifts = [f"lag({value.sql})", f"lead({value.sql}, 2, {default})"]
        picks = [f"first_value({value.sql})", f"last_value({value.sql})", f"nth_value({value.sql}, 2)"]
        if self._chance(0.25):
            shifts, picks = ([f"{sql[:-1]} ignore nulls)" for sql in calls] for calls in (shifts, picks))
        call = random.choice(
            [self._aggregate(columns)] * 3
            + [Column(sql, value.kind) for sql in shifts + picks]
            + [Column("row_number()", "int"), Column("ntile(3)", "int")]
        )
        return Column(f"{call.sql} over ({partition}{order}, {', '.join(unique)} {random.choice(FRAMES)})", call.kind)

    def _outputs(self, columns, kinds, depth, unique):
        outputs = [self._column(columns, kind) for kind in kinds or [None] * self.random.randint(1, 3)]
        if not kinds and self._chance(0.25):
            outputs.append(self._window(columns, unique))
        if not kinds and depth and self._chance(0.08):
            kind = self.random.choice(KINDS)
            outputs.append(Column(self._subquery(columns, depth, kind), kind))
        return outputs

    def _finish(self, outputs, rest):
        is_exact = all(column.kind != "inexact" for column in outputs)
        listed = ", ".join(f"{column.narrowed().sql} as c{i}" for i, column in enumerate(outputs))
        return Select(
            f"select {'distinct ' * (is_exact and self._chance(0.12))}{listed} {rest}", [c.kind for c in outputs]
        )

    def _rows(self, depth, kinds):
        source, columns, terms = self._source(depth)
        unique = [column.sql for column in columns if column.sql.endswith(".id")] if "(select" not in source else None
        outputs = self._outputs(columns, kinds, depth, unique)
        rest = f"from {source}{self._where(terms, columns, depth)}"
        if self._chance(0.05):
            order = f"partition by {self._column(columns, depth=1).sql} order by {self._column(columns, depth=1).sql}"
            rest += f" qualify rank() over ({order}) <= 2"
        return self._finish(outputs, rest)

    def _grouped(self, depth, kinds):
        random = self.random
        source, columns, terms = self._source(depth)
        keys = (
            [self._column(columns, kinds and kinds[0], random.choice([0, 0, 1]))] if kinds or self._chance(0.85) else []
        )
        keys = list({*keys, *(self._column(columns, depth=0) for _ in range(random.choice([0, 0, 1, 2]) * len(keys)))})
        keys.sort(key=lambda key: key.sql)
        aggregates = [self._aggregate(columns, is_grouped=True) for _ in range(random.randint(1, 3))]
        known = keys + [column.narrowed() for column in aggregates if column.kind != "inexact"]
        known.append(Column("count(*)", "int"))
        unique = [key.sql for key in keys]
        group = ", ".join(unique)
        if keys and self._chance(0.15):
            known.append(Column(f"grouping({group})", "int"))
            unique.append(known[-1].sql)
            group = random.choice([f"rollup ({group})", f"cube ({group})", f"grouping sets (({group}), ())"])
        if kinds:
            outputs = [random.choice([c for c in known if c.kind == k] or [self._aggregate(columns, k)]) for k in kinds]
        else:
            plain = [key for key in keys if "(" not in key.sql and " " not in key.sql]
            outputs = keys + aggregates + (self._outputs(known, None, 0, unique) if self._chance(0.4) else [])
            outputs += (
                [Column(self._subquery(plain, 0, "int"), "int")] if plain and depth and self._chance(0.05) else []
            )
        having = f" having {self._column(known, 'bool').sql}" if self._chance(0.2) else ""
        rest = f"from {source}{self._where(terms, columns, depth)}{' group by ' * bool(keys)}{group}{having}"
        return self._finish(outputs, rest)

    def _combined(self, depth, kinds):
        kinds = kinds or self.random.choices(KEY_KINDS, k=self.random.randint(1, 2))
        operator = self.random.choice(["union", "union", "intersect", "except"]) + self.random.choice(["", " all"])
        sides = [self.select(depth - 1, kinds).sql for _ in range(self.random.choice([2, 2, 3]))]
        return Select(f" {operator} ".join(f"({side})" for side in sides), kinds)

    def _with(self, depth, kinds):
        name, inner = self._alias(), self.select(depth - 1, kinds)
        return Select(f"with {name} as ({inner.sql}) select * from {name} union all select * from {name}", inner.kinds)

    def _recursive(self, depth, kinds):
        """Follows remainders until they repeat, and carries the other columns along."""
        name, first = self._alias(), self._grouped(depth - 1, kinds or ["int"])
        carried = ", ".join(f"c{i}" for i in range(len(first.kinds)))
        step = f"select {carried}, (n * 3 + {self.random.randint(1, 6)}) % 7 from {name}"
        body = f"select *, cast(1 as bigint) as n from ({first.sql}) {self._alias()} union {step}"
        return Select(f"with recursive {name} as ({body}) select {carried} from {name}", first.kinds)

    def select(self, depth=2, kinds=None):
        """Its columns are c0, c1, ..., of the given kinds if there are any."""
        random = self.random
        makers = [self._rows] * 6 + [self._grouped] * 12 + ([self._combined] * 2 + [self._with] if depth else [])
        select = (self._recursive if depth and self._chance(0.01) else random.choice(makers))(depth, kinds)
        if "inexact" not in select.kinds and self._chance(0.3):
            numbers = random.sample(range(len(select.kinds)), len(select.kinds))
            items = [
                random.choice([f"c{i}", str(i + 1)]) + random.choice(["", " desc", " nulls first"]) for i in numbers
            ]
            select.sql += f" order by {', '.join(items)}{random.choice(['', ' limit 3', ' limit 20 offset 2'])}"
            select.is_ordered = True
        return select
