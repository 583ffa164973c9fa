/* Joins that the cube's model already holds. They cost nothing: the lookup's columns are fields of the cube. */
#include "query/sql/lower.h"

/* The variable under a zone, or under a cast that only lets two numbers be compared; loosely, under any cast. */
static const Expr *key_variable(const Expr *tree, bool is_loose)
{
    while (tree->kind == EXPR_CALL) {
        Type from = tree->args[0]->type;
        bool widens = tree->op == OP_CAST && type_is_exact(from) &&
                      (tree->type.kind == TYPE_FLOAT || (type_is_exact(tree->type) && tree->type.scale >= from.scale));
        if (!widens && tree->op != OP_TO_LOCAL && !(is_loose && tree->op == OP_CAST))
            return NULL;
        tree = tree->args[0];
    }
    return tree->kind == EXPR_COLUMN ? tree : NULL;
}

/* A field of the cube's rows, as a variable gives it. */
typedef struct {
    const Node *host; /* their scan */
    uint32_t field;
} Origin;

/* Maybe through a lookup that is joined already. */
static Origin find_origin(const Node *node, const Expr *variable)
{
    const Node *owner = variable ? node_find_owner(node, variable->column) : NULL;
    if (!owner)
        return (Origin){0};
    uint32_t field = variable->column - owner->first_variable;
    if (owner->kind == NODE_DEFINE && owner->lookup && owner->trees.count == 0)
        return find_origin(node, &(Expr){.column = owner->first_field + field});
    return (Origin){owner->kind == NODE_SCAN && !owner->lookup ? owner : NULL, field};
}

/* The field that a lookup's key column equals, wherever it is not NULL; else the field itself. */
static uint32_t equal_field(const Cube *cube, uint32_t field)
{
    for (const CubeLookup *lookup = cube->lookups; lookup < cube->lookups + cube->lookup_count; lookup++) {
        for (const JoinKey *key = lookup->keys; key < lookup->keys + lookup->key_count; key++) {
            if (field == lookup->first_field + key->column)
                return equal_field(cube, key->field);
        }
    }
    return field;
}

typedef struct {
    Arena *arena;
    const Node *node, *scan;
    ExprList terms;
    bool is_loose; /* NULL may match NULL, keys may be cast, and a key may be met through another lookup's */
} Search;

/* Whether the variable is that field of a lookup which is not joined as the model has it, or not yet. */
static bool is_lookups_own(const Search *search, const Expr *variable, uint32_t field)
{
    const Cube *cube = search->scan->cube;
    const Node *owner = variable ? node_find_owner(search->node, variable->column) : NULL;
    for (const CubeLookup *lookup = cube->lookups; owner && lookup < cube->lookups + cube->lookup_count; lookup++) {
        if (owner->lookup && owner->cube == cube &&
            field == lookup->first_field + variable->column - owner->first_variable &&
            catalog_same_table(cube, owner->lookup, lookup))
            return true;
    }
    return false;
}

static bool joins_key(const Search *search, const Expr *term, const JoinKey *key, const Node **host)
{
    const Cube *cube = search->scan->cube;
    bool nulls_match = false;
    term = term_equality(term, &nulls_match);
    for (size_t side = 0; term && (search->is_loose || !nulls_match) && side < 2; side++) {
        const Expr *own = key_variable(term->args[side], search->is_loose);
        const Expr *variable = key_variable(term->args[!side], search->is_loose);
        if (!own || own->column != search->scan->first_variable + key->column)
            continue;
        if (search->is_loose && is_lookups_own(search, variable, key->field))
            return true;
        Origin other = find_origin(search->node, variable);
        if (!other.host || other.host->cube != cube || (*host && *host != other.host))
            continue;
        if (search->is_loose ? equal_field(cube, other.field) == equal_field(cube, key->field)
                             : other.field == key->field) {
            *host = other.host;
            return true;
        }
    }
    return false;
}

static bool match_lookup(const Search *search, ModelJoin *join)
{
    const CubeLookup *lookup = join->lookup;
    ExprList terms = search->terms;
    bool *is_used = ARENA_NEW(search->arena, bool, terms.count);
    for (size_t i = 0; i < lookup->key_count; i++) {
        size_t term = 0;
        while (term < terms.count && !joins_key(search, terms.items[term], &lookup->keys[i], &join->host))
            term++;
        if (term == terms.count)
            return false;
        is_used[term] = true;
    }
    for (size_t i = 0; i < terms.count; i++) {
        if (!is_used[i])
            list_add(search->arena, &join->other_terms, terms.items[i]);
    }
    return true;
}

