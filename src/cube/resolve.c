#include "cube/resolve.h"

const TimePart time_parts[TIME_PART_COUNT] = {
    {"minute_start", OP_TRUNCATE, GRAIN_MINUTE}, {"hour_start", OP_TRUNCATE, GRAIN_HOUR},
    {"day_start", OP_TRUNCATE, GRAIN_DAY},       {"week_start", OP_TRUNCATE, GRAIN_WEEK},
    {"month_start", OP_TRUNCATE, GRAIN_MONTH},   {"quarter_start", OP_TRUNCATE, GRAIN_QUARTER},
    {"year_start", OP_TRUNCATE, GRAIN_YEAR},     {"hour_of_day", OP_HOUR_OF_DAY, GRAIN_HOUR},
    {"day_of_week", OP_DAY_OF_WEEK, GRAIN_DAY},
};

Reach reach_everything(const Definition *definition, bool dimensions_first)
{
    return (Reach){definition->lookup_count, definition->dimension_count, true, dimensions_first};
}

static bool find_among(Names names, const char *name, Referent kind, Referent *referent)
{
    kind.index = names_find(names, name);
    if (kind.index != SIZE_MAX)
        *referent = kind;
    return kind.index != SIZE_MAX;
}

static bool find_in_fact(const Headers *headers, const char *name, Referent *referent)
{
    return find_among(headers->fact, name, (Referent){.kind = REFERENT_FACT}, referent);
}

static bool find_in_lookup(const Headers *headers, size_t lookup, const char *name, Referent *referent)
{
    return find_among(headers->lookups[lookup], name, (Referent){REFERENT_LOOKUP, 0, lookup}, referent);
}

static bool find_dimension(const Headers *headers, const char *name, Reach reach, Referent *referent)
{
    for (size_t i = 0; i < reach.dimension_count; i++) {
        if (name_equal(headers->definition->dimensions[i].name, name)) {
            *referent = (Referent){REFERENT_DIMENSION, i, 0};
            return true;
        }
    }
    return false;
}

static size_t find_time_part(const char *name)
{
    size_t part = 0;
    while (part < TIME_PART_COUNT && !name_equal(time_parts[part].name, name))
        part++;
    return part;
}

static bool find_outside_lookups(const Headers *headers, const char *name, Reach reach, Referent *referent)
{
    if ((reach.dimensions_first && find_dimension(headers, name, reach, referent)) ||
        find_in_fact(headers, name, referent) || find_dimension(headers, name, reach, referent))
        return true;
    *referent = (Referent){REFERENT_TIME_PART, find_time_part(name), 0};
    return reach.sees_time_parts && headers->definition->time.name && referent->index < TIME_PART_COUNT;
}

static void add_names(GPtrArray *candidates, Names names)
{
    for (size_t i = 0; i < names.count; i++)
        g_ptr_array_add(candidates, (char *)names.items[i]);
}

static void hint_at_columns(Names header, const char *name, const GPtrArray *candidates, Error *error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < header.count; i++)
        g_string_append_printf(list, "%s\"%s\"", i ? ", " : "", header.items[i]);
    if (header.count > 0)
        error_hint(error, "the columns are %s", list->str);
    error_suggest(error, name, (const char *const *)candidates->pdata, candidates->len);
}

static bool fail_unknown(const Headers *headers, const char *name, Reach reach, Error *error)
{
    const Definition *definition = headers->definition;
    error_set(error, ERROR_INVALID, "there is no column \"%s\"", name);
    if (find_time_part(name) < TIME_PART_COUNT && !definition->time.name)
        return error_hint(error, "it comes with a time column: add [time] and column = COLUMN");
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    add_names(candidates, headers->fact);
    for (size_t i = 0; i < reach.dimension_count; i++)
        g_ptr_array_add(candidates, (char *)definition->dimensions[i].name);
    for (size_t i = 0; i < TIME_PART_COUNT && definition->time.name && reach.sees_time_parts; i++)
        g_ptr_array_add(candidates, (char *)time_parts[i].name);
    for (size_t i = 0; i < reach.lookup_count; i++)
        add_names(candidates, headers->lookups[i]);
    hint_at_columns(headers->fact, name, candidates, error);
    return false;
}

