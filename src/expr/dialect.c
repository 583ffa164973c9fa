/* What ODBC drivers, Calcite, Hive, MySQL and SQL Server write, in PostgreSQL's spelling. What it has no spelling for
 * becomes a call with a name that tokens.h lists. */
#include "expr/tokens.h"

#define UNITS "year years quarter quarters month months week weeks day days hour hours minute minutes second seconds"
#define SET_OPERATORS "union intersect except minus"
#define BEFORE_VALUES "select distinct where and or not when then else by on having"

/* The next token outside the brackets that this one opens, if any. */
static Token *skip(Token *token)
{
    return (token_bracket(token) > 0 ? token->partner : token) + 1;
}

/* The first of these words from `token` on, outside inner brackets; else the end of the brackets around it. */
static Token *find(Token *token, const char *words)
{
    while (token->kind != TOKEN_END && token_bracket(token) >= 0 && !token_is(token, words))
        token = skip(token);
    return token;
}

static void drop(Token *first, const Token *last)
{
    for (; first <= last; first++)
        first->replacement = "";
}

/* What is added later opens later, so it closes first. */
static void add_after(Arena *arena, Token *token, const char *text)
{
    token->suffix = arena_printf(arena, " %s%s", text, token->suffix ? token->suffix : "");
}

static bool ends_value(const Token *token)
{
    return token->kind == TOKEN_SYMBOL ? token_bracket(token) < 0
                                       : token->kind != TOKEN_END && !token_is(token, BEFORE_VALUES " as from join");
}

/* {fn f(x)}, {d '2024-03-10'}, {ts '...'} and {escape '!'}. ODBC's LOG is natural, and its CONCAT keeps a NULL. */
static void translate_escape(Arena *arena G_GNUC_UNUSED, Token *brace)
{
    Token *word = brace + 1;
    brace->replacement = token_is(word, "escape") ? "" : "(";
    brace->partner->replacement = *brace->replacement ? ")" : "";
    if (token_is(word, "fn oj"))
        word->replacement = "";
    else if (token_is(word, "d ts"))
        word->replacement = token_is(word, "d") ? "date" : "timestamp";
    if (token_is(word, "fn") && token_is(word + 1, "log concat"))
        word[1].replacement = token_is(word + 1, "log") ? "ln" : "\"||\"";
}

/* Drops the unit and any precision after it, and gives the next token. */
static Token *drop_unit(Token *unit)
{
    Token *next = token_is(unit + 1, "(") && unit[2].kind == TOKEN_NUMBER ? skip(unit + 1) : unit + 1;
    drop(unit, next - 1);
    return next;
}

/* '1-2' YEAR TO MONTH is '1 year 2 month'. */
static const char *spell_fields(Arena *arena, const char *amount, const Token *first_unit)
{
    static const char *const units[] = {"year", "month", "day", "hour", "minute", "second"};
    size_t unit = 0;
    while (unit < G_N_ELEMENTS(units) && !token_is(first_unit, units[unit]))
        unit++;
    g_auto(GStrv) fields = g_strsplit_set(amount + (*amount == '-'), "-: '", -1);
    const char *text = "";
    for (char **field = fields; *field; field++, unit++)
        text = arena_printf(arena, "%s %s%s %s", text, *amount == '-' ? "-" : "", *field,
                            unit < G_N_ELEMENTS(units) ? units[unit] : "");
    return text;
}

/* INTERVAL 1 WEEK and INTERVAL '1' WEEK(2) become INTERVAL '1 week', and INTERVAL n WEEK a multiple of that. */
static void translate_interval(Arena *arena, Token *word)
{
    Token *amount = word + 1 + token_is(word + 1, "-");
    if (amount->kind == TOKEN_END)
        return;
    Token *unit = skip(amount);
    while (token_is(unit, ".") && unit[1].kind != TOKEN_END)
        unit += 2;
    if (!token_is(unit, UNITS) || token_is(amount, "as , and or from"))
        return;
    Token *next = drop_unit(unit);
    const char *name = token_name(arena, unit);
    if (amount->kind != TOKEN_NUMBER && amount->kind != TOKEN_STRING) {
        word->replacement = "((";
        unit->replacement = arena_printf(arena, ") * interval '1 %s')", name);
        return;
    }
    char *count = g_strdelimit(token_name(arena, amount), "'", '?');
    const char *text = arena_printf(arena, "%s %s", count, name);
    if (token_is(next, "to") && token_is(next + 1, UNITS)) {
        drop(next, drop_unit(next + 1) - 1);
        text = spell_fields(arena, count, unit);
    }
    drop(word + 1, amount);
    word->replacement = arena_printf(arena, "(%s interval '%s')", amount == word + 1 ? "" : "-", text);
}

