/* FROM and WHERE. Inner joins and commas only gather items and terms, which are then joined in an order that keeps a
 * cube's rows on the left and finds the model's joins wherever their keys were written. */
#include "query/sql/lower.h"

typedef struct {
    const Node *node;
    const From *from;
    bool has_table;      /* and not only subqueries */
    bool has_facts;      /* a cube's rows */
    ExprList parameters; /* what a LATERAL subquery reads of the items before it */
} Item;

typedef struct {
    Item *items;
    size_t count;
    ExprList terms;
} Region;

static bool gather(Block *block, const From *from, Region *region);

bool columns_rename(Lowering *sql, Columns columns, NameList names, int position)
{
    if (names.count > columns.count)
        return lowering_fail(sql, position, ERROR_INVALID, "%zu names are given to %zu columns", names.count,
                             columns.count);
    for (size_t i = 0; i < names.count; i++)
        columns.items[i].name = names.items[i];
    return true;
}

static bool lower_named(Block *inner, const NamedSelect *named, int position)
{
    inner->may_lack_columns = inner->may_lack_columns && !named->column_names.count;
    return (recursion_is_needed(named) ? recursion_lower(inner, named) : select_lower(inner, named->select)) &&
           columns_rename(inner->sql, inner->outputs, named->column_names, position);
}

static bool lower_derived(Block *block, const NamedSelect *named, const Withs *withs, Item *item, Range *range)
{
    const From *from = item->from;
    Withs earlier = *withs;
    earlier.count = named ? (size_t)(named - withs->items) : withs->count;
    const Block *outer = from->is_lateral ? block : block->outer;
    Block inner = block_new(block->sql, named ? withs->around : outer, &earlier);
    inner.may_lack_columns = !from->column_names.count;
    if (!(named ? lower_named(&inner, named, from->position) : select_lower(&inner, from->subquery)))
        return false;
    block_seal(&inner);
    range->columns = inner.outputs;
    range->absent = inner.absent;
    item->node = inner.node;
    return !from->is_lateral || block_find_parameters(&inner, block->first_variable, &item->parameters) ||
           lowering_locate(block->sql, from->position);
}

/* A cube may lack some of its source's columns, so they have no sure places. */
static bool lower_table(Lowering *sql, Item *item, Range *range)
{
    const From *from = item->from;
    if (!catalog_find(sql, from, range))
        return false;
    *item = (Item){range->scan, from, true, .has_facts = !range->scan->lookup};
    range->renamed = from->column_names;
    if (item->has_facts && from->column_names.count)
        return lowering_fail(sql, from->position, ERROR_UNSUPPORTED, "renaming a cube's columns is not supported");
    return from->column_names.count <= range->scan->variable_count ||
           lowering_fail(sql, from->position, ERROR_INVALID, "more names are given than \"%s\" has columns",
                         from->table);
}

static bool add_leaf(Block *block, const From *from, Region *region)
{
    Lowering *sql = block->sql;
    Range range = {.alias = from->alias ? from->alias : from->table};
    const Withs *withs = &block->withs;
    const NamedSelect *named = from->kind == FROM_TABLE ? withs_find(&withs, from) : NULL;
    Item item = {.from = from};
    if (named && withs->recursion)
        item.node = recursion_read(sql, withs->recursion, from->position, &range.columns);
    else if (!(named || from->subquery ? lower_derived(block, named, withs, &item, &range)
                                       : lower_table(sql, &item, &range)))
        return false;
    ARENA_PUSH(sql->arena, block->ranges, block->range_count, range);
    ARENA_PUSH(sql->arena, region->items, region->count, item);
    return item.node && (range.scan || columns_rename(sql, range.columns, from->column_names, from->position));
}

/* An equality of columns that each side of an OR demands holds for the whole, where a join can find it. */
static void add_shared_equalities(Arena *arena, const Expr *term, ExprList *terms)
{
    ExprList shared = {0};
    for (size_t i = 0; term->kind == EXPR_CALL && term->op == OP_OR && i < term->arg_count; i++) {
        ExprList own = {0}, kept = {0};
        list_add_terms(arena, &own, term->args[i]);
        for (size_t k = 0; k < own.count; k++) {
            const Expr *part = own.items[k];
            if (part->op == OP_EQUAL && tree_is_plain(part->args[0]) && tree_is_plain(part->args[1]) &&
                (i == 0 || list_find(shared, part) != SIZE_MAX))
                list_add(arena, &kept, part);
        }
        shared = kept;
        if (shared.count == 0)
            break;
    }
    for (size_t i = 0; i < shared.count; i++)
        list_add(arena, terms, shared.items[i]);
}

