/* What may come next in a path. Every listed name leads back to what it stands for.
 *
 * `ls -l` and file dialogs ask for the size of each listed result, which runs it. So by/ lists as files only the
 * groupings that read little, and the others as folders that hold the file. */
#include "base/format.h"
#include "query/path.h"
#include "query/route.h"
#include "query/rows.h"

#include <limits.h>

enum {
    LISTED_VALUES_MAX = 10000,
    SAMPLE_ROWS = 64 * BATCH_ROWS,
    LIGHT_READ_BYTES = 4 << 20,
};

typedef struct {
    const Path *path;
    Arena *arena;
    PathEntry *entries;
    size_t count;
} Listing;

static void add_entry(Listing *listing, const char *name, PathKind kind)
{
    if (strlen(name) <= NAME_MAX)
        ARENA_PUSH(listing->arena, listing->entries, listing->count, (PathEntry){name, kind});
}

/* Escapes the bytes that a file name cannot hold or a path would read as marks, and if asked the first. */
static const char *encode(Arena *arena, Slice text, bool escapes_first)
{
    char *name = arena_alloc(arena, 3 * text.length + 1), *out = name;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = text.data[i];
        bool is_second_dot = byte == '.' && i > 0 && text.data[i - 1] == '.';
        if ((i == 0 && escapes_first) || g_ascii_iscntrl(byte) || strchr("/,%", byte) || is_second_dot)
            out += g_snprintf(out, sizeof "%00", "%%%02X", byte);
        else
            *out++ = (char)byte;
    }
    *out = '\0';
    return name;
}

static bool is_step_word(const char *name)
{
    for (size_t i = 0; path_step_word(i); i++)
        if (strcmp(name, path_step_word(i)) == 0)
            return true;
    return false;
}

static const char *encode_name(Arena *arena, const char *name)
{
    return encode(arena, slice_of(name), name[0] == '-' || name[0] == '.' || is_step_word(name));
}

static const char *column_name(Arena *arena, const CubeColumn *column)
{
    return encode_name(arena, column->needs_lookup ? arena_printf(arena, "%s.%s", column->lookup, column->name)
                                                   : column->name);
}

static void add_columns(Listing *listing)
{
    const Cube *cube = listing->path->cube;
    for (size_t i = 0; i < cube->column_count; i++)
        add_entry(listing, column_name(listing->arena, &cube->columns[i]), PATH_FOLDER);
}

static void add_measures(Listing *listing)
{
    const Cube *cube = listing->path->cube;
    for (size_t i = 0; i < cube->measure_count; i++)
        add_entry(listing, encode_name(listing->arena, cube->measures[i].name), PATH_FOLDER);
}

static void add_steps(Listing *listing)
{
    add_columns(listing);
    for (size_t i = 0; path_step_word(i); i++)
        if (strcmp(path_step_word(i), "tz") != 0 || path_allows_zone(listing->path->cube))
            add_entry(listing, path_step_word(i), PATH_FOLDER);
    add_entry(listing, "total.csv", PATH_RESULT);
}

static void add_sorts(Listing *listing)
{
    add_measures(listing);
    add_columns(listing);
    for (size_t i = 0, ascending_count = listing->count; i < ascending_count; i++)
        add_entry(listing, arena_printf(listing->arena, "-%s", listing->entries[i].name), PATH_FOLDER);
}

static void add_zones(Listing *listing)
{
    const char *region = listing->path->zone_region;
    size_t count, length = strlen(region);
    const char *const *names = zone_names(region, &count);
    for (size_t i = 0; i < count; i++) {
        Slice next = {names[i] + length, strcspn(names[i] + length, "/")};
        add_entry(listing, arena_string(listing->arena, next), PATH_FOLDER);
    }
}

