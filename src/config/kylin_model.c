/* A Kylin model and its tables as [source], [columns], [lookup] and [time]. */
#include "config/kylin.h"

#include "config/definition.h"

void kylin_line(const KylinCube *cube, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strdelimit(line + (format[0] == '\n'), "\r\n", ' ');
    g_string_append_printf(cube->out, "%s\n", line);
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static KylinColumn find_in_table(const KylinCube *cube, const KylinTable *table, const char *name)
{
    JsonList columns = json_list(json_get(table->table, "columns"));
    for (size_t i = 0; i < columns.count; i++) {
        KylinColumn column = {table, json_text(columns.items[i], "name"), json_text(columns.items[i], "datatype"),
                              NULL};
        if (!name_equal(column.name, name))
            continue;
        column.text = name_quote(cube->arena, column.name);
        if (table->join)
            column.text = arena_printf(cube->arena, "%s.%s", name_quote(cube->arena, table->alias), column.text);
        return column;
    }
    return (KylinColumn){.name = name, .datatype = "", .text = name};
}

KylinColumn kylin_column(const KylinCube *cube, const char *reference)
{
    const char *name = last_part(reference);
    const char *owner = name == reference
                            ? NULL
                            : last_part(arena_string(cube->arena, (Slice){reference, (size_t)(name - reference) - 1}));
    for (int by_alias = 1; by_alias >= 0; by_alias--) {
        for (const KylinTable *table = cube->tables; table < cube->tables + cube->table_count; table++) {
            bool is_meant = !owner || name_equal(owner, by_alias ? table->alias : last_part(table->name));
            KylinColumn column = is_meant ? find_in_table(cube, table, name) : (KylinColumn){0};
            if (column.table)
                return column;
        }
    }
    return (KylinColumn){.name = name, .datatype = "", .text = reference};
}

static bool add_table(KylinCube *cube, const char *name, const char *alias, yajl_val join, Error *error)
{
    JsonList tables = cube->import->tables;
    for (size_t i = 0; i < tables.count; i++) {
        const char *database = json_text(tables.items[i], "database"), *own = json_text(tables.items[i], "name");
        const char *whole = arena_printf(cube->arena, "%s.%s", *database ? database : "DEFAULT", own);
        if (name_equal(name, strchr(name, '.') ? whole : own)) {
            KylinTable table = {*alias ? alias : own, whole, tables.items[i], join};
            ARENA_PUSH(cube->arena, cube->tables, cube->table_count, table);
            return true;
        }
    }
    return error_set(error, ERROR_INVALID, "the JSON of table \"%s\" is missing", name);
}

static bool find_tables(KylinCube *cube, Error *error)
{
    const char *model = json_text(cube->cube, "model_name");
    for (size_t i = 0; i < cube->import->models.count && !cube->model; i++) {
        if (name_equal(json_text(cube->import->models.items[i], "name"), model))
            cube->model = cube->import->models.items[i];
    }
    if (!cube->model)
        return error_set(error, ERROR_INVALID, "the JSON of model \"%s\" is missing", model);
    if (!add_table(cube, json_text(cube->model, "fact_table"), "", NULL, error))
        return false;
    JsonList lookups = json_list(json_get(cube->model, "lookups"));
    for (size_t i = 0; i < lookups.count; i++) {
        yajl_val lookup = lookups.items[i], join = json_get(lookup, "join");
        if (!join)
            return error_set(error, ERROR_INVALID, "lookup \"%s\" has no join", json_text(lookup, "table"));
        if (!add_table(cube, json_text(lookup, "table"), json_text(lookup, "alias"), join, error))
            return false;
    }
    return true;
}

static bool is_utf8(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    return !file || g_utf8_validate_len(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), NULL);
}

static void write_nulls(const KylinCube *cube)
{
    g_autoptr(GString) nulls = g_string_new("\\N");
    JsonList more = json_list(json_get(cube->cube, "null_string"));
    for (size_t i = 0; i < more.count; i++)
        g_string_append_printf(nulls, ", %s", name_quote(cube->arena, json_string(more.items[i])));
    kylin_line(cube, "null = %s", nulls->str);
}

