/* The grammar of paths: one reader for each thing that may come next. */
#include "query/path.h"

const PathNote path_note_many_values = {
    "too-many-values.txt",
    "This column has more than 10,000 values here, or values too long for a file name, so they are not all listed.\n"
    "Type a value, a list (A,B) or a range (A..B) as the next step, or put another filter before this one.\n",
};

const PathNote path_note_range = {
    "type-a-range.txt",
    "Type a range of this measure as the next step: 100.. or ..100 or 10..100. Both ends are included.\n",
};

static const struct {
    const char *word;
    PathNext next;
} steps[] = {
    {"by", NEXT_GROUPING},   {"having", NEXT_HAVING}, {"limit", NEXT_LIMIT}, {"not", NEXT_NEGATED_COLUMN},
    {"select", NEXT_SELECT}, {"sort", NEXT_SORT},     {"tz", NEXT_ZONE},
};

const char *path_step_word(size_t index)
{
    return index < G_N_ELEMENTS(steps) ? steps[index].word : NULL;
}

Slice path_decode(Arena *arena, Slice text)
{
    char *decoded = arena_alloc(arena, text.length + 1);
    size_t length = 0;
    for (const char *at = text.data, *end = at + text.length; at < end; at++) {
        if (*at == '%' && end - at > 2 && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])) {
            decoded[length++] = (char)(g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]));
            at += 2;
        } else {
            decoded[length++] = *at;
        }
    }
    decoded[length] = '\0';
    return (Slice){decoded, length};
}

static PathItem *add_item(const Path *path, PathItems *list, const char *typed)
{
    Arena *arena = path->query->arena;
    ARENA_PUSH(arena, list->items, list->count, (PathItem){.name = path_decode(arena, slice_of(typed)).data});
    return &list->items[list->count - 1];
}

static bool find_column(const Path *path, PathItem *item, Error *error)
{
    item->column = cube_find_column(path->cube, NULL, item->name, error);
    return item->column;
}

static bool find_measure(const Path *path, PathItem *item, Error *error)
{
    item->measure = cube_find_measure(path->cube, item->name, error);
    return item->measure;
}

static const CubeMeasure *measure_named(const Cube *cube, const char *name)
{
    for (size_t i = 0; i < cube->measure_count; i++)
        if (name_equal(cube->measures[i].name, name))
            return &cube->measures[i];
    return NULL;
}

/* Hints at the nearest of all the names that a step or a sort could have meant. */
static bool suggest_name(const Path *path, const char *name, bool is_step, Error *error)
{
    if (error->code != ERROR_UNKNOWN_NAME)
        return false;
    const Cube *cube = path->cube;
    const char **names =
        ARENA_ARRAY(path->query->arena, const char *, cube->column_count + cube->measure_count + G_N_ELEMENTS(steps));
    size_t count = 0;
    for (size_t i = 0; i < cube->column_count; i++)
        names[count++] = cube->columns[i].name;
    for (size_t i = 0; i < (is_step ? G_N_ELEMENTS(steps) : cube->measure_count); i++)
        names[count++] = is_step ? steps[i].word : cube->measures[i].name;
    error_suggest(error, name, names, count);
    return false;
}

static bool read_filtered_column(Path *path, char *part, Error *error)
{
    PathItem *filter = add_item(path, &path->filters, part);
    filter->is_reversed = path->next == NEXT_NEGATED_COLUMN;
    path->next = NEXT_VALUES;
    if (find_column(path, filter, error))
        return true;
    if (measure_named(path->cube, filter->name))
        return error_hint(error, "it is a measure, so write having/%s/RANGE", part);
    return suggest_name(path, filter->name, true, error);
}

static bool refuse_ending(const Path *path, const char *part, Error *error)
{
    const char **suffixes = NULL;
    size_t count = 0;
    for (const Ending *ending; (ending = ending_at(count));)
        ARENA_PUSH(path->query->arena, suffixes, count, ending_suffix(ending));
    ARENA_PUSH(path->query->arena, suffixes, count, NULL);
    g_autofree char *list = g_strjoinv(" ", (char **)suffixes);
    error_set(error, ERROR_UNKNOWN_NAME, "\"%s\" is no result", part);
    return error_hint(error, "a path ends in total or by/COLUMNS, and then one of %s", list);
}

/* Cuts the ending off `part`, if it has one. */
static bool take_ending(Path *path, char *part)
{
    path->ending = ending_find(slice_of(part));
    if (!path->ending)
        return false;
    part[strlen(part) - strlen(ending_suffix(path->ending))] = '\0';
    path->next = NEXT_NOTHING;
    return true;
}

static bool is_result_named(const char *part, const char *stem)
{
    const Ending *ending = g_str_has_prefix(part, stem) ? ending_find(slice_of(part)) : NULL;
    return ending && strcmp(part + strlen(stem), ending_suffix(ending)) == 0;
}

static bool read_step(Path *path, char *part, Error *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        if (strcmp(part, steps[i].word) == 0) {
            path->next = steps[i].next;
            path->zone_region = "";
            return true;
        }
    }
    if (is_result_named(part, "total"))
        return take_ending(path, part);
    if (read_filtered_column(path, part, error))
        return true;
    return (g_str_has_prefix(part, "total.") || ending_find(slice_of(part))) && refuse_ending(path, part, error);
}