/* A grouping that fails, as one that lacks the sorted column does, is not light. */
static bool is_light(const Path *path, const PathItem *key)
{
    g_autoptr(Arena) arena = arena_new(path->query->task);
    Query query = {.task = path->query->task, .arena = arena, .zone = path->query->zone, .now_us = path->query->now_us};
    Path grouped = *path;
    grouped.query = &query;
    grouped.keys = (PathItems){(PathItem *)key, 1};
    Error error;
    Route route;
    uint64_t rows;
    if (!path_plan(&grouped, &error) || !route_choose(&query, query.reads[0]->request, &route, &error) ||
        !relation_estimate_rows(route.relation, route.filter, query.task, &rows, &error))
        return false;
    return (double)route_stored_bytes(route.relation) * (double)rows <=
           LIGHT_READ_BYTES * (double)relation_row_count(route.relation);
}

static void add_groupings(Listing *listing)
{
    const Cube *cube = listing->path->cube;
    for (const CubeColumn *column = cube->columns; column < cube->columns + cube->column_count; column++) {
        const char *name = column_name(listing->arena, column);
        if (is_light(listing->path, &(PathItem){.name = column->name, .column = column}))
            add_entry(listing, arena_printf(listing->arena, "%s.csv", name), PATH_RESULT);
        else
            add_entry(listing, name, PATH_FOLDER);
    }
}

static bool is_reserved(Slice text)
{
    const char *reserved[] = {".", "..", "@null", "@empty", path_note_many_values.name};
    for (size_t i = 0; i < G_N_ELEMENTS(reserved); i++)
        if (slice_equal(text, slice_of(reserved[i])))
            return true;
    return false;
}

static bool fits_file_name(Slice text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] == '/' || g_ascii_iscntrl(text.data[i]))
            return false;
    return true;
}

static bool needs_escapes(Value value)
{
    return value.type.kind == TYPE_TEXT && (is_reserved(value.text) || !fits_file_name(value.text));
}

/* For an escaped name that happens to be another value, and would mean that: a list that repeats it. */
static const char *repeat_name(const Listing *listing, const CubeColumn *column, const char *escaped, Error *error)
{
    for (const char *name = escaped;;) {
        name = arena_printf(listing->arena, "%s,%s", name, escaped);
        Slice readings[] = {slice_of(name), path_decode(listing->arena, slice_of(name))};
        const bool *found = path_find_values(listing->path, column, readings, 2, error);
        if (!found || (!found[0] && !found[1]))
            return found ? name : NULL;
    }
}

static bool add_escaped(Listing *listing, const CubeColumn *column, const Slice *names, size_t count, Error *error)
{
    const bool *is_taken = count ? path_find_values(listing->path, column, names, count, error) : NULL;
    for (size_t i = 0; is_taken && i < count; i++) {
        const char *name = is_taken[i] ? repeat_name(listing, column, names[i].data, error) : names[i].data;
        if (!name)
            return false;
        add_entry(listing, name, PATH_FOLDER);
    }
    return count == 0 || is_taken;
}

/* A time is a period as wide as it is written, so where some have fractions, all are written to the microsecond. */
static bool has_fractions(const Rows *values)
{
    for (size_t row = 0; values->columns->type.kind == TYPE_TIMESTAMP && row < values->count; row++)
        if (values->columns->integers[row] % SECOND_US)
            return true;
    return false;
}

static const char *name_value(Arena *arena, Value value, bool with_fraction)
{
    char digits[FORMAT_MAX];
    if (value.is_null)
        return "@null";
    if (!with_fraction) {
        Slice text = format_value(digits, value);
        return text.length ? arena_string(arena, text) : "@empty";
    }
    int64_t second_us = calendar_floor((int64_t)value.integer, GRAIN_SECOND);
    *format_timestamp(digits, second_us) = '\0';
    return arena_printf(arena, "%s.%06d", digits, (int)(value.integer - second_us));
}

/* One more than are listed, at most. */
static Rows *find_values(Query *query, const CubeRequest *request, Error *error)
{
    Plan *plan = plan_aggregate(query, request, error);
    return plan ? rows_collect(plan_limit(plan, 0, LISTED_VALUES_MAX + 1), error) : NULL;
}

