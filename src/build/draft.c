#include "build/draft.h"

#include "build/profile.h"
#include "cube/resolve.h"

enum {
    FEW_VALUES = 100,          /* a column with no more is a dimension, however few rows there are */
    DIMENSION_BYTES_MAX = 80,  /* longer text, on average, is prose */
    DISTINCT_COUNTS_MAX = 2,   /* each costs about as much as all the sums */
    EPOCH_FIRST_S = 315532800, /* 1980 */
    EPOCH_SPAN = 13,           /* times that, which is past 2100 */
};

#define GUESSED_ENCODING "windows-1252"

/* The last word of a name often says what a number is. */
static const char *const identity_words[] = {"id", "key", "no", "nr", "number", "sku", "uuid", "ip", "addr", NULL};
static const char *const label_words[] = {"category", "class",    "code",    "day",   "fips",    "flag",  "floor",
                                          "grade",    "group",    "hour",    "level", "month",   "phone", "port",
                                          "postcode", "priority", "quarter", "rank",  "status",  "type",  "version",
                                          "week",     "weekday",  "year",    "zip",   "zipcode", "date",  NULL};
static const char *const clock_words[] = {"at", "time", "timestamp", "ts", "epoch", "date", "ms", NULL};
/* Any word may say that a number is a level, whose sum means nothing. */
static const char *const level_words[] = {"age",        "average",  "avg",         "humidity", "lat",   "latitude",
                                          "lng",        "lon",      "longitude",   "mean",     "pct",   "percent",
                                          "percentage", "pressure", "rate",        "rating",   "ratio", "score",
                                          "speed",      "temp",     "temperature", "unit",     NULL};

typedef struct {
    const ColumnProfile *profile;
    const char *source; /* as an expression names it */
    const char *slug;   /* lower-case words joined by "_" */
    const char *declared_type;
} Column;

typedef struct {
    Arena *arena;
    Column *columns;
    size_t column_count;
    const Column *time;
    GHashTable *dimension_names, *measure_names;
    GString *dimensions, *measures, *left_out;
    size_t distinct_counts;
} Draft;

/* "Cost Total $" gives cost_total, and "CustomerID" customer_id. */
static const char *make_slug(Arena *arena, const char *name)
{
    g_autofree char *decomposed = g_utf8_normalize(name, -1, G_NORMALIZE_ALL);
    g_autoptr(GString) slug = g_string_new(NULL);
    gunichar previous = ' ';
    for (const char *at = decomposed; at && *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (g_unichar_ismark(letter) && previous < 0x80)
            continue;
        bool is_kept = g_unichar_isalnum(letter) || g_unichar_ismark(letter);
        bool ends_capitals = g_unichar_isupper(previous) && g_ascii_islower(at[1]) && g_ascii_islower(at[2]);
        bool starts_word =
            previous == ' ' || (g_unichar_isupper(letter) && (g_unichar_islower(previous) || ends_capitals));
        if (is_kept && starts_word && slug->len > 0)
            g_string_append_c(slug, '_');
        if (is_kept)
            g_string_append_unichar(slug, g_unichar_tolower(letter));
        previous = is_kept ? letter : ' ';
    }
    if (slug->len == 0 || g_ascii_isdigit(slug->str[0]))
        g_string_prepend(slug, slug->len ? "column_" : "column");
    return arena_own(arena, g_utf8_normalize(slug->str, -1, G_NORMALIZE_DEFAULT_COMPOSE), g_free);
}

static bool ends_in(const Column *column, const char *const *words)
{
    const char *last = strrchr(column->slug, '_');
    return g_strv_contains(words, last ? last + 1 : column->slug);
}

static bool has_word(const Column *column, const char *const *words)
{
    g_auto(GStrv) own = g_strsplit(column->slug, "_", -1);
    for (char **word = own; *word; word++) {
        if (g_strv_contains(words, *word))
            return true;
    }
    return false;
}

static bool is_identity(const Column *column)
{
    if (ends_in(column, identity_words) || g_str_has_prefix(column->slug, "id_"))
        return true;
    /* Written as one word, such as userid, custkey or pollno. */
    return g_regex_match_simple("(key|[^_]{3}no|[^_]{3}(?<!pa|val|liqu|hybr)id)$", column->slug, 0, 0);
}

/* A number that is an amount of something, and no name for it. */
static bool is_quantity(const Column *column)
{
    const ColumnProfile *profile = column->profile;
    if (!type_is_number(profile->type))
        return false;
    return profile->type.kind == TYPE_FLOAT || profile->has_fractions ||
           !(is_identity(column) || ends_in(column, label_words));
}

