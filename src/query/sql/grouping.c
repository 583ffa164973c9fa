/* GROUP BY and DISTINCT: a block's trees are lifted from the variables of its rows to those of its groups. */
#include "query/sql/lower.h"

enum { GROUPING_ARGUMENTS_MAX = 62 };

typedef struct {
    Block *block;
    const Node *rows;
    ExprList keys, aggregates, groupings;
    const Node *groups;   /* has a variable for each of those three in turn */
    ExprList values;      /* what stands for each of them */
    const Expr *offender; /* found by a walk */
} Lift;

static bool is_grouping_call(const Expr *tree)
{
    return tree->kind == EXPR_CALL && strcmp(tree->name, "grouping") == 0;
}

const Expr *grouping_bind_call(Block *block, const Expr *call)
{
    Lowering *sql = block->sql;
    if (block->clause < CLAUSE_TARGET || call->arg_count == 0 || call->arg_count > GROUPING_ARGUMENTS_MAX) {
        error_set(sql->error, ERROR_INVALID, "grouping() takes columns of GROUP BY, and comes after it");
        return NULL;
    }
    ExprList args = {0};
    for (size_t i = 0; i < call->arg_count; i++) {
        list_add(sql->arena, &args, block_bind(block, call->args[i], block->clause));
        if (!args.items[i])
            return NULL;
    }
    block->has_aggregates = true;
    Expr bound = {EXPR_CALL, {TYPE_INT, 0}, .args = args.items, .arg_count = args.count, .name = "grouping"};
    return arena_copy(sql->arena, &bound, sizeof bound);
}

static bool note_variable_part(void *context, const Expr *parsed)
{
    *(bool *)context |= parsed->kind == EXPR_NAME || parsed->subquery || parsed->window || expr_names_aggregate(parsed);
    return true;
}

static bool is_written_constant(const Expr *parsed)
{
    bool varies = !parsed;
    expr_walk(parsed, note_variable_part, &varies);
    return !varies;
}

const Expr *grouping_find_constant(const Block *block, const Expr *parsed)
{
    if (!block->constant_keys || !is_written_constant(parsed))
        return NULL;
    const char *text = expr_text(block->sql->arena, parsed);
    for (size_t i = 0; i < block->constant_texts.count; i++) {
        if (strcmp(block->constant_texts.items[i], text) == 0)
            return node_variable(block->sql->arena, block->constant_keys, i,
                                 block->constant_keys->trees.items[i]->type);
    }
    return NULL;
}

/* What a key stands for if it is the number or the name of a target. */
static const Expr *written_key(const Select *select, const Expr *key)
{
    bool is_number = key->kind == EXPR_CONSTANT && key->type.kind == TYPE_INT;
    for (size_t i = 0; i < select->target_count; i++) {
        const Target *target = &select->targets[i];
        if (is_number ? !target->expr || key->value.integer == (Int128)i + 1
                      : key->kind == EXPR_NAME && target->expr && name_equal(target->name, key->name))
            return target->expr;
    }
    return is_number ? NULL : key;
}

/* Where a set leaves a constant key out it is NULL, so it must be a variable. */
bool grouping_define_constants(Block *block, const Select *select)
{
    Arena *arena = block->sql->arena;
    ExprList values = {0};
    NameList *texts = &block->constant_texts;
    g_autoptr(GHashTable) seen = select->grouping_set_count > 1 ? g_hash_table_new(NULL, NULL) : NULL;
    for (size_t set = 0; seen && set < select->grouping_set_count; set++) {
        for (size_t i = 0; i < select->grouping_sets[set].count; i++) {
            const Expr *key = select->grouping_sets[set].items[i];
            if (!g_hash_table_add(seen, (void *)key) || !is_written_constant(key = written_key(select, key)))
                continue;
            ARENA_PUSH(arena, texts->items, texts->count, expr_text(arena, key));
            list_add(arena, &values, block_bind(block, key, CLAUSE_COUNT));
            if (!values.items[values.count - 1])
                return false;
        }
    }
    if (values.count) {
        Node *define = lowering_node(block->sql, NODE_DEFINE, block->node, values.count);
        define->trees = values;
        block->node = block->constant_keys = define;
    }
    return true;
}

