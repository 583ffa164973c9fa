#include "build/lookups.h"

#include "build/duplicates.h"
#include "build/header.h"
#include "build/load.h"
#include "build/recode.h"
#include "build/survey.h"

#include <inttypes.h>
#include <xxhash.h>

struct LookupPlan {
    const Build *build;
    const LookupSpec *spec;
    Arena *arena; /* its own, since lookups are read in parallel */
    Source source;
    SourceFile *files;
    size_t file_count;
    const LookupState *old; /* NULL unless it was read with the same keys */
    Names header;
    const ColumnNeed *needs;
    LookupState result;
    bool is_changed;
};

const char *lookup_stamps(Arena *arena, const SourceFile *files, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        FileStamp stamp = file_stamp(&files[i]);
        hash = XXH3_64bits_withSeed(files[i].name, strlen(files[i].name), hash);
        hash = XXH3_64bits_withSeed(&stamp, sizeof stamp, hash);
    }
    return arena_printf(arena, "%zu %" PRIx64, count, hash);
}

/* All in the definition, types aside, that the snapshot depends on. */
static const char *describe_recipe(const LookupPlan *plan)
{
    const LookupSpec *spec = plan->spec;
    const Zone *zone = plan->build->definition->zone;
    const char *recipe = arena_printf(plan->arena, "%s %u %u %s %s", columns_reading(plan->arena, &spec->source),
                                      spec->duplicates, spec->source.bad_rows, zone ? zone_name(zone) : "",
                                      spec->source.path ? spec->source.path : spec->source.query);
    for (size_t i = 0; i < spec->key_count; i++)
        recipe = arena_printf(plan->arena, "%s\n%s", recipe, spec->keys[i].right);
    return recipe;
}

static bool has_old_files(const LookupPlan *plan)
{
    if (!plan->old || plan->spec->source.postgres)
        return false;
    bool is_refreshed = plan->build->request->verb == BUILD_REFRESH;
    return !plan->file_count || (!is_refreshed && strcmp(plan->old->origin, plan->result.origin) == 0);
}

static bool find_header(LookupPlan *plan, Error *error)
{
    if (has_old_files(plan)) {
        const char **names = ARENA_ARRAY(plan->arena, const char *, plan->old->column_count);
        for (size_t i = 0; i < plan->old->column_count; i++)
            names[i] = plan->old->columns[i].name;
        plan->header = (Names){names, plan->old->column_count};
        return true;
    }
    if (!plan->file_count)
        return survey_no_files(plan->build->definition, &plan->spec->source, error);
    survey_let_stamps_settle(plan->files, plan->file_count);
    SourceLayout layout;
    if (!source_describe(&plan->source, plan->arena, plan->files, plan->file_count, true, &layout, error))
        return false;
    plan->header = (Names){layout.names, layout.count};
    return layout.count || header_refuse_empty(&plan->files[0], error);
}

LookupPlan *lookups_survey(const Build *build, Names *headers, Error *error)
{
    const Definition *definition = build->definition;
    LookupPlan *plans = ARENA_NEW(build->arena, LookupPlan, definition->lookup_count);
    for (size_t i = 0; i < definition->lookup_count; i++) {
        LookupPlan *plan = &plans[i];
        const LookupSpec *spec = &definition->lookups[i];
        *plan = (LookupPlan){build, spec, arena_new_in(build->arena), .source = build_source(build, &spec->source)};
        if (!survey_list(&plan->source, plan->arena, &plan->files, &plan->file_count, error))
            return NULL;
        plan->result = (LookupState){.name = spec->name,
                                     .origin = lookup_stamps(plan->arena, plan->files, plan->file_count),
                                     .recipe = describe_recipe(plan)};
        const LookupState *old = state_lookup(build->state, spec->name);
        plan->old = old && strcmp(old->recipe, plan->result.recipe) == 0 ? old : NULL;
        if (!find_header(plan, error))
            return NULL;
        headers[i] = plan->header;
    }
    return plans;
}

static bool plan_columns(const LookupPlan *plan, Columns *columns, Error *error)
{
    *columns = columns_new(plan->arena, plan->header.count);
    for (size_t i = 0; i < plan->header.count; i++) {
        ColumnWish wish = {plan->spec->name, plan->header.items[i], plan->needs[i], NULL};
        if (plan->old)
            wish.recorded = columns_find(plan->old->columns, plan->old->column_count, wish.name);
        if (wish.recorded && column_is_provisional(wish.recorded) && !has_old_files(plan))
            wish.recorded = NULL;
        if (!columns_add(columns, plan->build->definition, wish, error))
            return false;
    }
    return true;
}

