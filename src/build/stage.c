#include "build/context.h"
#include "build/shape.h"

#include <xxhash.h>

typedef struct {
    const Stage *stage;
    GString *text;
    bool reads_time;
} Inputs;

static void add_input(Inputs *inputs, uint32_t field)
{
    g_string_append_printf(inputs->text, " %s", inputs->stage->fingerprints[field]);
    inputs->reads_time |= inputs->stage->reads_time[field];
}

static bool add_column_input(void *context, const Expr *node)
{
    if (node->kind == EXPR_COLUMN)
        add_input(context, node->column);
    return true;
}

static void add_expr(Inputs *inputs, const Expr *expr)
{
    if (!expr)
        return;
    g_string_append_printf(inputs->text, " %s", expr_text(inputs->stage->arena, expr));
    expr_walk(expr, add_column_input, inputs);
}

/* A data file's name is never used again, so it stands for the content. */
static void add_files(Inputs *inputs, const char *const *files)
{
    for (; *files; files++)
        g_string_append_printf(inputs->text, " %s", *files);
}

static void add_join(Inputs *inputs, uint32_t field)
{
    const Cube *cube = inputs->stage->cube;
    const CubeExtended *extended = cube_extended_of(cube, field);
    if (extended) {
        add_input(inputs, extended->host_field);
        add_files(inputs, state_extended(cube->state, extended->name)->files);
        return;
    }
    const CubeLookup *lookup = cube->lookups;
    while (lookup->matched_field < field)
        lookup++;
    for (size_t i = 0; i < lookup->key_count; i++) {
        add_input(inputs, lookup->keys[i].field);
        g_string_append_printf(inputs->text, "=%zu", lookup->keys[i].column);
    }
    add_files(inputs, table_files(lookup->relation.runs[0]));
}

static const char *digest(const Inputs *inputs)
{
    XXH128_hash_t hash = XXH3_128bits(inputs->text->str, inputs->text->len);
    return arena_printf(inputs->stage->arena, "%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", hash.high64,
                        hash.low64);
}

/* A field is derived only from earlier ones. */
static void trace_field(Stage *stage, uint32_t index)
{
    const Field *field = &stage->cube->fields[index];
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %s", field->name, type_name(field->type));
    Inputs inputs = {stage, text, stage->cube->has_time && index == stage->cube->time_field};
    add_expr(&inputs, field->expr);
    if (field->join)
        add_join(&inputs, index);
    stage->fingerprints[index] = digest(&inputs);
    stage->reads_time[index] = inputs.reads_time;
}

static Relation flat_part(const Stage *stage, bool is_open)
{
    const Cube *cube = stage->cube;
    Relation part = cube->flat;
    Table **runs = NULL;
    part.run_count = 0;
    for (size_t i = 0; i < cube->flat.run_count; i++) {
        if (cube->state->sources.flats[i].is_open == is_open)
            ARENA_PUSH(stage->arena, runs, part.run_count, cube->flat.runs[i]);
    }
    part.runs = runs;
    return part;
}

void stage_start(Stage *stage, Arena *arena, const Cube *cube, const CuboidJob *job)
{
    *stage = (Stage){.arena = arena, .cube = cube, .job = job, .flat_rows = relation_row_count(&cube->flat)};
    if (cube->time_shifts)
        stage->zone = settings_zone(job->settings, cube->definition->zone);
    for (size_t i = 0; i < cube->flat.run_count; i++)
        stage->flat_bytes += table_bytes(cube->flat.runs[i]);
    stage->closed = flat_part(stage, false);
    stage->open = flat_part(stage, true);
    stage->fingerprints = ARENA_NEW(arena, const char *, cube->field_count);
    stage->reads_time = ARENA_NEW(arena, bool, cube->field_count);
    for (uint32_t i = 0; i < cube->field_count; i++)
        trace_field(stage, i);
}

const char *stage_fingerprint(const Stage *stage, const char *text, const Expr *expr)
{
    g_autoptr(GString) whole = g_string_new(text);
    Inputs inputs = {stage, whole, false};
    add_expr(&inputs, expr);
    return digest(&inputs);
}

double stage_budget_bytes(const Stage *stage)
{
    return stage->job->settings->planner.budget * (double)stage->flat_bytes;
}

bool stage_save_dictionaries(const Stage *stage, CubeState *state, Error *error)
{
    state->dictionaries = NULL;
    state->dictionary_count = 0;
    for (size_t i = 0; i < stage->cube->field_count; i++) {
        const Field *field = &stage->cube->fields[i];
        if (!field->expr || !field->dictionary)
            continue;
        g_autoptr(Dictionary) saved = dictionary_save(field->dictionary, error);
        if (!saved)
            return false;
        ComputedDictionary dictionary = {arena_strdup(stage->arena, field->name),
                                         texts_copy(stage->arena, dictionary_files(saved))};
        ARENA_PUSH(stage->arena, state->dictionaries, state->dictionary_count, dictionary);
    }
    return true;
}

void stage_log(const Stage *stage, const char *format, ...)
{
    if (!stage->job->log)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    stage->job->log(stage->job->context, line);
}
