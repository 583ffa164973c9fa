#include "source/inference.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    FormRules rules;
    ColumnForm form;
    Fit doubt;
    Error *why; /* NULL until there is a doubt */
} Inferred;

struct Inference {
    pthread_mutex_t mutex; /* guards each column's form and doubt */
    Inferred *columns;
    size_t count;
    atomic_bool is_stale;
};

static bool meets_demand(Type type, ColumnDemand demand)
{
    if (type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP)
        return demand != DEMAND_NUMBER;
    if (type_is_number(type))
        return demand != DEMAND_TIME;
    return type.kind != TYPE_NULL && demand == DEMAND_NONE;
}

static Inferred start_column(const SourceSpec *spec, const SourceColumn *column, TimeFormat time_format)
{
    Inferred inferred = {.rules = {column->name, column->origin, column->demand, column->zone, time_format},
                         .form = column->form};
    if (column->origin != FORM_DECLARED && !meets_demand(column->form.type, column->demand)) {
        inferred.rules.origin = FORM_OPEN;
        inferred.form = (ColumnForm){.type = {column->demand == DEMAND_NUMBER ? TYPE_INT : TYPE_NULL, 0}};
    }
    if (spec->decimal)
        inferred.form.decimal_mark = spec->decimal;
    if (time_format.order)
        inferred.form.date_order = time_format.order;
    inferred.form.has_instants |= inferred.form.epoch_unit_us != 0;
    return inferred;
}

static void destroy(void *object)
{
    Inference *inference = object;
    for (size_t i = 0; i < inference->count; i++)
        g_free(inference->columns[i].why);
    pthread_mutex_destroy(&inference->mutex);
}

Inference *inference_new(Arena *arena, const SourceSpec *spec, const SourceColumn *columns, size_t count)
{
    Inference *inference = ARENA_NEW(arena, Inference, 1);
    TimeFormat time_format = spelling_time_format(spec->date_format);
    pthread_mutex_init(&inference->mutex, NULL);
    inference->columns = ARENA_NEW(arena, Inferred, count);
    inference->count = count;
    for (size_t i = 0; i < count; i++) {
        inference->columns[i] = start_column(spec, &columns[i], time_format);
        inference->is_stale |= !type_equal(inference->columns[i].form.type, columns[i].form.type);
    }
    return arena_own(arena, inference, destroy);
}

const FormRules *inference_rules(const Inference *inference, size_t column)
{
    return &inference->columns[column].rules;
}

ColumnForm inference_form(Inference *inference, size_t column)
{
    pthread_mutex_lock(&inference->mutex);
    ColumnForm form = inference->columns[column].form;
    pthread_mutex_unlock(&inference->mutex);
    return form;
}

bool inference_is_stale(const Inference *inference)
{
    return inference->is_stale;
}

bool inference_doubts_order(Inference *inference)
{
    bool has_doubt = false;
    pthread_mutex_lock(&inference->mutex);
    for (const Inferred *column = inference->columns; column < inference->columns + inference->count; column++)
        has_doubt |=
            column->doubt == FIT_DOUBT_ORDER && !column->form.date_order && column->form.type.kind != TYPE_TEXT;
    pthread_mutex_unlock(&inference->mutex);
    return has_doubt;
}

Fit inference_fit(Inference *inference, size_t column, CellSetting setting, Slice cell, ColumnForm *form,
                  int64_t *value)
{
    Inferred *inferred = &inference->columns[column];
    pthread_mutex_lock(&inference->mutex);
    ColumnForm before = inferred->form;
    Fit fit = form_fit(&inferred->rules, setting, cell, &inferred->form, value);
    *form = inferred->form;
    /* Until a mark was known, 1.234 was taken for a fraction. */
    if (!type_equal(before.type, form->type) || (!before.decimal_mark && form->decimal_mark == ','))
        inference->is_stale = true;
    pthread_mutex_unlock(&inference->mutex);
    return fit;
}

void inference_suggest(Inference *inference, size_t column, Type type)
{
    Inferred *inferred = &inference->columns[column];
    pthread_mutex_lock(&inference->mutex);
    bool is_blank =
        inferred->form.type.kind == TYPE_NULL ||
        (inferred->rules.origin == FORM_OPEN && inferred->form.type.kind == TYPE_INT && type_is_number(type));
    if (is_blank && meets_demand(type, inferred->rules.demand) && !type_equal(type, inferred->form.type)) {
        inferred->form.type = type;
        inference->is_stale = true;
    }
    pthread_mutex_unlock(&inference->mutex);
}