/* Where sets differ, x and `case when true then x end` are two keys, but their trees are one. `weights` has the size
 * of each of the block's keys as it was first written. */
static bool add_key(Block *block, const Select *select, const Expr *parsed, const Expr *key, uint32_t **weights)
{
    const Expr *written = written_key(select, parsed);
    uint32_t weight = written ? written->weight : 0;
    size_t count = block->keys.count, index = list_include(block->sql->arena, &block->keys, key);
    if (index == count)
        ARENA_PUSH(block->sql->arena, *weights, count, weight);
    return select->grouping_set_count == 1 || (*weights && (*weights)[index] == weight) ||
           lowering_fail(block->sql, parsed->position, ERROR_UNSUPPORTED,
                         "in ROLLUP, CUBE or GROUPING SETS, one key in two spellings is not supported");
}

bool grouping_bind_keys(Block *block, const Select *select, ExprList **sets)
{
    Arena *arena = block->sql->arena;
    g_autoptr(GHashTable) bound = select->grouping_set_count > 1 ? g_hash_table_new(NULL, NULL) : NULL;
    uint32_t *weights = NULL;
    *sets = select->grouping_set_count ? ARENA_NEW(arena, ExprList, select->grouping_set_count) : NULL;
    for (size_t set = 0; set < select->grouping_set_count; set++) {
        for (size_t i = 0; i < select->grouping_sets[set].count; i++) {
            const Expr *parsed = select->grouping_sets[set].items[i];
            const Expr *key = bound ? g_hash_table_lookup(bound, parsed) : NULL;
            if (!key && (!(key = block_bind_item(block, parsed, CLAUSE_GROUP)) ||
                         !add_key(block, select, parsed, key, &weights)))
                return false;
            if (bound)
                g_hash_table_insert(bound, (void *)parsed, (void *)key);
            list_include(arena, &(*sets)[set], key);
        }
    }
    return true;
}

static bool collect(void *context, const Expr *tree)
{
    Lift *lift = context;
    if (tree->kind != EXPR_AGGREGATE && !is_grouping_call(tree))
        return true;
    list_include(lift->block->sql->arena, tree->kind == EXPR_AGGREGATE ? &lift->aggregates : &lift->groupings, tree);
    return false;
}

static const Expr *lift_part(void *context, const Expr *tree)
{
    Lift *lift = context;
    const ExprList lists[] = {lift->keys, lift->aggregates, lift->groupings};
    for (size_t i = 0, first = 0; i < G_N_ELEMENTS(lists) && first < lift->values.count; first += lists[i++].count) {
        size_t index = list_find(lists[i], tree);
        if (index != SIZE_MAX)
            return lift->values.items[first + index];
    }
    if (tree->kind == EXPR_COLUMN && !lift->offender && node_find_owner(lift->rows, tree->column))
        lift->offender = tree;
    return NULL;
}

static void lift_tree(Lift *lift, const Expr **tree)
{
    const Expr *whole = *tree ? lift_part(lift, *tree) : NULL;
    *tree = whole ? whole : expr_rewrite(lift->block->sql->arena, *tree, lift_part, lift);
}

static void collect_tree(Lift *lift, const Expr **tree)
{
    expr_walk(*tree, collect, lift);
}

/* Every tree that is evaluated after the grouping. */
static void visit_later_trees(Lift *lift, void (*visit)(Lift *lift, const Expr **tree))
{
    Block *block = lift->block;
    for (size_t i = 0; i < block->outputs.count; i++)
        visit(lift, &block->outputs.items[i].tree);
    for (size_t i = 0; i < block->order.count; i++)
        visit(lift, &block->order.items[i]);
    visit(lift, &block->having);
    visit(lift, &block->qualify);
    for (size_t i = 0; i < block->pending_count; i++) {
        Node *node = block->pending[i];
        if (node->input)
            continue;
        visit(lift, &node->condition);
        for (size_t k = 0; k < node->trees.count; k++)
            visit(lift, &node->trees.items[k]);
    }
}

