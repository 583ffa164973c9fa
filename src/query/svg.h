/* The parts of an SVG picture that charts and the lattice share. Lengths are in pixels. */
#pragma once

#include "base/memory.h"

enum {
    SVG_WIDTH = 900,
    SVG_MARGIN = 16,
    SVG_LINE_HEIGHT = 18,
    SVG_LETTER_WIDTH = 7, /* of a typical one; no font can be measured here */
};

#define SVG_MUTED "fill=\"#666\""
#define SVG_BOLD "font-weight=\"bold\""
#define SVG_MIDDLE "text-anchor=\"middle\""
#define SVG_END "text-anchor=\"end\""

/* About how wide the text is drawn. */
double svg_text_width(const char *text);

/* Draws any text on the baseline `y`. What is wider than `room` is cut short, and whole in a tooltip. */
void svg_text(GString *svg, double x, double y, double room, const char *attributes, const char *text);

/* A tooltip for the element that is open. */
void svg_tooltip(GString *svg, const char *text);

void svg_line(GString *svg, double x1, double y1, double x2, double y2, const char *colour);

/* Such as "950", "1.2k" and "35M". */
const char *svg_short_number(Arena *arena, double number, int digits);

/* Appends the whole picture, with `body` on a white page. */
bool svg_finish(const GString *body, double height, Buffer *buffer, Error *error);