static bool add_terms(Block *block, const Expr *parsed, ExprList *terms)
{
    if (parsed && parsed->kind == EXPR_CALL && parsed->op == OP_AND) {
        for (size_t i = 0; i < parsed->arg_count; i++) {
            if (!add_terms(block, parsed->args[i], terms))
                return false;
        }
        return true;
    }
    block->where_term = parsed;
    const Expr *term = parsed ? block_bind_condition(block, parsed, CLAUSE_WHERE) : NULL;
    if (term)
        add_shared_equalities(block->sql->arena, term, terms);
    list_add_terms(block->sql->arena, terms, term);
    return term || !parsed;
}

/* The ranges of a join's two sides are those from `first` to `middle`, and from there on. */
typedef struct {
    const From *from;
    size_t first, middle;
} Sides;

static bool find_shared_names(Block *block, Sides sides, NameList *names)
{
    Columns columns = {0};
    size_t end = block->range_count;
    bool ok = block_add_star(block, &(Target){0}, &(Columns){0}) && block_check_whole(block, sides.from->position);
    block->range_count = sides.middle;
    ok = ok && block_add_star(block, &(Target){0}, &columns);
    block->range_count = end;
    for (size_t i = 0; ok && i < columns.count; i++) {
        const Expr *other = NULL;
        ok = block_find_column(block, sides.middle, end, &(Expr){.name = columns.items[i].name}, &other);
        if (other)
            ARENA_PUSH(block->sql->arena, names->items, names->count, columns.items[i].name);
    }
    return ok;
}

static bool merge_column(Block *block, Sides sides, const char *name, Range *merged, ExprList *terms)
{
    Lowering *sql = block->sql;
    Expr wanted = {.name = name, .position = sides.from->position};
    const Expr *pair[2];
    if (!block_find_column(block, sides.first, sides.middle, &wanted, &pair[0]) ||
        !block_find_column(block, sides.middle, block->range_count, &wanted, &pair[1]))
        return false;
    if (!pair[0] || !pair[1])
        return lowering_fail(sql, wanted.position, ERROR_UNKNOWN_NAME, "USING needs a column \"%s\" on both sides",
                             name);
    const Expr *term = expr_call(sql->arena, OP_EQUAL, pair, 2, sql->error);
    Column column = {name, sides.from->keeps == KEEP_BOTH ? expr_function(sql->arena, "coalesce", pair, 2, sql->error)
                                                          : pair[sides.from->keeps == KEEP_RIGHT]};
    if (!term || !column.tree)
        return lowering_locate(sql, wanted.position);
    list_add(sql->arena, terms, term);
    ARENA_PUSH(sql->arena, merged->columns.items, merged->columns.count, column);
    for (Range *range = block->ranges + sides.first; range < block->ranges + block->range_count; range++)
        ARENA_PUSH(sql->arena, range->merged.items, range->merged.count, name);
    return true;
}

/* The merged columns of USING and NATURAL become a range before the join's others. */
static bool merge_columns(Block *block, Sides sides, ExprList *terms)
{
    NameList names = sides.from->is_natural ? (NameList){0} : sides.from->using_names;
    if (sides.from->is_natural && !find_shared_names(block, sides, &names))
        return false;
    Range merged = {0};
    for (size_t i = 0; i < names.count; i++) {
        if (!merge_column(block, sides, names.items[i], &merged, terms))
            return false;
    }
    if (names.count) {
        ARENA_PUSH(block->sql->arena, block->ranges, block->range_count, merged);
        Range *first = &block->ranges[sides.first];
        memmove(first + 1, first, (block->range_count - 1 - sides.first) * sizeof *first);
        *first = merged;
    }
    return true;
}

