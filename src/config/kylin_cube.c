/* A Kylin cube as [dimensions], [extended], [measures], [cuboid] and [group]. */
#include "config/kylin.h"

enum { PARAMETERS_MAX = 8, TOP_N_DEFAULT = 100 };

typedef struct {
    const KylinCube *cube;
    GHashTable *columns; /* those that need no line */
    GHashTable *names;   /* of dimensions */
} Held;

/* A lookup's column must not take a name that means a fact column. */
static bool take_name(Held *held, const char *name)
{
    const KylinCube *cube = held->cube;
    const char *in_fact = arena_printf(cube->arena, "%s.%s", cube->tables->alias, name);
    return g_regex_match_simple("^[A-Za-z_]\\w*$", name, 0, 0) && !name_is_step_word(name) &&
           !kylin_column(cube, in_fact).table && g_hash_table_add(held->names, (char *)name);
}

/* `name` is Kylin's for the dimension, or "". */
static void write_dimension(Held *held, const char *reference, const char *name)
{
    const KylinCube *cube = held->cube;
    KylinColumn column = kylin_column(cube, reference);
    if (!column.table) {
        kylin_note(cube->import, "dimension %s is left out, as no table has it", reference);
        return;
    }
    if (!g_hash_table_add(held->columns, (char *)column.text))
        return;
    if (!column.table->join && !name_is_step_word(column.name)) {
        kylin_line(cube, "%s", column.text);
        return;
    }
    if (!take_name(held, name))
        name = take_name(held, column.name) ? column.name
                                            : arena_printf(cube->arena, "%s_%s", column.table->alias, column.name);
    kylin_line(cube, "%s = %s", name, column.text);
}

static void write_dimensions(Held *held, const char *table, JsonList columns)
{
    for (size_t i = 0; i < columns.count; i++) {
        const char *column = json_string(columns.items[i]);
        write_dimension(held, strchr(column, '.') ? column : arena_printf(held->cube->arena, "%s.%s", table, column),
                        "");
    }
}

static void write_cube_dimensions(Held *held)
{
    const KylinCube *cube = held->cube;
    JsonList dimensions = json_list(json_get(cube->cube, "dimensions"));
    for (size_t i = 0; i < dimensions.count; i++) {
        yajl_val dimension = dimensions.items[i];
        const char *table = json_text(dimension, "table"), *column = json_text(dimension, "column");
        if (*column && strcmp(column, "{FK}") != 0)
            write_dimension(held, arena_printf(cube->arena, "%s.%s", table, column), json_text(dimension, "name"));
        write_dimensions(held, table, json_list(json_get(dimension, "column")));
        write_dimensions(held, table, json_list(json_get(dimension, "derived")));
    }
    JsonList rowkey = json_list(json_get(json_get(cube->cube, "rowkey"), "rowkey_columns"));
    for (size_t i = 0; i < rowkey.count; i++)
        write_dimension(held, json_text(rowkey.items[i], "column"), "");
}

typedef struct {
    const char *name, *kind, *returns;
    KylinColumn parameters[PARAMETERS_MAX]; /* a constant has only its text */
    size_t count;
    bool is_known; /* every column among them */
} Function;

static Function read_function(const KylinCube *cube, yajl_val measure)
{
    yajl_val call = json_get(measure, "function"), parameter = json_get(call, "parameter");
    Function function = {json_text(measure, "name"), json_text(call, "expression"), json_text(call, "returntype"),
                         .is_known = true};
    for (; YAJL_IS_OBJECT(parameter) && function.count < PARAMETERS_MAX;
         parameter = json_get(parameter, "next_parameter")) {
        const char *value = json_text(parameter, "value");
        bool is_column = name_equal(json_text(parameter, "type"), "column");
        function.parameters[function.count] = is_column ? kylin_column(cube, value) : (KylinColumn){.text = value};
        function.is_known &= !is_column || function.parameters[function.count].table;
        function.count++;
    }
    function.is_known &= function.count > 0 && !YAJL_IS_OBJECT(parameter);
    return function;
}