/* (a - b) DAY */
static void translate_difference(Arena *arena, Token *opening)
{
    Token *unit = skip(opening);
    bool is_call = ends_value(opening - 1) || token_is(opening - 1, "from join");
    if (is_call || !token_is(unit, UNITS) || unit->replacement || !token_is(find(opening + 1, "- select"), "-"))
        return;
    opening->replacement = "\"" CALL_DIFFERENCE "\"((";
    unit->replacement = arena_printf(arena, ", '%s')", token_name(arena, unit));
}

/* FLOOR(t TO MONTH) */
static void translate_to(Arena *arena G_GNUC_UNUSED, Token *word)
{
    if (token_is(word + 1, UNITS) && token_is(word + 2, ")"))
        word->replacement = ", \"to\" =>";
}

/* SELECT TOP 10. Beside a set operation, a LIMIT would mean something else. */
static void translate_top(Arena *arena, Token *word)
{
    const Token *select = word - 1 - token_is(word - 1, "distinct all");
    const Token *count = word + 1 + token_is(word + 1, "(");
    if (!token_is(select, "select") || count->kind != TOKEN_NUMBER ||
        token_is(select - 1, SET_OPERATORS " all distinct"))
        return;
    Token *end = find(word, SET_OPERATORS " ; select percent ties");
    if (end->kind == TOKEN_WORD)
        return;
    drop(word, skip(word + 1) - 1);
    add_after(arena, end - 1, arena_printf(arena, "limit %s", token_name(arena, count)));
}

/* LIMIT offset, count */
static void translate_limit(Arena *arena G_GNUC_UNUSED, Token *word)
{
    if (word[1].kind != TOKEN_NUMBER || !token_is(word + 2, ","))
        return;
    word->replacement = "offset";
    word[2].replacement = "limit";
}

/* GROUP BY ALL; and a list before WITH ROLLUP, WITH CUBE or GROUPING SETS. */
static void translate_group_by(Arena *arena, Token *word)
{
    if (!token_is(word + 1, "by"))
        return;
    Token *first = word + 2;
    Token *end = find(first, SET_OPERATORS " ; group having window qualify order limit offset fetch with sets");
    if (token_is(first, "all") && end == first + 1) {
        first->replacement = "\"" CALL_ALL_KEYS "\"()";
    } else if (token_is(end, "with") && token_is(end + 1, "rollup cube")) {
        word[1].replacement = arena_printf(arena, "by %s (", token_name(arena, end + 1));
        end[0].replacement = ")";
        end[1].replacement = "";
    } else if (token_is(end, "sets") && token_is(end - 1, "grouping") && !token_is(end - 2, ",")) {
        drop(first, end - 2);
    }
}

/* The condition travels as the partition of a named window. */
static void translate_qualify(Arena *arena, Token *word)
{
    if (!ends_value(word - 1) ||
        (word[1].kind != TOKEN_WORD && word[1].kind != TOKEN_QUOTED && !token_is(word + 1, "(")) ||
        token_is(word + 1, "from where on join group order"))
        return;
    const Token *last = word - 1;
    bool has_windows = token_bracket(last) < 0 && token_is(last->partner - 1, "as");
    word->replacement = arena_printf(arena, "%s \"" WINDOW_QUALIFY "\" as (partition by", has_windows ? "," : "window");
    add_after(arena, find(word + 1, SET_OPERATORS " ; order limit offset fetch qualify") - 1, ")");
}

/* IGNORE NULLS, inside the call's brackets or after them. */
static void translate_null_treatment(Arena *arena, Token *word)
{
    if (!token_is(word + 1, "nulls") || !token_is(word + 2, ") over"))
        return;
    drop(word, word + 1);
    if (token_is(word, "ignore"))
        add_after(arena, word + 1 + token_is(word + 2, ")"), "filter (where \"" CALL_IGNORE_NULLS "\"())");
}

/* CASE x WHEN 1, 2 THEN */
static void translate_when(Arena *arena, Token *word)
{
    Token *comma = find(word + 1, ", then when");
    Token *end = token_is(comma, ",") ? find(comma, "then when") : NULL;
    if (!end || !token_is(end, "then"))
        return;
    word->replacement = "when \"" CALL_CHOICES "\"(";
    add_after(arena, end - 1, ")");
}