static const char *epoch_type(const Column *column)
{
    const ColumnProfile *profile = column->profile;
    if (profile->type.kind != TYPE_INT || profile->value_count == 0 || !ends_in(column, clock_words))
        return NULL;
    for (int64_t first = EPOCH_FIRST_S; first <= EPOCH_FIRST_S * INT64_C(1000); first *= 1000) {
        if (profile->least >= first && profile->most < first * EPOCH_SPAN)
            return first == EPOCH_FIRST_S ? "epoch_s" : "epoch_ms";
    }
    return NULL;
}

static bool is_time(const Column *column)
{
    TypeKind kind = column->profile->type.kind;
    return kind == TYPE_DATE || kind == TYPE_TIMESTAMP || epoch_type(column);
}

/* Text is declared since a column whose dates or numbers are ambiguous is text only while nothing names it. */
static const char *type_to_declare(const Column *column)
{
    const ColumnProfile *profile = column->profile;
    if (profile->type.kind == TYPE_DECIMAL && !is_quantity(column))
        return "int";
    return profile->type.kind == TYPE_TEXT ? "text" : epoch_type(column);
}

static void add_columns(Draft *draft, Profile profile)
{
    for (size_t i = 0; i < profile.column_count; i++) {
        const char *name = profile.columns[i].name;
        if (!*name || strpbrk(name, "\r\n"))
            continue;
        Column column = {&profile.columns[i], name_quote(draft->arena, name), make_slug(draft->arena, name), NULL};
        column.declared_type = type_to_declare(&column);
        ARENA_PUSH(draft->arena, draft->columns, draft->column_count, column);
    }
    for (const Column *column = draft->columns; column < draft->columns + draft->column_count; column++) {
        if (is_time(column) && (!draft->time || column->profile->value_count > draft->time->profile->value_count))
            draft->time = column;
    }
}

static const char *take_name(Draft *draft, GHashTable *taken, const char *wanted)
{
    const char *name = wanted;
    for (int number = 2; name_is_step_word(name) || !g_hash_table_add(taken, (char *)name); number++)
        name = arena_printf(draft->arena, "%s_%d", wanted, number);
    return name;
}

static void add_dimension(Draft *draft, const Column *column, bool is_active)
{
    const char *name = take_name(draft, draft->dimension_names, column->slug);
    GString *lines = is_active ? draft->dimensions : draft->left_out;
    g_string_append_printf(lines, "%s%s", is_active ? "" : "# ", name);
    if (!name_equal(name, column->profile->name))
        g_string_append_printf(lines, " = %s", column->source);
    g_string_append_c(lines, '\n');
}

static void add_measure(Draft *draft, const Column *column, const char *prefix, const char *call)
{
    const char *name = take_name(draft, draft->measure_names, arena_printf(draft->arena, "%s%s", prefix, column->slug));
    g_string_append_printf(draft->measures, "%s = %s%s)\n", name, call, column->source);
}

static void place_column(Draft *draft, const Column *column)
{
    const ColumnProfile *profile = column->profile;
    if (is_quantity(column) && !is_time(column)) {
        bool is_level = has_word(column, level_words);
        add_measure(draft, column, is_level ? "avg_" : "", is_level ? "avg(" : "sum(");
        return;
    }
    bool has_few = profile->distinct_count <= FEW_VALUES, repeats = 2 * profile->distinct_count <= profile->value_count;
    bool is_prose = profile->text_bytes > DIMENSION_BYTES_MAX * profile->value_count;
    add_dimension(draft, column, profile->type.kind != TYPE_NULL && (has_few || (repeats && !is_prose)));
    if (is_identity(column) && !has_few && repeats && draft->distinct_counts++ < DISTINCT_COUNTS_MAX)
        add_measure(draft, column, "distinct_", "count(distinct ");
}

static void write_columns(const Draft *draft, GString *out)
{
    g_string_append(out, "\n[columns]\n# The types in comments are inferred again by the first build.\n");
    for (const Column *column = draft->columns; column < draft->columns + draft->column_count; column++) {
        Type type = column->profile->type;
        if (type.kind != TYPE_NULL)
            g_string_append_printf(out, "%s%s = %s\n", column->declared_type ? "" : "# ", column->source,
                                   column->declared_type ? column->declared_type : type_name(type));
    }
}

