#include "build/columns.h"

Columns columns_new(Arena *arena, size_t capacity)
{
    return (Columns){ARENA_NEW(arena, SourceColumn, capacity), ARENA_NEW(arena, const StoredColumn *, capacity), 0};
}

static bool widens_to(Type from, Type to)
{
    if (from.kind == TYPE_NULL || type_equal(from, to))
        return true;
    return type_is_exact(from) && (to.kind == TYPE_FLOAT || (to.kind == TYPE_DECIMAL && to.scale >= from.scale));
}

/* Returns whether values that were read in the column's form are right for the declared type too. */
static bool declare(SourceColumn *column, const DeclaredColumn *declared)
{
    static const int64_t units_us[] = {[EPOCH_SECONDS] = SECOND_US, [EPOCH_MILLISECONDS] = 1000};
    int64_t unit_us = units_us[declared->epoch];
    bool is_kept = widens_to(column->form.type, declared->type) &&
                   (column->form.type.kind == TYPE_NULL || column->form.epoch_unit_us == unit_us);
    if (!is_kept)
        column->form = (ColumnForm){0};
    column->form.type = declared->type;
    column->form.epoch_unit_us = unit_us;
    column->origin = FORM_DECLARED;
    return is_kept;
}

static bool meets_demand(Type type, ColumnDemand demand)
{
    if (demand == DEMAND_NONE || type.kind == TYPE_NULL)
        return true;
    if (type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP)
        return demand != DEMAND_NUMBER;
    return type_is_number(type) && demand != DEMAND_TIME;
}

/* Returns whether the recorded form still serves. */
static bool infer(SourceColumn *column, const StoredColumn *recorded)
{
    bool is_kept = recorded && !recorded->is_declared && meets_demand(column->form.type, column->demand);
    if (!is_kept)
        column->form = (ColumnForm){0};
    column->origin = is_kept ? FORM_RECORDED : FORM_OPEN;
    return is_kept;
}

bool columns_add(Columns *columns, const Definition *definition, ColumnWish wish, Error *error)
{
    SourceColumn *column = &columns->items[columns->count];
    *column = (SourceColumn){.name = wish.name, .is_spare = !wish.need.is_used};
    if (wish.need.is_time) {
        column->demand = DEMAND_TIME;
        column->zone = definition->zone;
    } else if (wish.need.must_be_number) {
        column->demand = DEMAND_NUMBER;
    } else if (wish.need.must_not_be_text) {
        column->demand = DEMAND_NOT_TEXT;
    }
    if (wish.recorded && !column_form_parse(wish.recorded->form, &column->form, error))
        return false;
    const DeclaredColumn *declared = definition_declared(definition, wish.lookup, wish.name);
    bool is_kept = declared ? declare(column, declared) : infer(column, wish.recorded);
    columns->stored[columns->count++] = is_kept ? wish.recorded : NULL;
    return true;
}

StoredColumn *columns_record(Arena *arena, const Columns *columns)
{
    StoredColumn *stored = ARENA_NEW(arena, StoredColumn, columns->count);
    for (size_t i = 0; i < columns->count; i++) {
        const SourceColumn *column = &columns->items[i];
        ColumnForm form = column->form;
        if (form.type.kind == TYPE_NULL && column->demand == DEMAND_NUMBER)
            form.type.kind = TYPE_INT;
        char text[COLUMN_FORM_TEXT_MAX];
        stored[i] = (StoredColumn){
            .name = column->name,
            .type = form.type,
            .is_instant = form.type.kind == TYPE_TIMESTAMP && (column->zone || form.has_instants || form.epoch_unit_us),
            .form = arena_strdup(arena, column_form_print(&form, text)),
            .is_declared = column->origin == FORM_DECLARED,
            .is_time = column->demand == DEMAND_TIME,
        };
    }
    return stored;
}

bool column_is_provisional(const StoredColumn *column)
{
    Error ignored;
    ColumnForm form;
    return column_form_parse(column->form, &form, &ignored) && form.is_provisional;
}

const StoredColumn *columns_find(const StoredColumn *columns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (name_equal(columns[i].name, name))
            return &columns[i];
    }
    return NULL;
}

static void append_text(GString *reading, const char *text)
{
    g_string_append_printf(reading, " %zu:%s", text ? strlen(text) : 0, text ? text : "");
}

static void append_names(GString *reading, Names names)
{
    g_string_append_printf(reading, " %zu", names.count);
    for (size_t i = 0; i < names.count; i++)
        append_text(reading, names.items[i]);
}

const char *columns_reading(Arena *arena, const SourceSpec *spec)
{
    g_autoptr(GString) reading = g_string_new(NULL);
    g_string_printf(reading, "%u %d %d %u", spec->format, spec->delimiter, spec->decimal, spec->header);
    append_names(reading, spec->columns);
    append_names(reading, spec->nulls);
    append_text(reading, spec->encoding);
    append_text(reading, spec->date_format);
    return arena_strdup(arena, reading->str);
}