static bool resolve_bare(const Headers *headers, const char *name, Reach reach, Referent *referent, Error *error)
{
    if (find_outside_lookups(headers, name, reach, referent))
        return true;
    const LookupSpec *lookups = headers->definition->lookups, *found = NULL;
    for (size_t i = 0; i < reach.lookup_count; i++) {
        if (!find_in_lookup(headers, i, name, referent))
            continue;
        if (found) {
            error_set(error, ERROR_INVALID, "more than one lookup has a column \"%s\"", name);
            return error_hint(error, "write %s.%s or %s.%s", found->name, name, lookups[i].name, name);
        }
        found = &lookups[i];
    }
    return found || fail_unknown(headers, name, reach, error);
}

static bool resolve_in_lookup(const Headers *headers, size_t lookup, const char *name, Referent *referent, Error *error)
{
    if (find_in_lookup(headers, lookup, name, referent))
        return true;
    error_set(error, ERROR_INVALID, "lookup \"%s\" has no column \"%s\"", headers->definition->lookups[lookup].name,
              name);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    add_names(candidates, headers->lookups[lookup]);
    hint_at_columns(headers->lookups[lookup], name, candidates, error);
    return false;
}

static bool resolve_qualified(const Headers *headers, ColumnName name, Reach reach, Referent *referent, Error *error)
{
    const Definition *definition = headers->definition;
    size_t lookup = 0;
    while (lookup < definition->lookup_count && !name_equal(definition->lookups[lookup].name, name.qualifier))
        lookup++;
    if (lookup < reach.lookup_count)
        return resolve_in_lookup(headers, lookup, name.name, referent, error);
    g_autofree char *dotted = g_strconcat(name.qualifier, ".", name.name, NULL);
    if (find_outside_lookups(headers, dotted, reach, referent))
        return true;
    if (lookup < definition->lookup_count) {
        error_set(error, ERROR_INVALID, "lookup \"%s\" is not joined yet at this line", name.qualifier);
        return error_hint(error, "the left side of \"on\" is a column of the source or of an earlier lookup");
    }
    const char *table = definition->source.table ? definition->source.table : headers->cube;
    const char *schema_end = strrchr(table, '.');
    if (name_equal(name.qualifier, schema_end ? schema_end + 1 : table))
        return find_in_fact(headers, name.name, referent) || fail_unknown(headers, name.name, (Reach){0}, error);
    return resolve_bare(headers, dotted, reach, referent, error);
}

bool resolve_column(const Headers *headers, ColumnName name, Reach reach, Referent *referent, Error *error)
{
    bool is_found = name.qualifier ? resolve_qualified(headers, name, reach, referent, error)
                                   : resolve_bare(headers, name.name, reach, referent, error);
    return is_found || error_place(error, headers->definition->file, name.line);
}

bool resolve_lookup_key(const Headers *headers, size_t lookup, const LookupKey *key, size_t *column, Error *error)
{
    Referent referent = {0};
    if (!resolve_in_lookup(headers, lookup, key->right, &referent, error))
        return error_place(error, headers->definition->file, key->left.line);
    *column = referent.index;
    return true;
}

size_t resolve_measure(const Definition *definition, ColumnName name, Error *error)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    for (size_t i = 0; i < definition->measure_count; i++) {
        if (!name.qualifier && name_equal(definition->measures[i].name, name.name))
            return i;
        g_ptr_array_add(candidates, (char *)definition->measures[i].name);
    }
    error_set(error, ERROR_INVALID, "there is no measure \"%s\"", name.name);
    error_hint(error, "a column needs an aggregate under [measures], such as sum(%s)", name.name);
    error_suggest(error, name.name, (const char *const *)candidates->pdata, candidates->len);
    error_place(error, definition->file, name.line);
    return SIZE_MAX;
}
