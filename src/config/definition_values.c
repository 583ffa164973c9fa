#include "config/definition_values.h"

bool read_text(G_GNUC_UNUSED Arena *arena, const IniEntry *entry, void *target, G_GNUC_UNUSED Error *error)
{
    *(const char **)target = entry->value;
    return true;
}

bool read_unquoted(Arena *arena, const IniEntry *entry, void *target, G_GNUC_UNUSED Error *error)
{
    *(const char **)target = name_unquote(arena, entry->value);
    return true;
}

bool read_names(Arena *arena, const IniEntry *entry, void *target, G_GNUC_UNUSED Error *error)
{
    Names parts = names_split(arena, entry->value, ',');
    const char **items = NULL;
    size_t count = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if (*parts.items[i] || i + 1 < parts.count)
            ARENA_PUSH(arena, items, count, name_unquote(arena, parts.items[i]));
    }
    *(Names *)target = (Names){items, count};
    return true;
}

bool read_count(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    if (g_ascii_string_to_unsigned(name_unquote(arena, entry->value), 10, 1, UINT32_MAX, target, NULL))
        return true;
    return error_set(error, ERROR_INVALID, "\"%s\" needs a whole number above 0, found \"%s\"", entry->key,
                     entry->value);
}

bool read_zone(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    const Zone *zone = zone_find(name_unquote(arena, entry->value), error);
    *(const Zone **)target = zone;
    return zone != NULL;
}

bool read_formula(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    const Expr *expr = expr_parse(arena, entry->value, error);
    *(Formula *)target = (Formula){name_unquote(arena, entry->key), expr, entry->value, entry->line};
    return expr != NULL;
}