static bool has_old_columns(const LookupPlan *plan, const Columns *columns)
{
    if (!plan->old || plan->old->column_count != columns->count)
        return false;
    const StoredColumn *now = columns_record(plan->arena, columns);
    for (size_t i = 0; i < columns->count; i++) {
        const StoredColumn *old = &plan->old->columns[i];
        if (columns->stored[i] != old || !type_equal(old->type, now[i].type) || old->is_time != now[i].is_time)
            return false;
    }
    return true;
}

static bool read_files(LookupPlan *plan, Columns *columns, Loaded *loaded, Error *error)
{
    SourcePart *parts = ARENA_NEW(plan->arena, SourcePart, plan->file_count);
    uint32_t *numbers = ARENA_ARRAY(plan->arena, uint32_t, plan->file_count);
    const char **names = ARENA_NEW(plan->arena, const char *, plan->file_count + 1);
    for (size_t i = 0; i < plan->file_count; i++) {
        parts[i].file = &plan->files[i];
        numbers[i] = (uint32_t)i;
        names[i] = plan->files[i].name;
    }
    Load load = {plan->build, plan->arena, &plan->source, columns, .part_count = plan->file_count};
    load.parts = parts;
    load.part_sources = numbers;
    if (!load_run(&load, loaded, error))
        return false;
    for (size_t i = 0; i < plan->file_count; i++)
        plan->result.content_hash =
            XXH3_64bits_withSeed(&parts[i].whole, sizeof(SourcePrefix), plan->result.content_hash);
    plan->result.file_names = names;
    return true;
}

static bool write_empty_table(const FlatFormat *format, Arena *arena, const char *const **files, Error *error)
{
    g_autoptr(TableWriter) writer =
        table_writer_new(format->folder, format->column_count, &format->options, format->task, error);
    g_autoptr(Table) table = writer ? table_writer_finish(writer, error) : NULL;
    if (table)
        *files = texts_copy(arena, table_files(table));
    return table;
}

static bool make_snapshot(LookupPlan *plan, Loaded *loaded, Error *error)
{
    LookupState *result = &plan->result;
    result->columns = loaded->columns;
    result->column_count = loaded->column_count;
    result->rejects = loaded->rejects;
    plan->is_changed = true;
    FlatFormat format = flat_format(plan->build, result->columns, result->column_count);
    FlatState *rows = &loaded->rows;
    if (!rows->row_count)
        return write_empty_table(&format, plan->arena, &result->files, error);
    if (!duplicates_remove(&format, plan->spec, result, plan->arena, rows, error) ||
        !recode_texts(&format, RECODE_SORTED, plan->arena, result->columns, rows, 1, error))
        return false;
    result->files = rows->files;
    return true;
}

static void keep_snapshot(LookupPlan *plan)
{
    LookupState kept = *plan->old;
    kept.name = plan->result.name;
    kept.origin = plan->result.origin;
    kept.is_vanished = !plan->file_count;
    plan->result = kept;
}

static bool update_lookup(void *context, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    LookupPlan *plan = (LookupPlan *)context + index;
    Columns columns;
    if (!plan_columns(plan, &columns, error))
        return false;
    bool may_keep = has_old_columns(plan, &columns);
    if (!may_keep || !has_old_files(plan)) {
        if (!plan->file_count)
            return survey_no_files(plan->build->definition, &plan->spec->source, error);
        Loaded loaded;
        if (!read_files(plan, &columns, &loaded, error))
            return false;
        if (!may_keep || plan->result.content_hash != plan->old->content_hash)
            return make_snapshot(plan, &loaded, error);
    }
    keep_snapshot(plan);
    return true;
}

bool lookups_update(Build *build, LookupPlan *plans, const Needs *needs, Error *error)
{
    size_t count = build->definition->lookup_count;
    for (size_t i = 0; i < count; i++)
        plans[i].needs = needs->lookups[i];
    if (!task_parallel(build->task, count, update_lookup, plans, error))
        return false;
    build->state->lookups = NULL;
    build->state->lookup_count = 0;
    for (const LookupPlan *plan = plans; plan < plans + count; plan++) {
        ARENA_PUSH(build->arena, build->state->lookups, build->state->lookup_count, plan->result);
        build->has_new_meaning |= plan->is_changed;
        if (plan->is_changed)
            build_log(build, "read lookup %s", plan->spec->name);
        if (plan->result.is_vanished)
            build_log(build, "%s is gone; lookup %s stays as it was", plan->spec->source.path, plan->spec->name);
    }
    return true;
}
