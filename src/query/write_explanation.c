/* Runs the query, and says for each use of a cube what it read and why it read nothing else. */
#include "query/route.h"
#include "query/writer.h"

#include <inttypes.h>

static bool count_rows(void *total, const Vector *columns, size_t count, Error *error)
{
    (void)columns;
    (void)error;
    *(uint64_t *)total += count;
    return true;
}

static const char *why_not(Query *query, const CubeRead *read, const Cuboid *cuboid)
{
    if (!read->request)
        return "holds groups, and the query selects rows";
    const char *obstacle = route_obstacle(query, read->request, cuboid);
    return obstacle ? obstacle
                    : arena_printf(query->arena, "could serve, but has %" PRIu64 " rows and is no cheaper",
                                   relation_row_count(&cuboid->relation));
}

static bool explain_read(Query *query, const CubeRead *read, Buffer *buffer, Error *error)
{
    const Cube *cube = read->cube;
    if (!buffer_printf(buffer, error, "cuboid: %s\ncube: %s\nrows read: %" PRIu64 "\n",
                       read->cuboid ? read->cuboid->state->name : "flat", cube->name, read->rows_read))
        return false;
    for (const Cuboid *cuboid = cube->cuboids; cuboid < cube->cuboids + cube->cuboid_count; cuboid++)
        if (cuboid != read->cuboid &&
            !buffer_printf(buffer, error, "not %s: %s\n", cuboid->state->name, why_not(query, read, cuboid)))
            return false;
    return buffer_append(buffer, "\n", 1, error);
}

bool write_explanation(Plan *plan, Writer *writer, Error *error)
{
    uint64_t result_rows = 0;
    if (!plan_run(plan, (Sink){count_rows, &result_rows}, error))
        return false;
    for (size_t i = 0; i < plan->query->read_count; i++)
        if (!explain_read(plan->query, plan->query->reads[i], &writer->buffer, error))
            return false;
    return buffer_printf(&writer->buffer, error, "rows in the result: %" PRIu64 "\n", result_rows);
}
