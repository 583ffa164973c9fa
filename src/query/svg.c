#include "query/svg.h"

#include "query/writer.h"

#include <math.h>

enum { TOOLTIP_WIDTH_MAX = 300 * SVG_LETTER_WIDTH };

static double letter_width(gunichar letter)
{
    if (g_unichar_iszerowidth(letter))
        return 0;
    if (g_unichar_iswide(letter) || (letter && letter < 0x80 && strchr("MWmw@%", (int)letter)))
        return 1.75 * SVG_LETTER_WIDTH;
    return (g_unichar_isupper(letter) ? 1.25 : g_unichar_isdigit(letter) ? 1.1 : 1) * SVG_LETTER_WIDTH;
}

double svg_text_width(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    double width = 0;
    for (const char *at = valid; *at; at = g_utf8_next_char(at))
        width += letter_width(g_utf8_get_char(at));
    return width;
}

/* XML has no way at all to write most control characters. */
static void append_escaped(GString *svg, const char *text, double room)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    bool is_cut = svg_text_width(valid) > room;
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        room -= letter_width(letter);
        if (is_cut && room < 2 * SVG_LETTER_WIDTH)
            break;
        if (letter == '<' || letter == '>' || letter == '&')
            g_string_append_printf(svg, "&#%u;", letter);
        else
            g_string_append_unichar(svg,
                                    g_unichar_iscntrl(letter) || letter == 0xfffe || letter == 0xffff ? ' ' : letter);
    }
    if (is_cut)
        g_string_append(svg, "…");
}

void svg_tooltip(GString *svg, const char *text)
{
    g_string_append(svg, "<title>");
    append_escaped(svg, text, TOOLTIP_WIDTH_MAX);
    g_string_append(svg, "</title>");
}

void svg_text(GString *svg, double x, double y, double room, const char *attributes, const char *text)
{
    g_string_append_printf(svg, "<text x=\"%.0f\" y=\"%.0f\" %s>", x, y, attributes);
    append_escaped(svg, text, room);
    if (svg_text_width(text) > room)
        svg_tooltip(svg, text);
    g_string_append(svg, "</text>\n");
}

void svg_line(GString *svg, double x1, double y1, double x2, double y2, const char *colour)
{
    g_string_append_printf(svg, "<path d=\"M%.0f.5 %.0f.5L%.0f.5 %.0f.5\" stroke=\"%s\"/>\n", floor(x1), floor(y1),
                           floor(x2), floor(y2), colour);
}

const char *svg_short_number(Arena *arena, double number, int digits)
{
    static const char *const suffixes[] = {"", "k", "M", "B", "T"};
    size_t thousands = 0;
    double scaled = number;
    for (; fabs(scaled) >= 999.5 && thousands < G_N_ELEMENTS(suffixes); thousands++)
        scaled /= 1000;
    if (thousands == G_N_ELEMENTS(suffixes))
        return arena_printf(arena, "%.*g", digits, number);
    return arena_printf(arena, "%.*g%s", digits, scaled, suffixes[thousands]);
}

bool svg_finish(const GString *body, double height, Buffer *buffer, Error *error)
{
    return buffer_printf(
        buffer, error,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%.0f\" viewBox=\"0 0 %d %.0f\" "
        "font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
        SVG_WIDTH, height, SVG_WIDTH, height, body->str);
}
