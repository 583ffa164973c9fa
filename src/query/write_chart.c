/* Decides what a result's columns are in a chart. */
#include "base/format.h"
#include "query/chart.h"
#include "query/writer.h"

enum { CHART_POINTS_MAX = 100000, CHART_BARS_MAX = 1000, CHART_SERIES_MAX = 30, CHART_PANELS_MAX = 50 };

typedef struct {
    size_t *items;
    size_t count;
} Columns;

static bool is_time(Type type)
{
    return type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP;
}

/* The grouping. Where none is known, the columns before the first number. */
static Columns find_keys(const Plan *plan)
{
    Columns keys = {ARENA_ARRAY(plan->query->arena, size_t, plan->column_count), 0};
    for (size_t i = 0; i < plan->column_count; i++)
        if (plan->columns[i].is_key)
            keys.items[keys.count++] = i;
    if (keys.count == 0)
        for (; keys.count < plan->column_count && !type_is_number(plan->columns[keys.count].type); keys.count++)
            keys.items[keys.count] = keys.count;
    return keys;
}

static const char *join(Arena *arena, const char *first, Slice next)
{
    return first ? arena_printf(arena, "%s, %.*s", first, (int)next.length, next.data) : arena_string(arena, next);
}

static const char *join_names(const Plan *plan, Columns columns)
{
    const char *names = NULL;
    for (size_t i = 0; i < columns.count; i++)
        names = join(plan->query->arena, names, slice_of(plan->columns[columns.items[i]].name));
    return names;
}

static const char *label_row(const Chart *chart, Columns columns, size_t row)
{
    const char *label = NULL;
    for (size_t i = 0; i < columns.count; i++) {
        char digits[FORMAT_MAX];
        Value value = vector_get(&chart->rows->columns[columns.items[i]], row);
        Slice text = format_value(digits, value);
        label = join(chart->arena, label, text.length ? text : slice_of(value.is_null ? "(null)" : "(empty)"));
    }
    return label ? label : "";
}

static ChartLabels label_rows(const Chart *chart, Columns columns)
{
    ChartLabels labels = {.of_row = ARENA_ARRAY(chart->arena, uint32_t, chart->rows->count)};
    g_autoptr(GHashTable) first_rows = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t row = 0; row < chart->rows->count; row++) {
        const char *label = label_row(chart, columns, row);
        const uint32_t *first = g_hash_table_lookup(first_rows, label);
        labels.of_row[row] = first ? *first : (uint32_t)labels.count;
        if (!first) {
            ARENA_PUSH(chart->arena, labels.names, labels.count, label);
            g_hash_table_insert(first_rows, (char *)label, &labels.of_row[row]);
        }
    }
    return labels;
}

/* Moves the time with the most values, if there is one, to the front. */
static void choose_axis(const Chart *chart, Columns keys)
{
    size_t most = 0;
    for (size_t i = 0; i < keys.count; i++) {
        size_t key = keys.items[i];
        size_t count = is_time(chart->columns[key].type) ? label_rows(chart, (Columns){&key, 1}).count : 0;
        if (count > most) {
            most = count;
            memmove(keys.items + 1, keys.items, i * sizeof *keys.items);
            keys.items[0] = key;
        }
    }
}

static bool check_limit(size_t count, size_t most, const char *things, const char *cure, Error *error)
{
    if (count <= most)
        return true;
    error_set(error, ERROR_LIMIT, "a chart holds at most %zu %s, and this result has more", most, things);
    return error_hint(error, "%s", cure);
}

static bool find_measures(Chart *chart, const Plan *plan, Error *error)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (!plan->columns[i].is_key && type_is_number(plan->columns[i].type))
            ARENA_PUSH(chart->arena, chart->measures, chart->measure_count, i);
    if (chart->measure_count == 0)
        return error_set(error, ERROR_INVALID, "a chart needs a measure that is a number, and this result has none");
    return check_limit(chart->measure_count, CHART_PANELS_MAX, "measures", "select fewer", error);
}

static bool order_by_time(Chart *chart, Columns keys, Error *error)
{
    SortKey *order = ARENA_NEW(chart->arena, SortKey, keys.count);
    for (size_t i = 0; i < keys.count; i++)
        order[i].column = keys.items[(i + 1) % keys.count];
    chart->times = &chart->rows->columns[keys.items[0]];
    chart->time_order =
        arena_own(chart->arena, rows_sort(chart->rows, order, keys.count, PLAN_ALL_ROWS, error), memory_free);
    return chart->time_order;
}

static bool arrange_rows(Chart *chart, const Plan *plan, Error *error)
{
    Columns keys = find_keys(plan);
    choose_axis(chart, keys);
    Columns axis = {keys.items, MIN(keys.count, 1)}, series = {keys.items + axis.count, keys.count - axis.count};
    bool is_over_time = keys.count && is_time(plan->columns[keys.items[0]].type);
    if (!check_limit(chart->rows->count, is_over_time ? CHART_POINTS_MAX : CHART_BARS_MAX,
                     is_over_time ? "points" : "bars", "filter or limit the query", error))
        return false;
    chart->axis_name = join_names(plan, axis);
    chart->series_name = join_names(plan, series);
    chart->places = label_rows(chart, axis);
    chart->series = label_rows(chart, series);
    return check_limit(chart->series.count, CHART_SERIES_MAX, "series",
                       "filter the second column of the grouping, or swap the two", error) &&
           (!is_over_time || order_by_time(chart, keys, error));
}

bool write_chart(Plan *plan, Writer *writer, Error *error)
{
    Chart chart = {.arena = plan->query->arena, .columns = plan->columns};
    if (!find_measures(&chart, plan, error))
        return false;
    g_autoptr(Rows) rows = rows_collect(plan_limit(plan, 0, CHART_POINTS_MAX + 1), error);
    chart.rows = rows;
    return rows && arrange_rows(&chart, plan, error) && chart_draw(&chart, &writer->buffer, error);
}