/* Grouping for each outer row is grouping by whatever is compared with that row. */
static bool add_correlated_keys(Lift *lift)
{
    Block *block = lift->block;
    for (size_t i = 0; i < block->correlations.count; i++) {
        const Expr *term = block->correlations.items[i];
        if (!node_gives_any(block->node, term))
            continue;
        bool nulls_match = false;
        term = term_equality(term, &nulls_match);
        size_t inner = term && block_is_correlated(block, term->args[0]);
        block->needs_parameters =
            !term || block_is_correlated(block, term->args[inner]) || node_gives_any(block->node, term->args[!inner]);
        if (block->needs_parameters)
            return false;
        list_include(block->sql->arena, &lift->keys, term->args[inner]);
    }
    return true;
}

static Node *group_node(const Lift *lift, ExprList keys)
{
    Lowering *sql = lift->block->sql;
    Node *node = lowering_node(sql, NODE_GROUP, lift->rows, keys.count + lift->aggregates.count);
    node->key_count = keys.count;
    node->trees = list_join(sql->arena, keys, lift->aggregates);
    return node;
}

/* What one grouping set gives for each key, aggregate and grouping(). */
static Branch make_branch(const Lift *lift, ExprList set)
{
    Arena *arena = lift->block->sql->arena;
    Branch branch = {group_node(lift, set), {0}};
    for (size_t i = 0; i < lift->keys.count; i++) {
        size_t index = list_find(set, lift->keys.items[i]);
        Type type = lift->keys.items[i]->type;
        list_add(arena, &branch.trees,
                 index == SIZE_MAX ? expr_constant(arena, (Value){.type = type, .is_null = true})
                                   : node_variable(arena, branch.node, index, type));
    }
    for (size_t i = 0; i < lift->aggregates.count; i++)
        list_add(arena, &branch.trees,
                 node_variable(arena, branch.node, set.count + i, lift->aggregates.items[i]->type));
    for (size_t i = 0; i < lift->groupings.count; i++) {
        const Expr *call = lift->groupings.items[i];
        Value bits = {.type = call->type, .integer = 0};
        for (size_t k = 0; k < call->arg_count; k++)
            bits.integer = bits.integer * 2 + (list_find(set, call->args[k]) == SIZE_MAX);
        list_add(arena, &branch.trees, expr_constant(arena, bits));
    }
    return branch;
}

static void make_groups(Lift *lift, const ExprList *sets, size_t set_count)
{
    Lowering *sql = lift->block->sql;
    Branch *branches = ARENA_ARRAY(sql->arena, Branch, set_count);
    for (size_t i = 0; i < set_count; i++)
        branches[i] = make_branch(lift, set_count == 1 ? lift->keys : sets[i]);
    lift->groups = branches[0].node;
    lift->values = branches[0].trees;
    if (set_count == 1)
        return;
    Node *node = lowering_node(sql, NODE_UNION, NULL, lift->values.count);
    node->branches = branches;
    node->branch_count = set_count;
    lift->groups = node;
    lift->values = (ExprList){0};
    for (size_t i = 0; i < node->variable_count; i++)
        list_add(sql->arena, &lift->values, node_variable(sql->arena, node, i, branches[0].trees.items[i]->type));
}

/* Leaves the groups as the block's node, and their keys as the block's. */
static bool lift_block(Lift *lift, const ExprList *sets, size_t set_count)
{
    Block *block = lift->block;
    lift->rows = block->node;
    make_groups(lift, sets, set_count);
    for (size_t i = 0; block->is_one_row && i < lift->aggregates.count; i++) {
        const Expr **value = &lift->values.items[lift->keys.count + i];
        *value = count_or_zero(block->sql->arena, lift->aggregates.items[i], *value, block->sql->error);
    }
    visit_later_trees(lift, lift_tree);
    for (size_t i = 0; i < block->correlations.count; i++)
        lift_tree(lift, &block->correlations.items[i]);
    block->node = lift->groups;
    block->keys = (ExprList){lift->values.items, lift->keys.count};
    return !lift->offender;
}

