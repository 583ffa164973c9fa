#include "build/header.h"

typedef struct {
    const Build *build;
    const Names *lookups;
    const char **items;
    size_t count;
} Gathering;

static void add_name(Gathering *gathering, const char *name)
{
    if (names_find((Names){gathering->items, gathering->count}, name) == SIZE_MAX)
        ARENA_PUSH(gathering->build->arena, gathering->items, gathering->count, name);
}

static bool is_from_elsewhere(const Gathering *gathering, const char *qualifier, const char *name, size_t lookup_count)
{
    const Definition *definition = gathering->build->definition;
    for (size_t i = 0; i < lookup_count; i++) {
        if (qualifier ? name_equal(qualifier, definition->lookups[i].name)
                      : names_find(gathering->lookups[i], name) != SIZE_MAX)
            return true;
    }
    for (const Formula *formula = definition->dimensions;
         formula < definition->dimensions + definition->dimension_count; formula++) {
        bool is_bare = formula->expr->kind == EXPR_NAME && name_equal(formula->expr->name, name);
        if (!qualifier && !is_bare && name_equal(formula->name, name))
            return true;
    }
    return false;
}

/* `lookup_count` is how many of the lookups the name can see. */
static void add_mention(Gathering *gathering, const char *qualifier, const char *name, size_t lookup_count)
{
    if (!name || is_from_elsewhere(gathering, qualifier, name, lookup_count))
        return;
    const char *table = gathering->build->definition->source.table;
    bool is_nested = qualifier && !name_equal(qualifier, table ? table : gathering->build->request->site.name);
    add_name(gathering, is_nested ? arena_printf(gathering->build->arena, "%s.%s", qualifier, name) : name);
}

static void add_column_name(Gathering *gathering, ColumnName column)
{
    add_mention(gathering, column.qualifier, column.name, gathering->build->definition->lookup_count);
}

static bool visit_name(void *context, const Expr *node)
{
    if (node->kind == EXPR_NAME)
        add_column_name(context, (ColumnName){node->qualifier, node->name, 0});
    return true;
}

/* Streamed JSON objects may have any field, so with no file to ask, whatever the definition mentions is a column. */
static void add_mentions(Gathering *gathering)
{
    const Definition *definition = gathering->build->definition;
    for (size_t i = 0; i < definition->lookup_count; i++) {
        const LookupSpec *lookup = &definition->lookups[i];
        for (size_t key = 0; key < lookup->key_count; key++)
            add_mention(gathering, lookup->keys[key].left.qualifier, lookup->keys[key].left.name, i);
    }
    add_column_name(gathering, definition->time);
    for (size_t i = 0; i < definition->extended_count; i++) {
        add_column_name(gathering, definition->extended[i].column);
        add_column_name(gathering, definition->extended[i].host);
    }
    if (definition->filter.expr)
        expr_walk(definition->filter.expr, visit_name, gathering);
    for (size_t i = 0; i < definition->dimension_count; i++)
        expr_walk(definition->dimensions[i].expr, visit_name, gathering);
    for (size_t i = 0; i < definition->measure_count; i++)
        expr_walk(definition->measures[i].expr, visit_name, gathering);
}

static void record_layout(const Build *build, Names names, char delimiter)
{
    const char **header = ARENA_NEW(build->arena, const char *, names.count + 1);
    for (size_t i = 0; i < names.count; i++)
        header[i] = names.items[i];
    build->state->sources.header = header;
    build->state->sources.delimiter = delimiter;
}

static void record_stream_layout(const Build *build, const Names *lookups)
{
    const Definition *definition = build->definition;
    Gathering declared = {.build = build, .lookups = lookups};
    for (size_t i = 0; i < definition->column_count; i++)
        add_mention(&declared, definition->columns[i].qualifier, definition->columns[i].name, 0);
    const SourceSpec *spec = &definition->source;
    record_layout(build, spec->columns.count ? spec->columns : (Names){declared.items, declared.count},
                  spec->delimiter ? spec->delimiter : ',');
}

/* Rows that no present file holds may have columns that none has. */
static bool find_needs(const Build *build, const Names *lookups, bool adds_held, bool adds_mentions, Header *header,
                       Error *error)
{
    Gathering gathering = {.build = build, .lookups = lookups};
    for (const char *const *name = build->state->sources.header; *name; name++)
        ARENA_PUSH(build->arena, gathering.items, gathering.count, *name);
    for (size_t i = 0; adds_held && i < build->old->column_count; i++)
        add_name(&gathering, build->old->columns[i].name);
    if (adds_mentions)
        add_mentions(&gathering);
    header->names = (Names){gathering.items, gathering.count};
    return needs_find(build->arena, build->definition, build->request->site.name, header->names, lookups,
                      &header->needs, error);
}

bool header_refuse_empty(const SourceFile *file, Error *error)
{
    error_set(error, ERROR_INVALID, "the file is empty, so its columns are unknown");
    error_hint(error, "build again once it has a header or a row");
    return error_place(error, file->name, 0);
}

static bool find_in_files(Build *build, const Survey *survey, const Names *lookups, Header *header, Error *error)
{
    bool has_other_rows = survey_find_lost(build, survey, true);
    SourceLayout layout = {.is_partial = true};
    for (int pass = 0; pass < 2 && layout.is_partial; pass++) {
        if (!source_describe(&survey->source, build->arena, survey->files, survey->file_count, pass > 0, &layout,
                             error))
            return false;
        if (layout.count)
            record_layout(build, (Names){layout.names, layout.count}, layout.delimiter);
        if (!build->state->sources.header)
            header_refuse_empty(&survey->files[0], error);
        else if (find_needs(build, lookups, has_other_rows || layout.is_partial, false, header, error))
            return true;
    }
    return false;
}

bool header_find(Build *build, const Survey *survey, const Names *lookups, Header *header, Error *error)
{
    const SourceSpec *spec = &build->definition->source;
    bool was_described = build->old_definition && build->old->sources.last_id && spec->path;
    if (!survey->file_count && !was_described)
        record_stream_layout(build, lookups);
    if (!survey->file_count)
        return find_needs(build, lookups, true, !spec->path || spec->kafka, header, error);
    if (survey->is_quiet && !build->has_new_definition && !spec->postgres)
        return find_needs(build, lookups, true, false, header, error);
    return find_in_files(build, survey, lookups, header, error);
}