/* POSITION(part IN text FROM start) */
static void translate_position(Arena *arena G_GNUC_UNUSED, Token *word)
{
    Token *in = token_is(word + 1, "(") ? find(word + 2, "in") : word;
    Token *from = token_is(in, "in") ? find(in, "from") : word;
    if (!token_is(from, "from"))
        return;
    word->replacement = "locate";
    in->replacement = from->replacement = ",";
}

static void translate_try_cast(Arena *arena, Token *word)
{
    if (!token_is(word + 1, "("))
        return;
    word->replacement = "try_cast(cast";
    add_after(arena, word[1].partner, ")");
}

static void translate_rlike(Arena *arena G_GNUC_UNUSED, Token *word)
{
    if (word[1].kind != TOKEN_STRING)
        return;
    word->replacement = token_is(word - 1, "not") ? "!~" : "~";
    if (token_is(word - 1, "not"))
        word[-1].replacement = "";
}

/* All text is Unicode: N'text', _UTF16'text', CHARACTER SET "UTF-16LE". */
static void drop_character_set(Arena *arena G_GNUC_UNUSED, Token *word)
{
    if (!token_is(word, "character") && word[1].kind == TOKEN_STRING &&
        word[1].text.data == word->text.data + word->text.length)
        drop(word, word);
    else if (token_is(word, "character") && token_is(word + 1, "set") && word[2].kind != TOKEN_END)
        drop(word, word + 2);
}

static void drop_empty_brackets(Arena *arena G_GNUC_UNUSED, Token *word)
{
    if (token_is(word + 1, "(") && token_is(word + 2, ")"))
        drop(word + 1, word + 2);
}

/* A row has a function, or a replacement that applies before one of `next`, if that is given. */
static const struct Rule {
    const char *words;
    void (*translate)(Arena *arena, Token *token);
    const char *next, *replacement;
} rules[] = {
    {"{", .translate = translate_escape},
    {"(", .translate = translate_difference},
    {"==", .replacement = "="},
    {"<=>", .replacement = "is not distinct from"},
    {"user", .replacement = "\"user\""},
    {"default", .next = ".", .replacement = "\"default\""},
    {"minus", .next = "select all distinct (", .replacement = "except"},
    {"interval", .translate = translate_interval},
    {"to", .translate = translate_to},
    {"top", .translate = translate_top},
    {"limit", .translate = translate_limit},
    {"group", .translate = translate_group_by},
    {"qualify", .translate = translate_qualify},
    {"ignore respect", .translate = translate_null_treatment},
    {"when", .translate = translate_when},
    {"position", .translate = translate_position},
    {"try_cast safe_cast", .translate = translate_try_cast},
    {"rlike regexp", .translate = translate_rlike},
    {"n _utf8 _utf16 character", .translate = drop_character_set},
    {"current_date current_timestamp", .translate = drop_empty_brackets},
};

static void apply_rules(Arena *arena, Token *token)
{
    for (const struct Rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if (!token_is(token, rule->words) || (rule->next && !token_is(token + 1, rule->next)))
            continue;
        token->replacement = rule->replacement;
        if (rule->translate)
            rule->translate(arena, token);
    }
}

/* Other quotes than PostgreSQL's, or more bytes than it keeps. */
static bool is_foreign_name(const Token *token)
{
    if (token->kind == TOKEN_STRING)
        return token_is(token - 1, "as");
    return (token->kind == TOKEN_QUOTED && *token->text.data != '"') ||
           ((token->kind == TOKEN_QUOTED || token->kind == TOKEN_WORD) && token->text.length > 63);
}

void tokens_translate(Arena *arena, Tokens *tokens)
{
    for (Token *token = tokens->items; token->kind != TOKEN_END; token++) {
        if (token->replacement)
            continue;
        if (is_foreign_name(token))
            token->replacement = arena_printf(arena, "\"%c%td\"", NAME_BY_NUMBER, token - tokens->items);
        else if (token->kind != TOKEN_WORD || !token_is(token - 1, token_is(token, "user") ? "." : ". as"))
            apply_rules(arena, token);
    }
}

const char *tokens_find_name(Arena *arena, const Tokens *tokens, const char *given)
{
    size_t number = *given == NAME_BY_NUMBER ? g_ascii_strtoull(given + 1, NULL, 10) : SIZE_MAX;
    return number < tokens->count ? token_name(arena, &tokens->items[number]) : arena_strdup(arena, given);
}