static void write_file_keys(const KylinCube *cube, const KylinTable *table)
{
    const char *path = arena_printf(cube->arena, "%s/data/%s.csv", cube->import->folder, table->name);
    g_autoptr(GString) names = g_string_new(NULL);
    JsonList columns = json_list(json_get(table->table, "columns"));
    for (size_t i = 0; i < columns.count; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               name_quote(cube->arena, json_text(columns.items[i], "name")));
    kylin_line(cube, "path = %s", path);
    kylin_line(cube, "table = %s", last_part(table->name));
    kylin_line(cube, "header = false");
    kylin_line(cube, "columns = %s", names->str);
    write_nulls(cube);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        kylin_note(cube->import, "there is no %s; export the table there, or change the path of %s", path,
                   table->alias);
    if (!is_utf8(path)) {
        kylin_line(cube, "encoding = ISO-8859-1");
        kylin_note(cube->import, "%s is not UTF-8; check the encoding of %s, which is set to ISO-8859-1", path,
                   table->alias);
    }
}

/* NULL for one that is better inferred, such as a decimal with no scale. */
static const char *type_of(Arena *arena, const char *datatype)
{
    static const char *const types[][2] = {
        {"string", "text"},  {"varchar", "text"}, {"char", "text"},           {"tinyint", "int"},
        {"smallint", "int"}, {"int", "int"},      {"integer", "int"},         {"bigint", "int"},
        {"long", "int"},     {"float", "float"},  {"real", "float"},          {"double", "float"},
        {"boolean", "bool"}, {"date", "date"},    {"timestamp", "timestamp"}, {"datetime", "timestamp"},
    };
    const char *kind = arena_string(arena, (Slice){datatype, strcspn(datatype, "( ")}), *comma = strchr(datatype, ',');
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (name_equal(kind, types[i][0]))
            return types[i][1];
    }
    guint64 scale = comma ? g_ascii_strtoull(comma + 1, NULL, 10) : 0;
    return scale > 0 && scale <= DECLARED_SCALE_MAX ? type_name((Type){TYPE_DECIMAL, (int)scale}) : NULL;
}

static void write_types(const KylinCube *cube)
{
    kylin_line(cube, "\n[columns]");
    for (const KylinTable *table = cube->tables; table < cube->tables + cube->table_count; table++) {
        JsonList columns = json_list(json_get(table->table, "columns"));
        for (size_t i = 0; i < columns.count; i++) {
            KylinColumn column = find_in_table(cube, table, json_text(columns.items[i], "name"));
            const char *type = type_of(cube->arena, column.datatype);
            if (type)
                kylin_line(cube, "%s = %s", column.text, type);
        }
    }
}

static void write_lookup(const KylinCube *cube, const KylinTable *table)
{
    kylin_line(cube, "\n[lookup %s]", table->alias);
    write_file_keys(cube, table);
    JsonList foreign = json_list(json_get(table->join, "foreign_key"));
    JsonList primary = json_list(json_get(table->join, "primary_key"));
    g_autoptr(GString) pairs = g_string_new(NULL);
    for (size_t i = 0; i < MIN(foreign.count, primary.count); i++)
        g_string_append_printf(pairs, "%s%s = %s", i ? ", " : "",
                               kylin_column(cube, json_string(foreign.items[i])).text,
                               name_quote(cube->arena, last_part(json_string(primary.items[i]))));
    kylin_line(cube, "on = %s", pairs->str);
    kylin_line(cube, "join = %s", name_equal(json_text(table->join, "type"), "inner") ? "inner" : "left");
}

static void write_time(const KylinCube *cube)
{
    yajl_val partition = json_get(cube->model, "partition_desc");
    const char *reference = json_text(partition, "partition_date_column");
    if (!*reference)
        return;
    KylinColumn column = kylin_column(cube, reference);
    const char *type = type_of(cube->arena, column.datatype);
    if (g_strcmp0(type, "date") != 0 && g_strcmp0(type, "timestamp") != 0) {
        kylin_note(cube->import, "the partition column %s is no date; to use it, set [time], its type and date_format",
                   reference);
        return;
    }
    kylin_line(cube, "\n[time]");
    kylin_line(cube, "column = %s", column.text);
    if (*json_text(partition, "partition_time_column"))
        kylin_note(cube->import, "the partition's time-of-day column is left out: a cube has one time column");
}

bool kylin_write_model(KylinCube *cube, Error *error)
{
    if (!find_tables(cube, error))
        return false;
    kylin_line(cube, "\n[source]");
    write_file_keys(cube, cube->tables);
    const char *filter = json_text(cube->model, "filter_condition");
    if (filter[strspn(filter, " \t\r\n")])
        kylin_line(cube, "filter = %s", filter);
    for (size_t i = 1; i < cube->table_count; i++)
        write_lookup(cube, &cube->tables[i]);
    write_time(cube);
    write_types(cube);
    return true;
}