static bool find_later_part(void *context, const Expr *tree)
{
    Lift *lift = context;
    const Node *owner = tree->kind == EXPR_COLUMN ? node_find_owner(lift->block->node, tree->column) : NULL;
    bool is_window = owner && owner->kind == NODE_WINDOW;
    if (is_window || tree->kind == EXPR_AGGREGATE || is_grouping_call(tree))
        lift->offender = tree;
    return true;
}

/* Subqueries in keys and in aggregates are joined to the rows, not to the groups. */
static bool prepare_rows(Lift *lift, int position)
{
    Block *block = lift->block;
    for (size_t i = 0; i < lift->keys.count; i++) {
        block_attach(block, lift->keys.items[i]);
        expr_walk(lift->keys.items[i], find_later_part, lift);
    }
    for (size_t i = 0; i < lift->aggregates.count; i++) {
        const Expr *aggregate = lift->aggregates.items[i];
        block_attach(block, aggregate);
        for (size_t k = 0; k <= aggregate->arg_count; k++)
            expr_walk(k < aggregate->arg_count ? aggregate->args[k] : aggregate->filter, find_later_part, lift);
    }
    if (lift->offender)
        return lowering_fail(block->sql, position, ERROR_INVALID,
                             "no aggregate or window function can stand in GROUP BY or inside an aggregate");
    for (size_t i = 0; i < lift->groupings.count; i++) {
        for (size_t k = 0; k < lift->groupings.items[i]->arg_count; k++) {
            if (list_find(lift->keys, lift->groupings.items[i]->args[k]) == SIZE_MAX)
                return lowering_fail(block->sql, position, ERROR_INVALID, "grouping() takes only columns of GROUP BY");
        }
    }
    return true;
}

/* Trees over a key such as `x or true` have been folded with its value, but it is NULL where a set leaves it out. */
static bool check_constant_keys(Block *block, const ExprList *sets, size_t set_count, int position)
{
    for (size_t i = 0; set_count > 1 && i < block->keys.count; i++) {
        for (size_t set = 0; block->keys.items[i]->kind == EXPR_CONSTANT && set < set_count; set++) {
            if (list_find(sets[set], block->keys.items[i]) == SIZE_MAX)
                return lowering_fail(block->sql, position, ERROR_UNSUPPORTED,
                                     "a key of ROLLUP, CUBE or GROUPING SETS that names a column, yet is the same for "
                                     "all rows, is not supported");
        }
    }
    return true;
}

bool grouping_lower(Block *block, const ExprList *sets, size_t set_count, int position)
{
    Lift lift = {.block = block, .keys = block->keys};
    block->is_one_row = block->correlations.count && block->keys.count == 0;
    visit_later_trees(&lift, collect_tree);
    if (!check_constant_keys(block, sets, set_count, position) || !prepare_rows(&lift, position) ||
        !add_correlated_keys(&lift))
        return false;
    if (lift_block(&lift, sets, set_count))
        return true;
    const char *name = lift.offender->name ? lift.offender->name : "?";
    lowering_fail(block->sql, lift.offender->position ? lift.offender->position : position, ERROR_INVALID,
                  "the column \"%s\" is neither grouped nor aggregated", name);
    return error_hint(block->sql->error, "add it to GROUP BY, or use an aggregate such as min(%s)", name);
}

bool grouping_make_distinct(Block *block, int position)
{
    Lift lift = {.block = block};
    block->pending_count = 0;
    for (size_t i = 0; i < block->outputs.count; i++)
        list_include(block->sql->arena, &lift.keys, block->outputs.items[i].tree);
    return add_correlated_keys(&lift) &&
           (lift_block(&lift, NULL, 1) || lowering_fail(block->sql, position, ERROR_INVALID,
                                                        "with DISTINCT, ORDER BY may use only the selected columns"));
}
