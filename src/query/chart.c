/* Draws a chart from the top down: the legend, then a panel for each measure, of lines over time or else of bars.
 * Bars lie flat, so that long labels fit. */
#include "query/chart.h"

#include "base/format.h"
#include "base/number.h"
#include "base/task.h"
#include "query/svg.h"

#include <math.h>

enum {
    LABEL_WIDTH_MAX = 260,
    VALUE_WIDTH = 64, /* of a number on an axis or beside a bar */
    PLOT_HEIGHT = 240,
    BAR_HEIGHT = 16,
    PLACE_GAP = 8,
    SWATCH = 10,
    VALUE_TICKS = 5,
    TIME_TICKS_MAX = 7,
    DOTTED_POINTS_MAX = 60,
    RIGHT = SVG_WIDTH - SVG_MARGIN - VALUE_WIDTH,
};

#define GRID_COLOUR "#e4e4e4"
#define AXIS_COLOUR "#888"

typedef struct {
    const Chart *chart;
    GString *svg;
    double y; /* where the next part starts */
} Page;

/* Maps numbers to pixels. */
typedef struct {
    double low, high;
    double from, to;
    double step; /* between ticks */
} Scale;

static double scale_place(const Scale *scale, double number)
{
    return scale->from + (number / 2 - scale->low / 2) / (scale->high / 2 - scale->low / 2) * (scale->to - scale->from);
}

/* NaN for what cannot be drawn. */
static double number_at(const Vector *column, size_t row)
{
    Value value = vector_get(column, row);
    double number = value.type.kind == TYPE_FLOAT ? value.real : decimal_to_float(value.integer, value.type.scale);
    return value.is_null || !isfinite(number) ? NAN : number;
}

/* From zero, and with round ticks. */
static Scale scale_values(const Chart *chart, const Vector *values, double from, double to)
{
    double low = 0, high = 0;
    for (size_t row = 0; row < chart->rows->count; row++) {
        low = fmin(low, number_at(values, row));
        high = fmax(high, number_at(values, row));
    }
    double rough = high / VALUE_TICKS - low / VALUE_TICKS;
    if (!isnormal(rough))
        return (Scale){0, 1, from, to, 1};
    double power = pow(10, floor(log10(rough)));
    double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    if (values->type.kind == TYPE_INT)
        step = fmax(step, 1);
    return (Scale){fmax(floor(low / step) * step, -DBL_MAX), fmin(ceil(high / step) * step, DBL_MAX), from, to, step};
}