static const char *call_of(const KylinCube *cube, const char *opening, const Function *function)
{
    g_autoptr(GString) call = g_string_new(opening);
    for (size_t i = 0; i < function->count; i++)
        g_string_append_printf(call, "%s%s", i ? ", " : "", function->parameters[i].text);
    return arena_printf(cube->arena, "%s)", call->str);
}

/* NULL if there is no such measure here. */
static const char *measure_expression(const KylinCube *cube, const Function *function)
{
    static const char *const plain[][2] = {
        {"SUM", "sum("}, {"MIN", "min("}, {"MAX", "max("}, {"COUNT", "count("}, {"CORR", "corr("}};
    const KylinColumn *parameters = function->parameters;
    if (name_equal(function->kind, "COUNT") && !parameters[0].table)
        return "count(*)";
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++) {
        if (name_equal(function->kind, plain[i][0]))
            return call_of(cube, plain[i][1], function);
    }
    if (name_equal(function->kind, "COUNT_DISTINCT"))
        return call_of(cube, g_str_has_prefix(function->returns, "hllc") ? "approx_count_distinct(" : "count(distinct ",
                       function);
    if (name_equal(function->kind, "TOP_N") && function->count == 2) {
        const char *size = strchr(function->returns, '(');
        return arena_printf(cube->arena, "top_n(%s, %s, %d)", parameters[1].text, parameters[0].text,
                            size ? (int)g_ascii_strtoll(size + 1, NULL, 10) : TOP_N_DEFAULT);
    }
    if (!name_equal(function->kind, "PERCENTILE") && !name_equal(function->kind, "PERCENTILE_APPROX"))
        return NULL;
    kylin_note(cube->import, "measure %s becomes the median, as a measure here names its percentile", function->name);
    return arena_printf(cube->arena, "approx_percentile(%s, 0.5)", parameters[0].text);
}

static bool is_extended(const Function *function)
{
    return name_equal(function->kind, "EXTENDED_COLUMN") && function->is_known && function->count == 2 &&
           function->parameters[0].table && function->parameters[1].table;
}

/* A lookup's column is found through its key anyway. */
static void write_extended(const KylinCube *cube, JsonList measures)
{
    bool has_heading = false;
    for (size_t i = 0; i < measures.count; i++) {
        Function function = read_function(cube, measures.items[i]);
        if (!is_extended(&function) || function.parameters[1].table->join)
            continue;
        if (!has_heading)
            kylin_line(cube, "\n[extended]");
        has_heading = true;
        kylin_line(cube, "%s = %s", function.parameters[1].text, function.parameters[0].text);
    }
}

static void write_measures(const KylinCube *cube, JsonList measures)
{
    kylin_line(cube, "\n[measures]");
    for (size_t i = 0; i < measures.count; i++) {
        Function function = read_function(cube, measures.items[i]);
        if (is_extended(&function))
            continue;
        const char *expression = function.is_known ? measure_expression(cube, &function) : NULL;
        if (expression)
            kylin_line(cube, "%s = %s", name_quote(cube->arena, function.name), expression);
        else
            kylin_note(cube->import, "measure %s is left out: there is no such %s here", function.name, function.kind);
    }
}

/* Kylin's SQL sees every column of the fact table. Those of a lookup are held without being named. */
static void write_other_columns(Held *held, JsonList measures)
{
    const KylinCube *cube = held->cube;
    for (size_t i = 0; i < measures.count; i++) {
        Function function = read_function(cube, measures.items[i]);
        if (is_extended(&function))
            g_hash_table_add(held->columns, (char *)function.parameters[1].text);
    }
    kylin_line(cube, "# The rest of the fact table, which is in no group. Remove what no query needs.");
    JsonList columns = json_list(json_get(cube->tables->table, "columns"));
    for (size_t i = 0; i < columns.count; i++)
        write_dimension(
            held, arena_printf(cube->arena, "%s.%s", cube->tables->alias, json_text(columns.items[i], "name")), "");
}

