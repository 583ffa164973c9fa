/* The tables that describe a built cube. An unbuilt one has only their headers. */
#include "query/lattice.h"
#include "service/reports.h"

bool columns_print(Page *page, Error *error)
{
    static const char *const roles[] = {
        [COLUMN_SOURCE] = "source",     [COLUMN_DIMENSION] = "dimension", [COLUMN_LOOKUP] = "lookup",
        [COLUMN_EXTENDED] = "extended", [COLUMN_TIME] = "time",
    };
    const Cube *cube = page->view->cube;
    bool is_written = PAGE_ROW(page, error, "name", "type", "role", "lookup");
    for (size_t i = 0; is_written && cube && i < cube->column_count; i++) {
        const CubeColumn *column = &cube->columns[i];
        const char *name =
            column->needs_lookup ? arena_printf(page->arena, "%s.%s", column->lookup, column->name) : column->name;
        is_written = PAGE_ROW(page, error, name, type_name(column->type), roles[column->role], column->lookup);
    }
    for (size_t i = 0; is_written && cube && i < cube->measure_count; i++)
        is_written =
            PAGE_ROW(page, error, cube->measures[i].name, type_name(cube->measures[i].expr->type), "measure", NULL);
    return is_written;
}

static bool add_cuboid(Page *page, const Cuboid *cuboid, Error *error)
{
    const CuboidState *state = cuboid->state;
    uint64_t rows = 0, bytes = 0;
    for (size_t i = 0; i < state->run_count; i++) {
        rows += state->runs[i].rows;
        bytes += state->runs[i].bytes;
    }
    g_autofree char *dimensions = g_strjoinv(" ", (char **)state->dimensions),
                    *measures = g_strjoinv(" ", (char **)state->measures);
    return PAGE_ROW(page, error, state->name, dimensions, measures, cuboid_origin_name(state->origin),
                    page_number(page, rows), page_number(page, bytes), page_number(page, *cuboid->hits));
}

bool cuboids_print(Page *page, Error *error)
{
    const Cube *cube = page->view->cube;
    bool is_written = PAGE_ROW(page, error, "name", "dimensions", "measures", "origin", "rows", "bytes", "hits");
    for (size_t i = 0; is_written && cube && i < cube->cuboid_count; i++)
        is_written = add_cuboid(page, &cube->cuboids[i], error);
    return is_written;
}

bool lattice_print(Page *page, Error *error)
{
    g_auto(Buffer) picture = {0};
    if (!page->view->cube)
        g_string_append(page->text,
                        "<svg xmlns=\"http://www.w3.org/2000/svg\"><text x=\"8\" y=\"24\">not built</text></svg>\n");
    else if (!lattice_draw(page->view->cube, &picture, error))
        return false;
    g_string_append_len(page->text, picture.data, (gssize)picture.length);
    return true;
}

typedef struct {
    Page *page;
    size_t column_count;
} Listing;

static bool take_rows(void *context, const Vector *columns, size_t count, Error *error)
{
    const Listing *listing = context;
    g_autoptr(Arena) arena = arena_new(NULL);
    const char **cells = ARENA_ARRAY(arena, const char *, listing->column_count);
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < listing->column_count; i++)
            cells[i] = columns[i].texts[row].length ? arena_string(arena, columns[i].texts[row]) : NULL;
        if (!page_add_row(listing->page, cells, listing->column_count, error))
            return false;
    }
    return request_check(listing->page->request, error);
}

static bool print_build_report(Page *page, ReportKind kind, Error *error)
{
    const char *const *header = report_header(kind);
    Listing listing = {page, g_strv_length((char **)header)};
    g_autoptr(Task) task = task_new(&(TaskOptions){.parent_budget = page->request->store->budget});
    return page_add_row(page, header, listing.column_count, error) &&
           report_rows(kind, page->view->cube, task, (Sink){take_rows, &listing}, error) &&
           task_check_pages(task, error);
}

bool segments_print(Page *page, Error *error)
{
    return print_build_report(page, REPORT_SEGMENTS, error);
}

bool sources_print(Page *page, Error *error)
{
    return print_build_report(page, REPORT_SOURCES, error);
}

bool rejects_print(Page *page, Error *error)
{
    return print_build_report(page, REPORT_REJECTS, error);
}
