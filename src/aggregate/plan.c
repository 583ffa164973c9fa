#include "aggregate/plan.h"

size_t state_column_count(const Expr *aggregate)
{
    const Measure *measure = measure_find(aggregate);
    if (measure)
        return 1 + measure->stores_value;
    if (aggregate->aggregate == AGGREGATE_MIN || aggregate->aggregate == AGGREGATE_MAX)
        return 1 + (type_is_exact(aggregate->type) && aggregate->args[0]->kind != EXPR_COLUMN);
    return aggregate->aggregate == AGGREGATE_SUM ? 2 : 1;
}

size_t aggregate_column_count(const Grouping *grouping)
{
    size_t count = grouping->key_count;
    for (size_t i = 0; i < grouping->aggregate_count; i++)
        count += state_column_count(grouping->aggregates[i]);
    return count;
}

static TallyKind tally_kind(const Expr *aggregate, bool wide)
{
    switch (aggregate->aggregate) {
    case AGGREGATE_SUM:
        return aggregate->type.kind == TYPE_FLOAT ? TALLY_FLOAT_SUM : wide ? TALLY_WIDE_SUM : TALLY_SUM;
    case AGGREGATE_MIN:
        return wide ? TALLY_WIDE_MIN : TALLY_MIN;
    case AGGREGATE_MAX:
        return wide ? TALLY_WIDE_MAX : TALLY_MAX;
    default:
        return TALLY_COUNT;
    }
}

/* A computed operand must not fail for a row that the aggregate's filter leaves out. */
static Operand *guarded_operand(Operands *operands, const Expr *expr, const Expr *filter)
{
    Error ignored;
    Operand *operand = operand_of(operands, expr);
    if (!filter || operand->kind != OPERAND_COMPUTED || expr->kind == EXPR_COLUMN)
        return operand;
    const Expr *guarded = expr_function(operands->arena, "case", (const Expr *[]){filter, expr}, 2, &ignored);
    return guarded ? operand_of(operands, guarded) : operand;
}

static void read_operands(Operands *operands, Term *term)
{
    term->input_count = term->measure ? term->measure->input_count : term->expr->arg_count;
    for (size_t i = 0; i < term->input_count; i++) {
        term->inputs[i] = guarded_operand(operands, term->expr->args[i], term->expr->filter);
        if (term->measure)
            operand_encode(operands, term->inputs[i]);
    }
}

static void read_states(Operands *operands, const Plan *plan, size_t held, Term *term)
{
    const Relation *relation = operands->relation;
    size_t column = relation->held_count, count = state_column_count(term->expr);
    for (size_t i = 0; i < held; i++)
        column += state_column_count(relation->aggregates[i]);
    term->reads_states = true;
    term->state_column = column;
    if (term->measure) {
        bool values_add =
            plan->rows_seldom_meet && relation->sets_are_disjoint && term->expr->aggregate == AGGREGATE_COUNT_DISTINCT;
        if (!term->measure->stores_value || !(plan->rows_are_groups || values_add) || plan->grouping->writer)
            return;
        /* The group's value is that of its one row, or the sum of its rows' values. */
        term->measure = NULL;
        column++;
        count--;
    }
    for (size_t i = 0; i < count; i++) {
        Operand *input = operand_of_column(operands, column + i, term->expr->type);
        if (i == 0 || input->bounds.min != 0 || input->bounds.max != 0)
            term->inputs[term->input_count++] = input;
    }
}

/* A measure has a cost for each group, so where groups are many, those that can be are held in words instead. */
static void prefer_tally(Operands *operands, const Plan *plan, Term *term)
{
    enum { MEASURED_SLOTS_MAX = 2048 };
    Aggregate aggregate = term->expr->aggregate;
    if (plan->grouping->writer || (plan->keys.slot_count && plan->keys.slot_count <= MEASURED_SLOTS_MAX))
        return;
    if (aggregate == AGGREGATE_VAR_SAMP || aggregate == AGGREGATE_VAR_POP || aggregate == AGGREGATE_CORR) {
        term->kind = aggregate == AGGREGATE_CORR ? TALLY_CORR : TALLY_VARIANCE;
        term->measure = NULL;
    }
    Operand *ranks =
        aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_MAX ? operand_of_ranks(operands, term->inputs[0]) : NULL;
    if (ranks) {
        term->kind = aggregate == AGGREGATE_MIN ? TALLY_MIN : TALLY_MAX;
        term->measure = NULL;
        term->ranked = term->inputs[0]->dictionary;
        term->inputs[0] = ranks;
    }
}

static void plan_term(Operands *operands, const Plan *plan, const Expr *aggregate, bool wide, Term *term)
{
    *term = (Term){.expr = aggregate, .measure = measure_find(aggregate), .kind = tally_kind(aggregate, wide)};
    const Relation *relation = operands->relation;
    size_t held = relation->is_rollup ? relation_find_aggregate(relation, aggregate) : SIZE_MAX;
    if (held == SIZE_MAX)
        read_operands(operands, term);
    else
        read_states(operands, plan, held, term);
    if (held == SIZE_MAX && term->measure)
        prefer_tally(operands, plan, term);
    if (aggregate->filter && (held == SIZE_MAX || !relation->aggregates[held]->filter))
        term->filter = operand_of(operands, aggregate->filter);
}

