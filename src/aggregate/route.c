/* Leaving out the blocks whose minimum and maximum rule out a test. */
#include "aggregate/filter.h"

#include "base/cpu.h"

/* The blocks of one table that are still in question. */
typedef struct {
    uint8_t *kept;
    size_t first, end;
} Span;

VECTORIZED static void keep_overlapping(BlockBounds bounds, CodeRange hull, bool passes_null, Span span)
{
    const int64_t *restrict mins = bounds.mins, *restrict maxs = bounds.maxs;
    const uint8_t *restrict has_nulls = bounds.has_nulls;
    uint8_t *restrict kept = span.kept;
    for (size_t block = span.first; block < span.end; block++)
        kept[block] &= ((maxs[block] >= hull.low) & (mins[block] <= hull.high)) | (has_nulls[block] & passes_null);
}

/* Cuboids are sorted, so one test usually leaves the next a short span. */
static void narrow(const CodeSet *set, BlockBounds bounds, Span *span)
{
    CodeRange hull = {INT64_MAX, INT64_MIN};
    if (set->count)
        hull = (CodeRange){set->ranges[0].low, set->ranges[set->count - 1].high};
    keep_overlapping(bounds, hull, set->has_null, *span);
    const uint8_t *first = memchr(span->kept + span->first, 1, span->end - span->first);
    const uint8_t *last = memrchr(span->kept + span->first, 1, span->end - span->first);
    span->first = first ? (size_t)(first - span->kept) : 0;
    span->end = last ? (size_t)(last - span->kept) + 1 : 0;
}

/* False if no row of the block can pass. */
static bool judge(const Filter *filter, const BlockBounds *bounds, Visit *visit)
{
    for (size_t i = 0; i < filter->count; i++) {
        if (!bounds[i].mins)
            continue;
        const CodeSet *set = &filter->tests[i].set;
        int64_t min = bounds[i].mins[visit->block], max = bounds[i].maxs[visit->block];
        bool has_nulls = bounds[i].has_nulls[visit->block];
        const CodeRange *range = min <= max ? code_set_seek(set, min) : NULL;
        if (!(range && range->low <= max) && !(has_nulls && set->has_null))
            return false;
        if (i < 32 && !set->is_loose && range && range->low <= min && max <= range->high &&
            (!has_nulls || set->has_null))
            visit->settled_tests |= 1U << i;
    }
    return true;
}

static bool route_table(Arena *arena, const Filter *filter, const Table *table, Route *route, Error *error)
{
    size_t block_count = table_block_count(table);
    Span span = {memset(arena_alloc(arena, block_count), 1, block_count), 0, block_count};
    BlockBounds *bounds = ARENA_NEW(arena, BlockBounds, filter->count);
    for (size_t i = 0; i < filter->count && span.end; i++) {
        const Test *test = &filter->tests[i];
        if (test->operand->kind != OPERAND_STORED)
            continue;
        if (!table_block_bounds(table, test->operand->column, &bounds[i], error))
            return false;
        narrow(&test->set, bounds[i], &span);
    }
    for (size_t block = span.first; block < span.end; block++) {
        Visit visit = {table, (uint32_t)block, 0};
        if (span.kept[block] && judge(filter, bounds, &visit)) {
            ARENA_PUSH(arena, route->visits, route->count, visit);
            route->row_count += table_block_rows(table, block);
        }
    }
    return true;
}

bool filter_route(const Operands *operands, const Filter *filter, Route *route, Error *error)
{
    *route = (Route){0};
    for (size_t run = 0; run < operands->relation->run_count && !filter->is_never_true; run++)
        if (!route_table(operands->arena, filter, operands->relation->runs[run], route, error))
            return false;
    return true;
}