/* `choices` ends with NULL, and the first stands for `first`. The target is an enum. */
static bool read_choice(Arena *arena, const IniEntry *entry, const char *const *choices, int first, void *target,
                        Error *error)
{
    size_t choice = names_find((Names){choices, g_strv_length((char **)choices)}, name_unquote(arena, entry->value));
    if (choice != SIZE_MAX) {
        *(int *)target = first + (int)choice;
        return true;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    error_set(error, ERROR_INVALID, "\"%s\" cannot be \"%s\"", entry->key, entry->value);
    return error_hint(error, "choose from %s", list);
}

#define CHOICE_READER(name, first, ...) \
    bool name(Arena *arena, const IniEntry *entry, void *target, Error *error) \
    { \
        return read_choice(arena, entry, (const char *const[]){__VA_ARGS__, NULL}, first, target, error); \
    }

CHOICE_READER(read_format, SOURCE_FORMAT_CSV, "csv", "jsonl", "parquet", "hive", "combined")
CHOICE_READER(read_history, HISTORY_KEEP, "keep", "mirror")
CHOICE_READER(read_bad_rows, BAD_ROWS_FAIL, "fail", "reject")
CHOICE_READER(read_join, JOIN_LEFT, "left", "inner")
CHOICE_READER(read_duplicates, DUPLICATES_FAIL, "fail", "first", "last")

bool read_header(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    bool is_present = false;
    if (!ini_parse_bool(name_unquote(arena, entry->value), &is_present))
        return error_set(error, ERROR_INVALID, "\"header\" needs true or false, found \"%s\"", entry->value);
    *(HeaderRule *)target = is_present ? HEADER_PRESENT : HEADER_ABSENT;
    return true;
}

/* One ASCII character: as it is, in quotes, by name, or as an escape such as \t or \001. Otherwise 0. */
static char parse_character(const char *text)
{
    static const char *const names[] = {"tab", "space", "comma", "semicolon", "pipe", "point"};
    size_t named = names_find((Names){names, G_N_ELEMENTS(names)}, text);
    if (named != SIZE_MAX)
        return "\t ,;|."[named];
    size_t length = strlen(text);
    bool is_quoted = length > 2 && strchr("\"'", text[0]) && text[length - 1] == text[0];
    g_autofree char *inside = is_quoted ? g_strndup(text + 1, length - 2) : g_strdup(text);
    g_autofree char *plain = g_str_has_suffix(inside, "\\") ? g_strdup(inside) : g_strcompress(inside);
    return (char)(strlen(plain) == 1 && g_str_is_ascii(plain) ? plain[0] : 0);
}

bool read_delimiter(G_GNUC_UNUSED Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    char delimiter = parse_character(entry->value);
    *(char *)target = delimiter;
    if (delimiter && !strchr("\"\r\n", delimiter))
        return true;
    error_set(error, ERROR_INVALID, "\"%s\" cannot be the delimiter", entry->value);
    return error_hint(error, "write one ASCII character, or tab, space or \\001");
}

bool read_decimal_mark(G_GNUC_UNUSED Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    char mark = parse_character(entry->value);
    *(char *)target = mark;
    return mark == '.' || mark == ',' ||
           error_set(error, ERROR_INVALID, "\"decimal\" needs \".\" or \",\", found \"%s\"", entry->value);
}

bool column_name_parse(Arena *arena, const char *text, uint64_t line, ColumnName *column, Error *error)
{
    if (!*text)
        return error_set(error, ERROR_INVALID, "a name is missing");
    Names parts = names_split(arena, text, '.');
    *column = (ColumnName){NULL, name_unquote(arena, text), line};
    if (parts.count == 2 && *parts.items[0] && *parts.items[1])
        *column = (ColumnName){name_unquote(arena, parts.items[0]), name_unquote(arena, parts.items[1]), line};
    return true;
}

static bool parse_columns(Arena *arena, const char *text, char separator, uint64_t line, ColumnNames *columns,
                          Error *error)
{
    Names parts = names_split(arena, text, separator);
    bool has_trailing_separator = parts.count > 1 && !*parts.items[parts.count - 1];
    *columns = (ColumnNames){ARENA_NEW(arena, ColumnName, parts.count), parts.count - has_trailing_separator};
    for (size_t i = 0; i < columns->count; i++) {
        if (!column_name_parse(arena, parts.items[i], line, &columns->items[i], error))
            return false;
    }
    return true;
}

bool read_column(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    return column_name_parse(arena, entry->value, entry->line, target, error);
}

bool read_bucket_key(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    return name_equal(entry->value, "own") || read_column(arena, entry, target, error);
}

bool read_columns(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    return !*entry->value || parse_columns(arena, entry->value, ',', entry->line, target, error);
}

static bool read_sets(Arena *arena, const IniEntry *entry, char separator, ColumnSets *sets, Error *error)
{
    Names parts = names_split(arena, entry->value, ',');
    for (size_t i = 0; i < parts.count; i++) {
        ColumnNames set;
        if (!parse_columns(arena, parts.items[i], separator, entry->line, &set, error))
            return false;
        if (set.count < 2) {
            error_set(error, ERROR_INVALID, "a %s needs two dimensions or more, found \"%s\"", entry->key,
                      parts.items[i]);
            return error_hint(error, "write %s = a %c b", entry->key, separator);
        }
        ARENA_PUSH(arena, sets->items, sets->count, set);
    }
    return true;
}

bool read_hierarchies(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    return read_sets(arena, entry, '>', target, error);
}

bool read_joints(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    return read_sets(arena, entry, '+', target, error);
}

static bool parse_lookup_key(Arena *arena, const char *text, uint64_t line, const char *lookup, LookupKey *key,
                             Error *error)
{
    ColumnNames sides;
    if (!parse_columns(arena, text, '=', line, &sides, error))
        return false;
    if (sides.count > 2) {
        error_set(error, ERROR_INVALID, "\"%s\" has more than one \"=\"", text);
        return error_hint(error, "write on = FACT_COLUMN = LOOKUP_COLUMN, with commas between several pairs");
    }
    bool is_reversed = sides.count == 2 && sides.items[0].qualifier && name_equal(sides.items[0].qualifier, lookup);
    ColumnName right = sides.items[is_reversed ? 0 : sides.count - 1];
    bool is_dotted = right.qualifier && !name_equal(right.qualifier, lookup);
    *key = (LookupKey){sides.items[is_reversed],
                       is_dotted ? arena_printf(arena, "%s.%s", right.qualifier, right.name) : right.name};
    return true;
}

bool read_lookup_keys(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    LookupSpec *lookup = target;
    Names pairs = names_split(arena, entry->value, ',');
    lookup->keys = ARENA_NEW(arena, LookupKey, pairs.count);
    lookup->key_count = pairs.count;
    for (size_t i = 0; i < pairs.count; i++) {
        if (!parse_lookup_key(arena, pairs.items[i], entry->line, lookup->name, &lookup->keys[i], error))
            return false;
    }
    return true;
}

static bool parse_type(const char *text, DeclaredColumn *column)
{
    static const struct {
        const char *name;
        TypeKind kind;
        Epoch epoch;
    } types[] = {
        {"int", TYPE_INT, EPOCH_NONE},
        {"float", TYPE_FLOAT, EPOCH_NONE},
        {"text", TYPE_TEXT, EPOCH_NONE},
        {"bool", TYPE_BOOL, EPOCH_NONE},
        {"date", TYPE_DATE, EPOCH_NONE},
        {"timestamp", TYPE_TIMESTAMP, EPOCH_NONE},
        {"epoch_s", TYPE_TIMESTAMP, EPOCH_SECONDS},
        {"epoch_ms", TYPE_TIMESTAMP, EPOCH_MILLISECONDS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        column->type = (Type){types[i].kind, 0};
        column->epoch = types[i].epoch;
        if (name_equal(text, types[i].name))
            return true;
    }
    column->epoch = EPOCH_NONE;
    for (int scale = 0; scale <= DECLARED_SCALE_MAX; scale++) {
        column->type = (Type){TYPE_DECIMAL, scale};
        if (name_equal(text, type_name(column->type)))
            return true;
    }
    return false;
}

bool read_declared_column(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    ColumnName name;
    if (!column_name_parse(arena, entry->key, entry->line, &name, error))
        return false;
    DeclaredColumn *column = target;
    *column = (DeclaredColumn){.qualifier = name.qualifier, .name = name.name, .line = entry->line};
    if (parse_type(name_unquote(arena, entry->value), column))
        return true;
    error_set(error, ERROR_INVALID, "\"%s\" is no type", entry->value);
    return error_hint(error,
                      "choose from int, decimal(SCALE) with a scale up to %d, float, text, bool, date, timestamp, "
                      "epoch_s, epoch_ms",
                      DECLARED_SCALE_MAX);
}

bool read_extended(Arena *arena, const IniEntry *entry, void *target, Error *error)
{
    ExtendedSpec *extended = target;
    Names parts = names_split(arena, entry->value, ',');
    extended->last_wins = parts.count == 2 && name_equal(parts.items[1], "last");
    if (parts.count > 1 && !extended->last_wins) {
        error_set(error, ERROR_INVALID, "an extended column has one host, found \"%s\"", entry->value);
        return error_hint(error, "write COLUMN = HOST, or COLUMN = HOST, last");
    }
    return column_name_parse(arena, entry->key, entry->line, &extended->column, error) &&
           column_name_parse(arena, parts.items[0], entry->line, &extended->host, error);
}