/* Gathers both sides, and adds the terms of the join's condition. */
static bool gather_sides(Block *block, const From *from, Region *left, Region *right, ExprList *terms)
{
    Sides sides = {from, block->range_count, 0};
    if (!gather(block, from->left, left))
        return false;
    sides.middle = block->range_count;
    if (!gather(block, from->right, right))
        return false;
    block->first_range = sides.first;
    bool ok = merge_columns(block, sides, terms) && add_terms(block, from->on, terms);
    block->first_range = 0;
    return ok;
}

typedef struct {
    const Item *left, *right;
    bool reads_subquery;
} Link;

static bool note_subquery_variable(void *context, const Expr *tree)
{
    Link *link = context;
    for (size_t side = 0; tree->kind == EXPR_COLUMN && side < 2; side++) {
        const Node *owner = node_find_owner((side ? link->right : link->left)->node, tree->column);
        link->reads_subquery = link->reads_subquery || (owner && !owner->cube && !owner->lookup);
    }
    return true;
}

static bool links(const Expr *term, const Item *left, const Item *right)
{
    return node_gives_any(left->node, term) && node_gives_any(right->node, term);
}

/* A cube's rows join a table only as the model does. */
static bool is_allowed(Arena *arena, const Item *left, const Item *right, ExprList terms)
{
    if (!left->has_table || !right->has_table || (!left->has_facts && !right->has_facts))
        return true;
    Link link = {left, right, false};
    for (size_t i = 0; i < terms.count; i++) {
        if (links(terms.items[i], left, right))
            expr_walk(terms.items[i], note_subquery_variable, &link);
    }
    return link.reads_subquery || model_relates(arena, left->node, right->node, terms) ||
           model_relates(arena, right->node, left->node, terms);
}

static bool gives_all(const Node *node, ExprList trees)
{
    size_t given = 0;
    while (given < trees.count && node_gives(node, trees.items[given]))
        given++;
    return given == trees.count;
}

static bool refuse_lateral(Lowering *sql, const Item *item)
{
    return lowering_fail(sql, item->from->position, ERROR_UNSUPPORTED,
                         "LATERAL is supported only to the right of the tables that it uses, in an inner or left join");
}

static bool refuse_join(Lowering *sql, const Item *item)
{
    const From *from = item->from;
    while (from->kind == FROM_JOIN)
        from = from->left;
    lowering_fail(sql, from->position, ERROR_UNSUPPORTED, "the cube's model has no such join to \"%s\"",
                  from->table ? from->table : from->alias);
    return error_hint(sql->error, "join a lookup on the columns of its `on` key, or join to a subquery");
}

static bool join_items(Lowering *sql, Item *left, const Item *right, MatchMode mode, ExprList terms)
{
    if (!is_allowed(sql->arena, left, right, terms))
        return refuse_join(sql, right);
    if (left->parameters.count || !gives_all(left->node, right->parameters) ||
        (mode == MATCH_FULL && right->parameters.count))
        return refuse_lateral(sql, right);
    Node *join = lowering_node(sql, NODE_JOIN, left->node, 0);
    join->right = right->node;
    join->mode = mode;
    join->trees = join->parameters = right->parameters;
    join->condition = mode == MATCH_INNER ? NULL : list_conjunction(sql->arena, terms);
    *left =
        (Item){join, left->from, left->has_table || right->has_table, .has_facts = left->has_facts || right->has_facts};
    return true;
}

static Item take_item(Region *region, size_t index)
{
    Item item = region->items[index];
    memmove(&region->items[index], &region->items[index + 1], (--region->count - index) * sizeof item);
    return item;
}

/* The first item that a term links, so that nothing is multiplied out that need not be. */
static size_t choose_item(Arena *arena, const Region *region, const Item *joined)
{
    for (size_t i = 0; i < region->count; i++) {
        for (size_t k = 0; k < region->terms.count; k++) {
            if (links(region->terms.items[k], joined, &region->items[i]) &&
                gives_all(joined->node, region->items[i].parameters) &&
                is_allowed(arena, joined, &region->items[i], region->terms))
                return i;
        }
    }
    return 0;
}