static void place_terms(Plan *plan)
{
    size_t word = plan->keys.word_count;
    for (Term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
        if (!term->measure) {
            term->word = word;
            word += tallies[term->kind].words;
        }
    }
    plan->tally_words = word - plan->keys.word_count;
    plan->measure_count = 0;
    for (Term *term = plan->terms; term < plan->terms + plan->term_count; term++)
        if (term->measure)
            term->word = word + STATE_LIST_WORDS * plan->measure_count++;
    plan->shape = (Shape){plan->keys.word_count, word + STATE_LIST_WORDS * plan->measure_count};
}

static bool traces_every_row(const Term *term)
{
    if (term->measure || term->kind == TALLY_SUM)
        return true;
    if (term->filter)
        return false;
    if (term->kind == TALLY_COUNT && term->reads_states)
        return term->inputs[0]->bounds.min > 0;
    return term->input_count == 0 || (!term->inputs[0]->bounds.has_nulls && term->kind != TALLY_CORR);
}

void plan_mark_presence(Plan *plan)
{
    for (size_t i = 0; i < plan->term_count; i++)
        if (traces_every_row(&plan->terms[i]))
            return;
    plan->terms[plan->term_count++] = (Term){.kind = TALLY_COUNT};
    place_terms(plan);
}

static bool keys_cover_rollup(Operands *operands, const Plan *plan, const Filter *scan_filter)
{
    const Relation *relation = operands->relation;
    for (size_t column = 0; relation->is_rollup && column < relation->held_count; column++) {
        bool covered = false;
        for (size_t i = 0; i < plan->keys.count && !covered; i++)
            covered =
                plan->keys.keys[i].operand->kind == OPERAND_STORED && plan->keys.keys[i].operand->column == column;
        const Operand *held = operands->of_field[relation->held[column]];
        if (!covered && !(held && filter_pins(scan_filter, held)))
            return false;
    }
    return relation->is_rollup;
}

/* Stored codes must mean the same to every later build and query. */
static bool check_lasting(Operands *operands, const Expr *expr, Error *error)
{
    const Dictionary *own = expr->kind == EXPR_COLUMN ? operands->relation->fields[expr->column].dictionary : NULL;
    return expr->type.kind != TYPE_TEXT || (own && operand_of(operands, expr)->dictionary == own) ||
           error_set(error, ERROR_UNSUPPORTED, "%s has no dictionary, so it cannot be stored",
                     expr_text(operands->arena, expr));
}

static bool check_storable(Operands *operands, const Plan *plan, Error *error)
{
    for (size_t i = 0; i < plan->keys.count; i++)
        if (!check_lasting(operands, plan->grouping->keys[i], error))
            return false;
    for (const Term *term = plan->terms; term < plan->terms + plan->term_count; term++)
        if (term->expr->aggregate == AGGREGATE_COUNT_DISTINCT && !term->reads_states &&
            !check_lasting(operands, term->expr->args[0], error))
            return false;
    return true;
}

/* Sorting a dictionary pays if most of its texts would be sorted anyway, or if they are few beside the rows. */
static size_t count_ranked_texts(const Operands *operands, const Grouping *grouping, const Filter *scan_filter)
{
    enum { ALWAYS_RANKED_TEXTS = 4096 };
    uint64_t rows_a_text = !grouping->is_to_be_sorted ? ROWS_A_RANKED_TEXT : scan_filter->count ? 2 : 1;
    return grouping->sink.take ? ALWAYS_RANKED_TEXTS + operands->row_count / rows_a_text : 0;
}

bool plan_make(Operands *operands, Scan *scan, const Filter *scan_filter, Grouping *grouping, bool wide, Plan *plan,
               Error *error)
{
    *plan = (Plan){.grouping = grouping, .scan = scan, .operands = operands};
    if (!operands_check(operands, grouping->keys, grouping->key_count, error) ||
        !operands_check(operands, grouping->aggregates, grouping->aggregate_count, error) ||
        !operands_check(operands, &grouping->filter, 1, error) ||
        !filter_plan(operands, grouping->filter, &plan->filter, NULL, error))
        return false;
    keys_plan(operands, grouping->keys, grouping->key_count, count_ranked_texts(operands, grouping, scan_filter),
              &plan->keys);
    grouping->is_ordered = plan->keys.sorts_by_value;
    plan->rows_seldom_meet = keys_cover_rollup(operands, plan, scan_filter);
    plan->rows_are_groups = plan->rows_seldom_meet && operands->relation->groups_are_whole;

    plan->terms = ARENA_ARRAY(operands->arena, Term, grouping->aggregate_count + 1);
    for (; plan->term_count < grouping->aggregate_count; plan->term_count++)
        plan_term(operands, plan, grouping->aggregates[plan->term_count], wide, &plan->terms[plan->term_count]);
    place_terms(plan);
    return !grouping->writer || check_storable(operands, plan, error);
}
