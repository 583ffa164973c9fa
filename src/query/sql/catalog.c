/* What a table's name means: a cube's rows or a lookup, by its own name or by its `table` key. */
#include "query/path.h"
#include "query/sql/lower.h"

typedef struct {
    size_t cube;
    const CubeLookup *lookup;
    size_t count; /* of the cubes that have such a table */
} Found;

/* Tried in this order. */
typedef enum { FACTS_IN_USE, LOOKUPS_IN_USE, ALL_FACTS, ALL_LOOKUPS } Search;

const Cube *catalog_open_cube(Lowering *sql, size_t index, Error *error)
{
    CatalogEntry *entry = &sql->entries[index];
    if (!entry->was_tried && !sql->catalog->open(sql->catalog->context, index, &entry->opened, error))
        entry->opened.cube = NULL;
    else if (entry->was_tried && !entry->opened.cube)
        error_set(error, ERROR_NOT_BUILT, "cube \"%s\" cannot be read", sql->catalog->names[index]);
    entry->was_tried = true;
    return entry->opened.cube;
}

static size_t find_cube(const Lowering *sql, const char *name)
{
    return name ? names_find((Names){sql->catalog->names, sql->catalog->count}, name) : SIZE_MAX;
}

/* A `table` key may start with a schema. */
static const char *bare_table(const SourceSpec *source)
{
    const char *dot = source->table ? strrchr(source->table, '.') : NULL;
    return dot ? dot + 1 : source->table;
}

static bool has_table_name(const SourceSpec *source, const char *name)
{
    return source->table && name_equal(bare_table(source), name);
}

static const SourceSpec *source_of(const Cube *cube, const CubeLookup *lookup)
{
    return &cube->definition->lookups[lookup - cube->lookups].source;
}

bool catalog_same_table(const Cube *cube, const CubeLookup *a, const CubeLookup *b)
{
    const SourceSpec *first = source_of(cube, a);
    bool is_same = a->relation.field_count == b->relation.field_count &&
                   (a == b || has_table_name(source_of(cube, b), first->table ? bare_table(first) : a->name));
    for (size_t i = 0; is_same && i < a->relation.field_count; i++)
        is_same = type_equal(a->relation.fields[i].type, b->relation.fields[i].type) &&
                  name_equal(a->relation.fields[i].name, b->relation.fields[i].name);
    return is_same;
}

static const CubeLookup *find_lookup(const Cube *cube, const char *name)
{
    const CubeLookup *found = NULL;
    for (size_t i = cube->lookup_count; i-- > 0;) {
        if (name_equal(cube->lookups[i].name, name))
            return &cube->lookups[i];
        if (has_table_name(source_of(cube, &cube->lookups[i]), name))
            found = &cube->lookups[i];
    }
    return found;
}

/* Among the cubes that are in use, the latest wins. A schema that is a cube's name leaves only that cube. */
static Found search(Lowering *sql, const From *table, Search where)
{
    Found found = {0};
    size_t only = find_cube(sql, table->schema);
    Error ignored;
    for (size_t i = 0; i < sql->catalog->count; i++) {
        if ((only != SIZE_MAX && i != only) || (where <= LOOKUPS_IN_USE && !sql->entries[i].last_used))
            continue;
        const Cube *cube = catalog_open_cube(sql, i, &ignored);
        bool wants_lookup = where == LOOKUPS_IN_USE || where == ALL_LOOKUPS;
        const CubeLookup *lookup = cube && wants_lookup ? find_lookup(cube, table->table) : NULL;
        if (!lookup && (!cube || wants_lookup || !has_table_name(&cube->definition->source, table->table)))
            continue;
        if (!found.count || sql->entries[i].last_used > sql->entries[found.cube].last_used)
            found = (Found){i, lookup, found.count};
        found.count = where <= LOOKUPS_IN_USE ? 1 : found.count + 1;
    }
    return found;
}

/* In a join, a lookup of a cube that is in use goes before another cube of the same name. */
static Found find_table(Lowering *sql, const From *table, Search last)
{
    size_t named = find_cube(sql, table->table);
    Found found = {0};
    for (Search where = FACTS_IN_USE; where <= last && !found.count; where++) {
        if (named != SIZE_MAX && (where == ALL_FACTS || sql->entries[named].last_used))
            return (Found){named, NULL, 1};
        found = search(sql, table, where);
    }
    return found;
}

void catalog_prefer(Block *block, const From *from)
{
    Lowering *sql = block->sql;
    const Withs *withs = &block->withs;
    if (from->kind == FROM_JOIN) {
        catalog_prefer(block, from->left);
        catalog_prefer(block, from->right);
    } else if (from->kind == FROM_TABLE && !withs_find(&withs, from)) {
        Found found = find_table(sql, from, ALL_FACTS);
        if (found.count == 1 && !found.lookup)
            sql->entries[found.cube].last_used = ++sql->table_count;
    }
}

static void add_table_name(Arena *arena, NameList *names, const char *name)
{
    if (name)
        ARENA_PUSH(arena, names->items, names->count, name);
}

static bool refuse_unknown(Lowering *sql, const From *table)
{
    NameList names = {0};
    for (size_t i = 0; i < sql->catalog->count; i++) {
        const Cube *cube = sql->entries[i].opened.cube;
        add_table_name(sql->arena, &names, cube ? cube->name : NULL);
        add_table_name(sql->arena, &names, cube ? bare_table(&cube->definition->source) : NULL);
        for (size_t k = 0; cube && k < cube->lookup_count; k++) {
            add_table_name(sql->arena, &names, cube->lookups[k].name);
            add_table_name(sql->arena, &names, bare_table(source_of(cube, &cube->lookups[k])));
        }
    }
    lowering_fail(sql, table->position, ERROR_UNKNOWN_NAME, "no built cube has a table \"%s\"", table->table);
    return error_suggest(sql->error, table->table, names.items, names.count);
}

static bool check_zone(const Lowering *sql, const Cube *cube)
{
    if (!sql->statement->zone || path_allows_zone(cube))
        return true;
    error_set(sql->error, ERROR_INVALID, "SET TIME ZONE cannot move the times of cube \"%s\", which have no offset",
              cube->name);
    return error_hint(sql->error, "say where they were written with the key zone under [time], and build");
}

bool catalog_find(Lowering *sql, const From *table, Range *range)
{
    Found found = find_table(sql, table, ALL_LOOKUPS);
    if (found.count == 0)
        return refuse_unknown(sql, table);
    if (found.count > 1) {
        lowering_fail(sql, table->position, ERROR_INVALID, "%zu cubes have a table \"%s\"", found.count, table->table);
        return error_hint(sql->error, "say which, as in %s.%s", sql->catalog->names[found.cube], table->table);
    }
    const Cube *cube = catalog_open_cube(sql, found.cube, sql->error);
    if (!cube || (!found.lookup && !check_zone(sql, cube)))
        return lowering_locate(sql, table->position);

    CatalogEntry *entry = &sql->entries[found.cube];
    entry->last_used = ++sql->table_count;
    range->zone = sql->statement->zone ? sql->statement->zone : entry->opened.zone;
    sql->zone = sql->zone ? sql->zone : range->zone;
    Node *scan =
        lowering_node(sql, NODE_SCAN, NULL, found.lookup ? found.lookup->relation.field_count : cube->field_count);
    scan->cube = cube;
    scan->lookup = found.lookup;
    range->scan = scan;
    return true;
}
