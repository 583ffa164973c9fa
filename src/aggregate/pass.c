#include "aggregate/pass.h"

static void thin_route(Route *route, size_t step)
{
    Route all = *route;
    route->count = route->row_count = 0;
    for (size_t i = 0; i < all.count; i += step)
        route_keep(route, all.visits[i]);
}

/* Goes by the blocks' places in the relation, since the scans of two slices need not have planned the same route. */
static void slice_route(Route *route, const Relation *relation, ScanSlice slice)
{
    size_t block_count = 0, run = 0, blocks_before = 0;
    for (size_t i = 0; i < relation->run_count; i++)
        block_count += table_block_count(relation->runs[i]);
    Route all = *route;
    route->count = route->row_count = 0;
    for (size_t i = 0; i < all.count; i++) {
        Visit visit = all.visits[i];
        while (relation->runs[run] != visit.table)
            blocks_before += table_block_count(relation->runs[run++]);
        if ((blocks_before + visit.block) * slice.count / MAX(block_count, 1) == slice.index)
            route_keep(route, visit);
    }
}

bool pass_start(Pass *pass, const Scan *scan, Arena *arena, Error *error)
{
    pass->operands = operands_new(scan->relation, scan->task, arena);
    if (!operands_check(&pass->operands, &scan->filter, 1, error) ||
        !filter_plan(&pass->operands, scan->filter, &pass->filter, &pass->route, error))
        return false;
    if (scan->slice.count)
        slice_route(&pass->route, scan->relation, scan->slice);
    if (scan->sample_step > 1)
        thin_route(&pass->route, scan->sample_step);
    pass->operands.row_count = pass->route.row_count;
    return true;
}

Frame *pass_read(const Pass *pass, const Visit *visit, Arena *scratch, Error *error)
{
    Frame *frame = frame_of_block(&pass->operands, scratch, visit->table, visit->block, error);
    return filter_apply(&pass->filter, visit->settled_tests, frame);
}