/* If a sample already has too many, the rest need not be read. */
static Rows *find_values_quickly(const Path *path, const CubeColumn *column, Error *error)
{
    const Expr *key = path_column_expr(path, column);
    CubeRequest request = {path->cube, .keys = &key, .key_count = 1, .sample_rows = SAMPLE_ROWS};
    if (!path_filter(path, GRAIN_NONE, &request.filter, error))
        return NULL;
    Rows *sample = find_values(path->query, &request, error);
    if (!sample || sample->count > LISTED_VALUES_MAX)
        return sample;
    rows_free(sample);
    request.sample_rows = 0;
    return find_values(path->query, &request, error);
}

static bool add_values(Listing *listing, const CubeColumn *column, Error *error)
{
    g_autoptr(Rows) values = find_values_quickly(listing->path, column, error);
    if (!values)
        return false;
    bool with_fraction = has_fractions(values);
    Slice *escaped = NULL;
    size_t escaped_count = 0;
    for (size_t row = 0; values->count <= LISTED_VALUES_MAX && row < values->count; row++) {
        Value value = vector_get(values->columns, row);
        if (value.type.kind == TYPE_TEXT && value.text.length > NAME_MAX)
            continue;
        if (needs_escapes(value))
            ARENA_PUSH(listing->arena, escaped, escaped_count,
                       slice_of(encode(listing->arena, value.text, is_reserved(value.text))));
        else
            add_entry(listing, name_value(listing->arena, value, with_fraction), PATH_FOLDER);
    }
    if (!add_escaped(listing, column, escaped, escaped_count, error))
        return false;
    if (listing->count < values->count)
        add_entry(listing, path_note_many_values.name, PATH_RESULT);
    return true;
}

static bool add_next(Listing *listing, Error *error)
{
    const Path *path = listing->path;
    switch (path->next) {
    case NEXT_STEP:
        add_steps(listing);
        break;
    case NEXT_NEGATED_COLUMN:
        add_columns(listing);
        break;
    case NEXT_VALUES:
        if (path->filters.items[path->filters.count - 1].column)
            return add_values(listing, path->filters.items[path->filters.count - 1].column, error);
        add_entry(listing, path_note_range.name, PATH_RESULT);
        break;
    case NEXT_SELECT:
    case NEXT_HAVING:
        add_measures(listing);
        break;
    case NEXT_SORT:
        add_sorts(listing);
        break;
    case NEXT_LIMIT:
        for (int rows = 10; rows <= 1000; rows *= 10)
            add_entry(listing, arena_printf(listing->arena, "%d", rows), PATH_FOLDER);
        break;
    case NEXT_ZONE:
        add_zones(listing);
        break;
    case NEXT_GROUPING:
        add_groupings(listing);
        break;
    case NEXT_GROUPED_FILE:
        add_entry(listing, PATH_GROUPED_STEM ".csv", PATH_RESULT);
        break;
    case NEXT_NOTHING:
        return error_set(error, ERROR_INVALID, "a result cannot be listed");
    }
    return task_check(path->query->task, error);
}

static void drop_repeats(Listing *listing)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    size_t kept = 0;
    for (size_t i = 0; i < listing->count; i++)
        if (g_hash_table_add(seen, (char *)listing->entries[i].name))
            listing->entries[kept++] = listing->entries[i];
    listing->count = kept;
}

/* Any text may be a value, which only the stored data could tell. */
static bool check_values(const Path *path, Error *error)
{
    for (size_t i = 0; i < path->filters.count; i++) {
        const PathItem *filter = &path->filters.items[i];
        Type type = filter->column ? filter->column->type : filter->measure->expr->type;
        if (filter->values && type.kind != TYPE_TEXT &&
            !path_condition(path, filter, expr_column(path->query->arena, 0, filter->name, type), error))
            return false;
    }
    return true;
}

bool query_list(Query *query, const Cube *cube, const char *text, const PathEntry **entries, size_t *count,
                Error *error)
{
    Path path;
    Listing listing = {.path = &path, .arena = query->arena};
    if (!path_parse(query, cube, text, &path, error) || !check_values(&path, error) || !add_next(&listing, error))
        return false;
    drop_repeats(&listing);
    *entries = listing.entries;
    *count = listing.count;
    return true;
}