/* Okabe and Ito's colours, which colour-blind readers can tell apart; then hues a golden angle apart. */
static const char *series_colour(const Chart *chart, size_t series)
{
    static const char *const colours[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555"};
    if (series < G_N_ELEMENTS(colours))
        return colours[series];
    return arena_printf(chart->arena, "hsl(%zu,60%%,%d%%)", series * 137 % 360, series % 2 ? 35 : 60);
}

static void draw_note(Page *page, const char *attributes, const char *text)
{
    page->y += SVG_LINE_HEIGHT;
    svg_text(page->svg, SVG_MARGIN, page->y - 4, (SVG_WIDTH - 2 * SVG_MARGIN) * 0.85, attributes, text);
}

static void draw_legend(Page *page)
{
    const Chart *chart = page->chart;
    draw_note(page, SVG_MUTED, chart->series_name);
    double x = SVG_MARGIN;
    for (size_t i = 0; i < chart->series.count; i++) {
        double width = 2 * SWATCH + SVG_MARGIN + fmin(svg_text_width(chart->series.names[i]), LABEL_WIDTH_MAX);
        if (x + width > SVG_WIDTH) {
            x = SVG_MARGIN;
            page->y += SVG_LINE_HEIGHT;
        }
        g_string_append_printf(page->svg, "<rect x=\"%.0f\" y=\"%.0f\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x,
                               page->y + 4, SWATCH, SWATCH, series_colour(chart, i));
        svg_text(page->svg, x + SWATCH + 4, page->y + 4 + SWATCH, LABEL_WIDTH_MAX, "", chart->series.names[i]);
        x += width;
    }
    page->y += SVG_LINE_HEIGHT + SVG_MARGIN;
}

/* Lines across the plot from `start` to `end`, labelled below it if values run sideways, and else to its left. */
static void draw_value_axis(const Page *page, const Scale *scale, bool runs_sideways, double start, double end)
{
    for (int tick = (int)lround(scale->low / scale->step); tick <= lround(scale->high / scale->step); tick++) {
        double number = CLAMP(tick * scale->step, scale->low, scale->high), at = scale_place(scale, number);
        const char *label = svg_short_number(page->chart->arena, number, 4);
        const char *colour = tick ? GRID_COLOUR : AXIS_COLOUR;
        if (runs_sideways) {
            svg_line(page->svg, at, start, at, end, colour);
            svg_text(page->svg, at, end + SVG_LINE_HEIGHT - 2, SVG_WIDTH, SVG_MUTED " " SVG_MIDDLE, label);
        } else {
            svg_line(page->svg, start, at, end, at, colour);
            svg_text(page->svg, start - PLACE_GAP, at + 4, SVG_WIDTH, SVG_MUTED " " SVG_END, label);
        }
    }
}

static void describe_row(const Page *page, const Vector *values, size_t row)
{
    const Chart *chart = page->chart;
    char digits[FORMAT_MAX];
    Slice value = format_value(digits, vector_get(values, row));
    const char *place = chart->places.names[chart->places.of_row[row]];
    const char *series = chart->series.names[chart->series.of_row[row]];
    svg_tooltip(page->svg, arena_printf(chart->arena, "%s%s%s%s%.*s", place, *series ? ", " : "", series,
                                        *place ? ": " : "", SLICE_SHOWN(value)));
}

static void draw_bar(const Page *page, const Vector *values, size_t row, const Scale *scale, double y)
{
    const Chart *chart = page->chart;
    double number = number_at(values, row), zero = scale_place(scale, 0);
    double end = isnan(number) ? zero : scale_place(scale, number);
    g_string_append_printf(page->svg, "<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" fill=\"%s\">",
                           fmin(zero, end), y, fabs(end - zero), BAR_HEIGHT - 2,
                           series_colour(chart, chart->series.of_row[row]));
    describe_row(page, values, row);
    g_string_append(page->svg, "</rect>\n");
    svg_text(page->svg, fmax(zero, end) + 4, y + BAR_HEIGHT - 5, SVG_WIDTH, SVG_MUTED,
             isnan(number) ? "no value" : svg_short_number(chart->arena, number, 4));
}

static void draw_bars(Page *page, const Vector *values)
{
    const Chart *chart = page->chart;
    double label_width = 0;
    for (size_t place = 0; place < chart->places.count; place++)
        label_width = fmax(label_width, fmin(svg_text_width(chart->places.names[place]), LABEL_WIDTH_MAX));
    Scale scale = scale_values(chart, values, SVG_MARGIN + label_width + PLACE_GAP, RIGHT);
    double bottom = page->y + (double)(chart->rows->count * BAR_HEIGHT + (chart->places.count + 1) * PLACE_GAP);
    draw_value_axis(page, &scale, true, page->y, bottom);
    for (size_t place = 0; place < chart->places.count; place++) {
        double top = page->y += PLACE_GAP;
        for (size_t row = 0; row < chart->rows->count; row++) {
            if (chart->places.of_row[row] == place) {
                draw_bar(page, values, row, &scale, page->y);
                page->y += BAR_HEIGHT;
            }
        }
        svg_text(page->svg, scale.from - PLACE_GAP, (top + page->y) / 2 + 3, LABEL_WIDTH_MAX, SVG_END,
                 chart->places.names[place]);
    }
    page->y = bottom + SVG_LINE_HEIGHT;
}

static double time_at_us(const Chart *chart, size_t row)
{
    return number_at(chart->times, row) * (chart->times->type.kind == TYPE_DATE ? (double)DAY_US : 1);
}

static Scale scale_times(const Chart *chart)
{
    Scale scale = {NAN, NAN, SVG_MARGIN + VALUE_WIDTH, RIGHT, 0};
    for (size_t row = 0; row < chart->rows->count; row++) {
        scale.low = fmin(scale.low, time_at_us(chart, row));
        scale.high = fmax(scale.high, time_at_us(chart, row));
    }
    if (scale.low == scale.high) {
        scale.low -= (double)DAY_US;
        scale.high += (double)DAY_US;
    }
    return scale;
}

/* How to cut time into ticks, and how much of each to print. */
typedef struct {
    Grain grain;
    int count;
    Grain within; /* ticks are counted from a start of this */
    int label_length;
} TimeTicks;

static TimeTicks choose_ticks(const Chart *chart, const Scale *scale)
{
    static const TimeTicks choices[] = {
        {GRAIN_SECOND, 15, GRAIN_MINUTE, 19}, {GRAIN_MINUTE, 1, GRAIN_HOUR, 16}, {GRAIN_MINUTE, 5, GRAIN_HOUR, 16},
        {GRAIN_MINUTE, 15, GRAIN_HOUR, 16},   {GRAIN_HOUR, 1, GRAIN_DAY, 16},    {GRAIN_HOUR, 3, GRAIN_DAY, 16},
        {GRAIN_HOUR, 12, GRAIN_DAY, 16},      {GRAIN_DAY, 1, GRAIN_DAY, 10},     {GRAIN_DAY, 2, GRAIN_DAY, 10},
        {GRAIN_WEEK, 1, GRAIN_WEEK, 10},      {GRAIN_WEEK, 2, GRAIN_WEEK, 10},   {GRAIN_MONTH, 1, GRAIN_YEAR, 7},
        {GRAIN_MONTH, 2, GRAIN_YEAR, 7},      {GRAIN_MONTH, 3, GRAIN_YEAR, 7},   {GRAIN_MONTH, 6, GRAIN_YEAR, 7},
    };
    double least_us = (scale->high - scale->low) / TIME_TICKS_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        if ((double)calendar_add(0, choices[i].grain, choices[i].count) >= least_us &&
            (choices[i].grain >= GRAIN_DAY || chart->times->type.kind != TYPE_DATE))
            return choices[i];
    return (TimeTicks){GRAIN_YEAR, (int)ceil(least_us / (double)(365 * DAY_US)), GRAIN_YEAR, 4};
}

static void draw_time_axis(const Page *page, const Scale *scale, double top, double bottom)
{
    TimeTicks ticks = choose_ticks(page->chart, scale);
    for (int64_t tick_us = calendar_floor((int64_t)scale->low, ticks.within); (double)tick_us <= scale->high;
         tick_us = calendar_add(tick_us, ticks.grain, ticks.count)) {
        if ((double)tick_us < scale->low)
            continue;
        char label[FORMAT_MAX];
        format_timestamp(label, tick_us);
        label[ticks.label_length] = '\0';
        double x = scale_place(scale, (double)tick_us);
        svg_line(page->svg, x, top, x, bottom + 4, GRID_COLOUR);
        svg_text(page->svg, x, bottom + SVG_LINE_HEIGHT, SVG_WIDTH, SVG_MUTED " font-size=\"11\" " SVG_MIDDLE, label);
    }
}

typedef struct {
    const Vector *values;
    Scale across, up;
} Plot;

static bool find_point(const Chart *chart, const Plot *plot, size_t row, double *x, double *y)
{
    *x = scale_place(&plot->across, time_at_us(chart, row));
    *y = scale_place(&plot->up, number_at(plot->values, row));
    return !isnan(*x) && !isnan(*y);
}

/* A missing value breaks the line. */
static void draw_series(const Page *page, const Plot *plot, const uint32_t *rows, size_t count)
{
    const Chart *chart = page->chart;
    const char *colour = series_colour(chart, chart->series.of_row[rows[0]]);
    double x, y;
    g_string_append_printf(page->svg,
                           "<path fill=\"none\" stroke=\"%s\" stroke-width=\"2\" stroke-linecap=\"round\" "
                           "stroke-linejoin=\"round\" d=\"",
                           colour);
    for (size_t i = 0, joined = 0; i < count; i++) {
        if (find_point(chart, plot, rows[i], &x, &y))
            g_string_append_printf(page->svg, joined++ ? "L%.1f %.1f" : "M%.1f %.1fh0", x, y);
        else
            joined = 0;
    }
    g_string_append(page->svg, "\"/>\n");
    for (size_t i = 0; count <= DOTTED_POINTS_MAX && i < count; i++) {
        if (!find_point(chart, plot, rows[i], &x, &y))
            continue;
        g_string_append_printf(page->svg, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\">", x, y, colour);
        describe_row(page, plot->values, rows[i]);
        g_string_append(page->svg, "</circle>\n");
    }
}

static void draw_lines(Page *page, const Vector *values)
{
    const Chart *chart = page->chart;
    double top = page->y + PLACE_GAP, bottom = top + PLOT_HEIGHT;
    Plot plot = {values, scale_times(chart), scale_values(chart, values, bottom, top)};
    if (!isnan(plot.across.low))
        draw_time_axis(page, &plot.across, top, bottom);
    draw_value_axis(page, &plot.up, false, plot.across.from, plot.across.to);
    const uint32_t *order = chart->time_order, *series = chart->series.of_row;
    for (size_t start = 0, end = 1; start < chart->rows->count; start = end++) {
        while (end < chart->rows->count && series[order[end]] == series[order[start]])
            end++;
        draw_series(page, &plot, order + start, end - start);
    }
    page->y = bottom + SVG_LINE_HEIGHT;
}

static void draw_panel(Page *page, size_t measure)
{
    const Chart *chart = page->chart;
    const char *name = chart->columns[measure].name;
    draw_note(page, SVG_BOLD, chart->axis_name ? arena_printf(chart->arena, "%s by %s", name, chart->axis_name) : name);
    page->y += PLACE_GAP;
    if (chart->rows->count == 0)
        draw_note(page, SVG_MUTED, "No rows.");
    else if (chart->times)
        draw_lines(page, &chart->rows->columns[measure]);
    else
        draw_bars(page, &chart->rows->columns[measure]);
    page->y += SVG_MARGIN;
}

bool chart_draw(const Chart *chart, Buffer *buffer, Error *error)
{
    g_autoptr(GString) svg = g_string_new(NULL);
    Page page = {chart, svg, SVG_MARGIN};
    if (chart->series_name && chart->rows->count)
        draw_legend(&page);
    for (size_t i = 0; i < chart->measure_count; i++) {
        if (!task_check(chart->rows->task, error))
            return false;
        draw_panel(&page, chart->measures[i]);
    }
    if (chart->times && chart->times->nulls && memchr(chart->times->nulls, true, chart->rows->count))
        draw_note(&page, SVG_MUTED, "Rows that have no time are not drawn.");
    return svg_finish(svg, page.y + PLACE_GAP, buffer, error);
}