static bool read_values(Path *path, char *part, Error *error)
{
    (void)error;
    PathItem *filter = &path->filters.items[path->filters.count - 1];
    const PathNote *note = filter->column ? &path_note_many_values : &path_note_range;
    if (strcmp(part, note->name) == 0)
        path->note = note;
    else
        filter->values = part;
    path->next = path->note ? NEXT_NOTHING : NEXT_STEP;
    return true;
}

static bool read_select(Path *path, char *part, Error *error)
{
    path->next = NEXT_STEP;
    for (const char *name; (name = strsep(&part, ","));)
        if (!find_measure(path, add_item(path, &path->selected, name), error))
            return false;
    return true;
}

static bool read_having(Path *path, char *part, Error *error)
{
    path->next = NEXT_VALUES;
    return find_measure(path, add_item(path, &path->filters, part), error);
}

static bool read_sort(Path *path, char *part, Error *error)
{
    path->next = NEXT_STEP;
    for (const char *name; (name = strsep(&part, ","));) {
        PathItem *item = add_item(path, &path->sorts, name + (*name == '-'));
        item->is_reversed = *name == '-';
        item->measure = measure_named(path->cube, item->name);
        if (item->measure || find_column(path, item, error))
            continue;
        if (error->code == ERROR_UNKNOWN_NAME)
            error_set(error, ERROR_UNKNOWN_NAME, "there is no measure or column \"%s\" to sort by", item->name);
        return suggest_name(path, item->name, false, error);
    }
    return true;
}

static bool read_limit(Path *path, char *part, Error *error)
{
    path->next = NEXT_STEP;
    guint64 limit;
    if (!g_ascii_string_to_unsigned(part, 10, 0, PLAN_ALL_ROWS, &limit, NULL))
        return error_set(error, ERROR_INVALID, "limit needs a whole number of rows, found \"%s\"", part);
    path->limit = MIN(path->limit, limit);
    return true;
}

bool path_allows_zone(const Cube *cube)
{
    return !cube->has_time || cube->time_shifts || cube->fields[cube->time_field].type.kind == TYPE_DATE;
}

static bool read_zone(Path *path, char *part, Error *error)
{
    Arena *arena = path->query->arena;
    if (!path_allows_zone(path->cube)) {
        error_set(error, ERROR_INVALID, "the times in \"%s\" have no offset, so they cannot be moved to another zone",
                  path->cube->fields[path->cube->time_field].name);
        return error_hint(error, "say where they were written with the key zone under [time], and build");
    }
    const char *name = arena_printf(arena, "%s%s", path->zone_region, path_decode(arena, slice_of(part)).data);
    const char *region = arena_printf(arena, "%s/", name);
    if (zone_names(region, &(size_t){0})) {
        path->zone_region = region;
        return true;
    }
    const Zone *zone = zone_find(name, error);
    if (zone && path->zone && zone != path->zone)
        return error_set(error, ERROR_INVALID, "the path names two zones, \"%s\" and \"%s\"", zone_name(path->zone),
                         name);
    path->zone = zone;
    path->next = NEXT_STEP;
    return zone;
}

static bool read_grouping(Path *path, char *part, Error *error)
{
    const char *whole = arena_strdup(path->query->arena, part);
    if (!take_ending(path, part))
        path->next = NEXT_GROUPED_FILE;
    for (const char *name; (name = strsep(&part, ","));)
        if (!find_column(path, add_item(path, &path->keys, name), error))
            return !path->ending && strchr(name, '.') && refuse_ending(path, whole, error);
    return true;
}

static bool read_grouped_file(Path *path, char *part, Error *error)
{
    return is_result_named(part, PATH_GROUPED_STEM) ? take_ending(path, part) : refuse_ending(path, part, error);
}

static bool read_nothing(Path *path, char *part, Error *error)
{
    (void)path;
    return error_set(error, ERROR_INVALID, "the result must come last in a path, but \"%s\" follows it", part);
}

bool path_parse(Query *query, const Cube *cube, const char *text, Path *path, Error *error)
{
    static bool (*const readers[])(Path *, char *, Error *) = {
        [NEXT_STEP] = read_step,         [NEXT_NEGATED_COLUMN] = read_filtered_column,
        [NEXT_VALUES] = read_values,     [NEXT_SELECT] = read_select,
        [NEXT_HAVING] = read_having,     [NEXT_SORT] = read_sort,
        [NEXT_LIMIT] = read_limit,       [NEXT_ZONE] = read_zone,
        [NEXT_GROUPING] = read_grouping, [NEXT_GROUPED_FILE] = read_grouped_file,
        [NEXT_NOTHING] = read_nothing,
    };
    *path = (Path){.query = query, .cube = cube, .limit = PLAN_ALL_ROWS};
    char *rest = arena_strdup(query->arena, text);
    for (char *part; (part = strsep(&rest, "/"));)
        if (*part && !readers[path->next](path, part, error))
            return false;
    return true;
}
