#include "query/lattice.h"

#include "query/route.h"
#include "query/svg.h"
#include "query/times.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    BOXES_IN_ROW = 4,
    BOX_GAP = 12,
    BOX_WIDTH = (SVG_WIDTH - 2 * SVG_MARGIN + BOX_GAP) / BOXES_IN_ROW - BOX_GAP,
    BOX_HEIGHT = 4 * SVG_LINE_HEIGHT + 10,
    ROW_GAP = 36,
};

typedef struct {
    const Cuboid *cuboid; /* NULL for the flat table */
    const Relation *relation;
    uint64_t rows, hits;
    double x, y; /* the middle of its top */
} Box;

/* Whatever contains a cuboid comes before it. */
static int compare_boxes(const void *a, const void *b)
{
    const Box *left = a, *right = b;
    if (left->relation->held_count != right->relation->held_count)
        return left->relation->held_count > right->relation->held_count ? -1 : 1;
    if (left->rows != right->rows)
        return left->rows > right->rows ? -1 : 1;
    return strcmp(left->cuboid->state->name, right->cuboid->state->name);
}

static bool holds(const Relation *relation, uint32_t field)
{
    return relation_column(relation, field) != SIZE_MAX;
}

static bool contains(const Cube *cube, const Cuboid *outer, const Cuboid *inner)
{
    for (size_t i = 0; i < inner->relation.held_count; i++)
        if (!holds(&outer->relation, inner->relation.held[i]))
            return false;
    return !cube->has_time || !holds(&inner->relation, cube->time_field) ||
           grain_refines(outer->time_grain, inner->time_grain);
}

static const Box *find_parent(const Cube *cube, const Box *boxes, size_t index)
{
    const Box *parent = &boxes[0];
    for (size_t i = 1; i < index; i++)
        if (boxes[i].rows <= parent->rows && boxes[i].y < boxes[index].y &&
            contains(cube, boxes[i].cuboid, boxes[index].cuboid))
            parent = &boxes[i];
    return parent;
}

/* The flat table is alone at the top, and a row holds cuboids with as many keys. Returns the picture's height. */
static double place_boxes(Box *boxes, size_t count)
{
    double y = SVG_MARGIN;
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (start > 0 && end < MIN(count, start + BOXES_IN_ROW) &&
               boxes[end].relation->held_count == boxes[start].relation->held_count)
            end++;
        for (size_t i = start; i < end; i++) {
            boxes[i].x = SVG_WIDTH / 2.0 + ((double)i - (double)(start + end - 1) / 2) * (BOX_WIDTH + BOX_GAP);
            boxes[i].y = y;
        }
        y += BOX_HEIGHT + ROW_GAP;
    }
    return y - ROW_GAP + SVG_MARGIN;
}

static void draw_box(GString *svg, Arena *arena, const Box *box, uint64_t most_hits)
{
    /* From white to a light blue, by the logarithm of the hits. */
    double heat = most_hits ? log1p((double)box->hits) / log1p((double)most_hits) : 0;
    g_string_append_printf(svg,
                           "<rect x=\"%.0f\" y=\"%.0f\" width=\"%d\" height=\"%d\" rx=\"4\" stroke=\"#888\" "
                           "fill=\"rgb(%.0f,%.0f,255)\"/>\n",
                           box->x - BOX_WIDTH / 2.0, box->y, BOX_WIDTH, BOX_HEIGHT, 255 - 85 * heat, 255 - 40 * heat);
    g_autofree char *keys = box->cuboid ? g_strjoinv(", ", (char **)box->cuboid->state->dimensions) : NULL;
    g_autofree char *size = g_format_size(route_stored_bytes(box->relation));
    const char *lines[] = {
        box->cuboid ? box->cuboid->state->name : "flat table",
        !keys   ? "every source row"
        : *keys ? keys
                : "the grand total",
        arena_printf(arena, "%s row%s, %s", svg_short_number(arena, (double)box->rows, 3), box->rows == 1 ? "" : "s",
                     size),
        box->cuboid ? arena_printf(arena, "%" PRIu64 " hit%s", box->hits, box->hits == 1 ? "" : "s")
                    : "serves the rest",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        svg_text(svg, box->x, box->y + (double)(i + 1) * SVG_LINE_HEIGHT, (BOX_WIDTH - BOX_GAP) * (i ? 1 : 0.88),
                 i ? SVG_MIDDLE : SVG_MIDDLE " " SVG_BOLD, lines[i]);
}

bool lattice_draw(const Cube *cube, Buffer *buffer, Error *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    size_t count = cube->cuboid_count + 1;
    Box *boxes = ARENA_NEW(arena, Box, count);
    boxes[0] = (Box){.relation = &cube->flat, .rows = relation_row_count(&cube->flat)};
    uint64_t most_hits = 0;
    for (size_t i = 1; i < count; i++) {
        const Cuboid *cuboid = &cube->cuboids[i - 1];
        boxes[i] = (Box){cuboid, &cuboid->relation, relation_row_count(&cuboid->relation), .hits = *cuboid->hits};
        most_hits = MAX(most_hits, boxes[i].hits);
    }
    qsort(boxes + 1, count - 1, sizeof *boxes, compare_boxes);
    double height = place_boxes(boxes, count);

    g_autoptr(GString) svg = g_string_new(NULL);
    for (size_t i = 1; i < count; i++) {
        const Box *parent = find_parent(cube, boxes, i);
        svg_line(svg, parent->x, parent->y + BOX_HEIGHT, boxes[i].x, boxes[i].y, "#aaa");
    }
    for (size_t i = 0; i < count; i++)
        draw_box(svg, arena, &boxes[i], most_hits);
    return svg_finish(svg, height, buffer, error);
}