static void write_columns_line(const KylinCube *cube, const char *key, JsonList references, const char *separator)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < references.count; i++)
        g_string_append_printf(text, "%s%s", i ? separator : "",
                               kylin_column(cube, json_string(references.items[i])).text);
    kylin_line(cube, "%s = %s", key, text->str);
}

/* In the order of the row key, which is how Kylin sorts a cuboid. */
static void write_sorted_dimensions(const KylinCube *cube, JsonList references)
{
    JsonList rowkey = json_list(json_get(json_get(cube->cube, "rowkey"), "rowkey_columns")), sorted = {0};
    bool *is_placed = ARENA_NEW(cube->arena, bool, references.count);
    for (size_t key = 0; key <= rowkey.count; key++) {
        const char *next = key < rowkey.count ? kylin_column(cube, json_text(rowkey.items[key], "column")).text : NULL;
        for (size_t i = 0; i < references.count; i++) {
            if (is_placed[i] || (next && strcmp(next, kylin_column(cube, json_string(references.items[i])).text) != 0))
                continue;
            is_placed[i] = true;
            ARENA_PUSH(cube->arena, sorted.items, sorted.count, references.items[i]);
        }
    }
    write_columns_line(cube, "dimensions", sorted, ", ");
}

/* Gives the size of the largest set, and at least 1. */
static size_t write_sets(const KylinCube *cube, const char *key, yajl_val list, const char *separator)
{
    JsonList sets = json_list(list);
    size_t largest = 1;
    for (size_t i = 0; i < sets.count; i++) {
        JsonList set = json_list(sets.items[i]);
        largest = MAX(largest, set.count);
        if (set.count > 1)
            write_columns_line(cube, key, set, separator);
    }
    return largest;
}

static void write_group(const KylinCube *cube, yajl_val group, size_t number)
{
    yajl_val rule = json_get(group, "select_rule");
    JsonList mandatory = json_list(json_get(rule, "mandatory_dims"));
    kylin_line(cube, "\n[group group%zu]", number);
    write_sorted_dimensions(cube, json_list(json_get(group, "includes")));
    if (mandatory.count > 0)
        write_columns_line(cube, "mandatory", mandatory, ", ");
    size_t largest = write_sets(cube, "hierarchy", json_get(rule, "hierarchy_dims"), " > ");
    size_t largest_joint = write_sets(cube, "joint", json_get(rule, "joint_dims"), " + ");
    largest = MAX(largest, largest_joint);
    int64_t cap = json_integer(rule, "dim_cap");
    if (cap <= 0)
        return;
    kylin_line(cube, "max_dimensions = %zu", mandatory.count + (size_t)cap * largest);
    if (largest > 1)
        kylin_note(cube->import,
                   "group%zu has more cuboids than in Kylin, whose dim_cap counts a hierarchy or a joint as one",
                   number);
}

static void write_cuboids(const KylinCube *cube)
{
    JsonList groups = json_list(json_get(cube->cube, "aggregation_groups"));
    for (size_t i = 0; i < groups.count; i++) {
        if (json_list(json_get(groups.items[i], "includes")).count > 0)
            write_group(cube, groups.items[i], i + 1);
    }
    JsonList sets = json_list(json_get(cube->cube, "mandatory_dimension_set_list"));
    for (size_t i = 0; i < sets.count; i++) {
        kylin_line(cube, "\n[cuboid mandatory%zu]", i + 1);
        write_sorted_dimensions(cube, json_list(sets.items[i]));
    }
    if (json_list(json_get(cube->cube, "cuboid_black_list")).count > 0)
        kylin_note(cube->import, "cuboid_black_list is left out, so those cuboids are built");
}

void kylin_write_cube(const KylinCube *cube)
{
    g_autoptr(GHashTable) columns = name_table_new();
    g_autoptr(GHashTable) names = name_table_new();
    Held held = {cube, columns, names};
    JsonList measures = json_list(json_get(cube->cube, "measures"));
    kylin_line(cube, "\n[dimensions]");
    write_cube_dimensions(&held);
    write_other_columns(&held, measures);
    write_extended(cube, measures);
    write_measures(cube, measures);
    write_cuboids(cube);
}