static bool join_next(Lowering *sql, Region *region, Item *joined)
{
    for (size_t i = 0; i < region->count; i++) {
        ModelJoin join;
        if (model_match(sql->arena, joined->node, region->items[i].node, region->terms, &join)) {
            joined->node = model_join(sql, joined->node, take_item(region, i).node, &join, false);
            region->terms = join.other_terms;
            return joined->node;
        }
    }
    Item next = take_item(region, choose_item(sql->arena, region, joined));
    return join_items(sql, joined, &next, MATCH_INNER, region->terms) && lowering_check(sql, next.from->position);
}

/* Sets the block's node too. The terms that no model join uses up become a filter, which joins later take apart. */
static bool join_region(Block *block, Region *region, bool is_whole, Item *joined)
{
    Arena *arena = block->sql->arena;
    size_t first = 0;
    while (first < region->count && !region->items[first].has_facts)
        first++;
    *joined = take_item(region, first < region->count ? first : 0);
    while (region->count) {
        if (!join_next(block->sql, region, joined))
            return false;
    }
    block->node = joined->node;
    ExprList own = {0};
    for (size_t i = 0; i < region->terms.count; i++) {
        const Expr *term = region->terms.items[i];
        block_attach(block, term);
        list_add(arena,
                 is_whole && block->is_subquery && block_is_correlated(block, term) ? &block->correlations : &own,
                 term);
    }
    block_filter(block, list_conjunction(arena, own));
    joined->node = block->node;
    return true;
}

/* A subquery in ON is joined to the side whose columns it uses. */
static bool attach_to_sides(Block *block, size_t first_pending, Item *kept, Item *other, int position)
{
    for (size_t i = first_pending; i < block->pending_count; i++) {
        Node *join = block->pending[i];
        if (join->input)
            continue;
        const Expr *used = join->condition;
        bool uses_kept = node_gives_any(kept->node, used), uses_other = node_gives_any(other->node, used);
        for (size_t k = 0; k < join->trees.count; k++) {
            uses_kept |= node_gives_any(kept->node, join->trees.items[k]);
            uses_other |= node_gives_any(other->node, join->trees.items[k]);
        }
        if (uses_kept && uses_other)
            return lowering_fail(block->sql, position, ERROR_UNSUPPORTED,
                                 "in an outer join's ON, a subquery that uses both sides is not supported");
        Item *side = uses_other ? other : kept;
        join->input = side->node;
        side->node = join;
    }
    return true;
}

static bool add_outer_join(Block *block, const From *from, Region *region)
{
    Lowering *sql = block->sql;
    Region sides[2] = {0};
    ExprList terms = {0};
    bool is_right = from->keeps == KEEP_RIGHT;
    size_t first_pending = block->pending_count;
    Item kept;
    Item other;
    if (!gather_sides(block, from, &sides[0], &sides[1], &terms) ||
        !join_region(block, &sides[is_right], false, &kept) || !join_region(block, &sides[!is_right], false, &other) ||
        !attach_to_sides(block, first_pending, &kept, &other, from->position))
        return false;
    ModelJoin join;
    if (from->keeps != KEEP_BOTH && model_match(sql->arena, kept.node, other.node, terms, &join))
        kept.node = model_join(sql, kept.node, other.node, &join, true);
    else if (!join_items(sql, &kept, &other, from->keeps == KEEP_BOTH ? MATCH_FULL : MATCH_LEFT, terms))
        return false;
    ARENA_PUSH(sql->arena, region->items, region->count, kept);
    return kept.node || lowering_locate(sql, from->position);
}

static bool gather(Block *block, const From *from, Region *region)
{
    if (from->kind != FROM_JOIN)
        return add_leaf(block, from, region);
    return from->keeps == KEEP_MATCHES ? gather_sides(block, from, region, region, &region->terms)
                                       : add_outer_join(block, from, region);
}

bool from_lower(Block *block, const Select *select)
{
    Region region = {0};
    Item joined = {0};
    if (select->from) {
        catalog_prefer(block, select->from);
    } else {
        joined.node = lowering_node(block->sql, NODE_ONE_ROW, NULL, 0);
        ARENA_PUSH(block->sql->arena, region.items, region.count, joined);
    }
    return (!select->from || gather(block, select->from, &region)) && add_terms(block, select->where, &region.terms) &&
           join_region(block, &region, true, &joined);
}