static void write_time(const Draft *draft, GString *out)
{
    g_string_append(out, "\n[time]\n# A time column brings day_start, month_start, year_start and the like.\n");
    if (!draft->time) {
        g_string_append(out, "# None was found. Dates such as 03/02/2024 are text until [source] has a date_format,\n"
                             "# such as %d/%m/%Y, and [columns] no longer calls them text.\n"
                             "# column = placed_at\n");
        return;
    }
    g_string_append_printf(out, "column = %s\n", draft->time->source);
    if (draft->time->profile->type.kind == TYPE_TIMESTAMP)
        g_string_append(out, "# To read the times in any zone, say where they were written.\n# zone = UTC\n");
}

/* Only a row of totals is surely no data. Any other fails the build until its owner has decided. */
static void write_bad_rows(const Error *bad_row, GString *out)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    g_string_append_printf(out, "# %s\n%sbad_rows = reject\n",
                           g_strdelimit((char *)cuboidfs_error_text(bad_row, text), "\r\n", ' '),
                           strstr(bad_row->message, "holds totals") ? "" : "# ");
}

static char *write_draft(const Draft *draft, const SourceSpec *spec, const Error *bad_row)
{
    GString *out = g_string_new("# A draft, from the columns' names and values. Edit it, then: echo build > control\n");
    g_string_append_printf(out, "\n[source]\npath = %s\n", spec->path);
    if (spec->encoding)
        g_string_append_printf(
            out, "# The file is not UTF-8, and this is a guess: check names with accents.\nencoding = %s\n",
            spec->encoding);
    if (spec->header == HEADER_ABSENT)
        g_string_append(
            out, "# The first row looks like data. To name the columns, add: columns = a, b, ...\nheader = false\n");
    if (spec->bad_rows == BAD_ROWS_REJECT)
        write_bad_rows(bad_row, out);
    write_columns(draft, out);
    write_time(draft, out);
    g_string_append_printf(out, "\n[dimensions]\n# What to filter and group by: a column, or NAME = EXPRESSION.\n%s",
                           draft->dimensions->str);
    if (draft->left_out->len > 0)
        g_string_append_printf(out, "# These are empty, long or nearly unique:\n%s", draft->left_out->str);
    g_string_append_printf(out, "\n[measures]\n# Also min, max, count(distinct x), and arithmetic over measures.\n%s",
                           draft->measures->str);
    return g_string_free(out, false);
}

static char *draft_profile(Arena *arena, Profile profile, const SourceSpec *spec, const Error *bad_row)
{
    g_autoptr(GHashTable) dimension_names = name_table_new();
    g_autoptr(GHashTable) measure_names = name_table_new();
    g_autoptr(GString) dimensions = g_string_new(NULL);
    g_autoptr(GString) left_out = g_string_new(NULL);
    g_autoptr(GString) measures = g_string_new("rows = count(*)\n");
    g_hash_table_add(measure_names, "rows");
    Draft draft = {.arena = arena,
                   .dimension_names = dimension_names,
                   .measure_names = measure_names,
                   .dimensions = dimensions,
                   .measures = measures,
                   .left_out = left_out};
    add_columns(&draft, profile);
    for (size_t i = 0; i < TIME_PART_COUNT && draft.time; i++)
        g_hash_table_add(dimension_names, (char *)time_parts[i].name);
    if (draft.time)
        add_dimension(&draft, draft.time, true);
    for (size_t i = 0; i < draft.column_count; i++) {
        if (&draft.columns[i] != draft.time)
            place_column(&draft, &draft.columns[i]);
    }
    return write_draft(&draft, spec, bad_row);
}

/* Where a file leaves a doubt, the error names the key that settles it. The draft shows such a guess in a comment. */
static bool settle_doubt(SourceSpec *spec, const Error *error, Error *bad_row)
{
    if (!spec->encoding && strstr(error->hint, "set encoding, for example")) {
        spec->encoding = GUESSED_ENCODING;
        return true;
    }
    if (spec->bad_rows == BAD_ROWS_FAIL && strstr(error->hint, "bad_rows = reject")) {
        spec->bad_rows = BAD_ROWS_REJECT;
        *bad_row = *error;
        return true;
    }
    if (spec->header == HEADER_AUTO && strstr(error->hint, "header = false")) {
        spec->header = HEADER_ABSENT;
        return true;
    }
    return false;
}

char *draft_definition(const char *store_path, const char *path, const char *const *roots, Task *task, Error *error)
{
    g_autoptr(Arena) arena = arena_new(task);
    SourceSpec spec = {.path = path};
    Source source = {.spec = &spec, .folder = store_path, .roots = roots, .task = task};
    Profile profile;
    Error bad_row = {0};
    while (!profile_source(arena, &source, &profile, error)) {
        if (!settle_doubt(&spec, error, &bad_row))
            return NULL;
    }
    return draft_profile(arena, profile, &spec, &bad_row);
}