void inference_add_digits(Inference *inference, size_t column, int whole_digits)
{
    ColumnForm *form = &inference->columns[column].form;
    pthread_mutex_lock(&inference->mutex);
    form->whole_digits = (uint8_t)MAX(form->whole_digits, whole_digits);
    pthread_mutex_unlock(&inference->mutex);
}

static bool comes_before(const Error *a, const Error *b)
{
    int order = strcmp(a->file, b->file);
    return order ? order < 0 : a->line < b->line;
}

void inference_doubt(Inference *inference, size_t column, Fit fit, const Error *why)
{
    Inferred *inferred = &inference->columns[column];
    pthread_mutex_lock(&inference->mutex);
    if (!inferred->why || fit > inferred->doubt || (fit == inferred->doubt && comes_before(why, inferred->why))) {
        g_free(inferred->why);
        inferred->why = g_memdup2(why, sizeof *why);
        inferred->doubt = fit;
    }
    inference->is_stale = true;
    pthread_mutex_unlock(&inference->mutex);
}

void inference_copy_forms(const Inference *inference, SourceColumn *columns)
{
    for (size_t i = 0; i < inference->count; i++) {
        columns[i].form = inference->columns[i].form;
        columns[i].origin = inference->columns[i].rules.origin;
    }
}

/* The decimal mark or the date order that the columns show, if they agree; else 0. */
static int common_spelling(const Inference *inference, Fit doubt)
{
    int common = 0;
    for (size_t i = 0; i < inference->count; i++) {
        const ColumnForm *form = &inference->columns[i].form;
        int own = doubt == FIT_DOUBT_MARK ? form->decimal_mark : (int)form->date_order;
        if (own && common && own != common)
            return 0;
        common = own ? own : common;
    }
    return common;
}

static bool settle(const Inference *inference, Inferred *inferred, bool is_spare)
{
    ColumnForm *form = &inferred->form;
    if (inferred->doubt == FIT_DOUBT_MARK && !form->decimal_mark)
        form->decimal_mark = (char)common_spelling(inference, FIT_DOUBT_MARK);
    if (inferred->doubt == FIT_DOUBT_ORDER && !form->date_order)
        form->date_order = (DateOrder)common_spelling(inference, FIT_DOUBT_ORDER);
    bool is_word = inferred->doubt == FIT_DOUBT_WORD;
    if (form->type.kind == TYPE_TEXT || (is_word && form->type.kind != TYPE_NULL) ||
        (inferred->doubt == FIT_DOUBT_MARK && form->decimal_mark) ||
        (inferred->doubt == FIT_DOUBT_ORDER && form->date_order))
        return true;
    if (!is_word && !(is_spare && inferred->rules.origin == FORM_OPEN))
        return false;
    *form = (ColumnForm){.type = {TYPE_TEXT, 0}};
    return true;
}

/* A column whose only marks were as in 1.234 was read with decimal points. That stands, unless the others have
 * decimal commas. */
static void fix_assumed_marks(Inference *inference)
{
    bool has_commas = common_spelling(inference, FIT_DOUBT_MARK) == ',';
    for (size_t i = 0; i < inference->count; i++) {
        Inferred *inferred = &inference->columns[i];
        ColumnForm *form = &inferred->form;
        if (form->decimal_mark || (form->type.kind != TYPE_DECIMAL && form->type.kind != TYPE_FLOAT))
            continue;
        if (has_commas && inferred->rules.origin != FORM_DECLARED)
            form->type = (Type){TYPE_INT, 0};
        inference->is_stale |= has_commas;
        if (has_commas || !inference->is_stale)
            form->decimal_mark = has_commas ? ',' : '.';
    }
}

SourceOutcome inference_finish(Inference *inference, SourceColumn *columns, Error *error)
{
    for (size_t i = 0; i < inference->count; i++) {
        Inferred *inferred = &inference->columns[i];
        if (inferred->why && !settle(inference, inferred, columns[i].is_spare)) {
            *error = *inferred->why;
            return SOURCE_FAILED;
        }
    }
    fix_assumed_marks(inference);
    inference_copy_forms(inference, columns);
    return inference->is_stale ? SOURCE_AGAIN : SOURCE_DONE;
}