static bool match_any_lookup(const Search *search, ModelJoin *join)
{
    const Node *scan = search->scan;
    for (size_t i = 0; scan->kind == NODE_SCAN && scan->lookup && i < scan->cube->lookup_count; i++) {
        *join = (ModelJoin){.lookup = &scan->cube->lookups[i]};
        if (catalog_same_table(scan->cube, scan->lookup, join->lookup) && match_lookup(search, join))
            return true;
    }
    return false;
}

bool model_match(Arena *arena, const Node *node, const Node *scan, ExprList terms, ModelJoin *join)
{
    return match_any_lookup(&(Search){arena, node, scan, terms, false}, join);
}

bool model_relates(Arena *arena, const Node *node, const Node *other, ExprList terms)
{
    for (ModelJoin join; other; other = other->input) {
        if (match_any_lookup(&(Search){arena, node, other, terms, true}, &join) ||
            model_relates(arena, node, other->right, terms))
            return true;
    }
    return false;
}

static bool has_nulls(const Relation *relation, size_t column)
{
    bool found = false;
    for (size_t i = 0; i < relation->run_count; i++)
        found = found || table_bounds(relation->runs[i], column).has_nulls;
    return found;
}

static bool matches_every_row(const Cube *cube, const CubeLookup *lookup);

static bool is_never_null(const Cube *cube, uint32_t field)
{
    for (const CubeLookup *lookup = cube->lookups; lookup < cube->lookups + cube->lookup_count; lookup++) {
        if (field - lookup->first_field < lookup->relation.field_count)
            return !has_nulls(&lookup->relation, field - lookup->first_field) && matches_every_row(cube, lookup);
    }
    return field < cube->state->column_count && !has_nulls(&cube->flat, field);
}

/* Then an inner join filters nothing, and a cuboid that lacks the lookup's key can still serve. */
static bool matches_every_row(const Cube *cube, const CubeLookup *lookup)
{
    bool matches = state_lookup(cube->state, lookup->name)->unmatched_rows == 0;
    for (size_t i = 0; matches && i < lookup->key_count; i++)
        matches = is_never_null(cube, lookup->keys[i].field);
    return matches;
}

/* Whether no outer join can have put NULLs in place of the host's row. */
static bool keeps_host(const Node *node, const Node *host)
{
    while (node && node != host && (node->kind != NODE_JOIN || node->mode != MATCH_FULL))
        node = node->input;
    return node == host;
}

/* Where the condition, if any, is not true, the lookup's columns are NULL. */
static const Node *define_columns(Lowering *sql, const Node *node, const Node *scan, const ModelJoin *join,
                                  const Expr *condition)
{
    Node *define = lowering_node(sql, NODE_DEFINE, node, 0);
    define->first_variable = scan->first_variable;
    define->variable_count = scan->variable_count;
    define->lookup = join->lookup;
    define->cube = scan->cube;
    define->first_field = join->host->first_variable + join->lookup->first_field;
    condition = node_substitute(sql->arena, define, define->trees, condition);
    for (uint32_t i = 0; condition && i < scan->variable_count; i++) {
        const Field *field = &scan->lookup->relation.fields[i];
        const Expr *args[] = {condition, expr_column(sql->arena, define->first_field + i, field->name, field->type)};
        list_add(sql->arena, &define->trees, expr_function(sql->arena, "case", args, 2, sql->error));
        if (!define->trees.items[i])
            return NULL;
    }
    return define;
}

const Node *model_join(Lowering *sql, const Node *node, const Node *scan, const ModelJoin *join, bool is_left)
{
    const Cube *cube = scan->cube;
    bool is_inner = cube->definition->lookups[join->lookup - cube->lookups].join == JOIN_INNER;
    bool always_matches = matches_every_row(cube, join->lookup);
    if (is_left && is_inner && !always_matches) {
        error_set(sql->error, ERROR_UNSUPPORTED,
                  "a LEFT JOIN to \"%s\" is not supported: cube \"%s\" leaves out the rows that it does not match",
                  join->lookup->name, cube->name);
        error_hint(sql->error, "write JOIN, or set join = left under [lookup %s] and build", join->lookup->name);
        return NULL;
    }
    if (is_left)
        return define_columns(sql, node, scan, join, list_conjunction(sql->arena, join->other_terms));
    if (!(is_inner || always_matches) || !keeps_host(node, join->host)) {
        Node *filter = lowering_node(sql, NODE_FILTER, node, 0);
        filter->condition = node_variable(sql->arena, join->host, join->lookup->matched_field, (Type){TYPE_BOOL, 0});
        node = filter;
    }
    return define_columns(sql, node, scan, join, NULL);
}
