#include "source/collector.h"

#include "base/number.h"
#include "source/quick.h"

enum { REJECT_TEXT_BYTES = 1000 };

typedef struct {
    const FormRules *rules;
    ColumnForm form; /* this worker's copy */
    Fit told_doubt;  /* the gravest that the inference has from this chunk */
    union {
        int64_t *values;
        Slice *texts; /* there is room for these whatever the type, which may change */
    };
    uint8_t *nulls;
    bool has_nulls;
} Column;

struct Collector {
    Reading *reading;
    unsigned worker;
    Arena *arena;
    Column *columns;
    size_t column_count;
    Vector *vectors;
    int64_t *lines;
    size_t count;
    size_t part;
    bool is_open_line;

    /* What is being added. The strip's rows follow the batch's. */
    const Input *input;
    const Chunk *chunk;
    Strip strip;
    CellSetting setting;
};

void collector_free(Collector *collector)
{
    if (collector)
        arena_free(collector->arena);
}

Collector *collector_new(Reading *reading, unsigned worker, Error *error)
{
    size_t count = reading->receiver->column_count;
    Arena *arena = arena_new(reading->source->task);
    g_autoptr(Collector) collector = ARENA_NEW(arena, Collector, 1);
    *collector = (Collector){.reading = reading,
                             .worker = worker,
                             .arena = arena,
                             .columns = ARENA_NEW(arena, Column, count),
                             .column_count = count,
                             .vectors = ARENA_NEW(arena, Vector, count),
                             .lines = ARENA_ARRAY(arena, int64_t, BATCH_ROWS),
                             .strip.cells = arena_alloc(arena, count * STRIP_ROWS * sizeof(Slice)),
                             .strip.stated = ARENA_NEW(arena, Stated, count),
                             .strip.causes = ARENA_ARRAY(arena, Error, STRIP_ROWS)};
    for (size_t i = 0; i < count; i++) {
        Column *column = &collector->columns[i];
        column->rules = inference_rules(reading->inference, i);
        column->texts = arena_try_alloc(arena, BATCH_ROWS * (sizeof(Slice) + 1), error);
        if (!column->texts)
            return NULL;
        column->nulls = (uint8_t *)(column->texts + BATCH_ROWS);
    }
    return g_steal_pointer(&collector);
}

static void set_null(Column *column, size_t row)
{
    if (!column->has_nulls)
        memset(column->nulls, 0, BATCH_ROWS);
    column->has_nulls = true;
    column->nulls[row] = 1;
}

static bool is_refused(const Strip *strip, size_t row)
{
    return strip->bad_rows >> row & 1;
}

/* Whether a cell that ends its file could be the start of a number or a time. */
static bool may_be_unfinished(const Collector *collector, Slice cell)
{
    Slice record = scan_record(&collector->chunk->scan, 0);
    for (size_t i = 0; i < cell.length; i++) {
        if (!g_ascii_isdigit(cell.data[i]) && !strchr("-+.,:/ T", cell.data[i]))
            return false;
    }
    return cell.data + cell.length == record.data + record.length;
}

static void refuse_cell(Collector *collector, const Column *column, Slice cell, size_t row, Fit fit)
{
    Strip *strip = &collector->strip;
    if (is_refused(strip, row))
        return;
    form_explain(column->rules, &column->form, cell, fit, strip_refuse(strip, row));
    strip->is_cut_short |= collector->is_open_line && fit == FIT_BAD_TYPE && may_be_unfinished(collector, cell);
}

static void doubt_cell(Collector *collector, size_t index, Slice cell, size_t row, Fit fit)
{
    Column *column = &collector->columns[index];
    Error why;
    if (fit <= column->told_doubt)
        return;
    column->told_doubt = fit;
    form_explain(column->rules, &column->form, cell, fit, &why);
    error_place(&why, collector->input->file->name, (uint64_t)collector->strip.lines[row]);
    inference_doubt(collector->reading->inference, index, fit, &why);
}

/* The way of every cell that no quick function takes. */
static Fit convert_cell(Collector *collector, size_t index, size_t row)
{
    Column *column = &collector->columns[index];
    Slice cell = collector->strip.cells[index][row];
    int64_t *value = &column->values[collector->count + row];
    Fit fit = FIT_NULL;
    if (!cell_is_null(cell) && !is_refused(&collector->strip, row)) {
        ColumnForm form = column->form;
        fit = form_fit(column->rules, collector->setting, cell, &form, value);
        if (!form_equal(&form, &column->form))
            fit = inference_fit(collector->reading->inference, index, collector->setting, cell, &column->form, value);
    }
    if (fit == FIT_VALUE || fit == FIT_INSTANT)
        return fit;
    *value = 0;
    set_null(column, collector->count + row);
    if (fit_is_bad(fit) || (fit > FIT_DOUBT_WORD && collector->reading->kind == READING_EVENTS))
        refuse_cell(collector, column, cell, row, fit);
    else if (fit != FIT_NULL)
        doubt_cell(collector, index, cell, row, fit);
    return fit;
}

static size_t convert_quickly(const Collector *collector, const Column *column, const Slice *cells, size_t count,
                              int64_t *values)
{
    const ColumnForm *form = &column->form;
    if (form->type.kind == TYPE_BOOL)
        return quick_bools(cells, count, values);
    if (form->epoch_unit_us)
        return quick_numbers(form, '.', cells, count, values);
    if (type_is_number(form->type))
        return quick_numbers(form,
                             (char)(collector->setting.is_plain && form->decimal_mark == ',' ? 0 : form->decimal_mark),
                             cells, count, values);
    bool is_time = form->type.kind == TYPE_DATE || form->type.kind == TYPE_TIMESTAMP;
    return is_time && !column->rules->time_format.is_unusual ? quick_times(form, cells, count, values) : 0;
}

static uint64_t row_bits(size_t first, size_t count)
{
    return count ? UINT64_MAX >> (64 - count) << first : 0;
}

static void shift_to_utc(const Collector *collector, const Column *column, uint64_t local_rows)
{
    const Zone *zone = column->rules->zone;
    int64_t *values = column->values + collector->count;
    int64_t shifted[STRIP_ROWS];
    if (!zone || !local_rows || column->form.type.kind != TYPE_TIMESTAMP || zone == zone_utc() ||
        inference_is_stale(collector->reading->inference))
        return;
    zone_to_utc(zone, values, collector->strip.count, shifted);
    for (size_t row = 0; row < collector->strip.count; row++)
        values[row] = local_rows >> row & 1 ? shifted[row] : values[row];
}

static void convert_values(Collector *collector, size_t index)
{
    Column *column = &collector->columns[index];
    const Slice *cells = collector->strip.cells[index];
    int64_t *values = column->values + collector->count;
    size_t count = collector->strip.count;
    uint64_t local_rows = 0;
    for (size_t row = 0; row < count; row++) {
        if (cells[row].length) {
            size_t done = convert_quickly(collector, column, cells + row, count - row, values + row);
            local_rows |= column->form.has_instants ? 0 : row_bits(row, done);
            row += done;
        }
        if (row < count && convert_cell(collector, index, row) == FIT_VALUE)
            local_rows |= row_bits(row, 1);
    }
    shift_to_utc(collector, column, local_rows);
}

/* False if they have become cells instead. */
static bool take_stated(Collector *collector, size_t index)
{
    Column *column = &collector->columns[index];
    Strip *strip = &collector->strip;
    Stated stated = strip->stated[index];
    strip->stated[index].values = NULL;
    if (collector->input->source->spec->nulls.count ||
        !stated_copy(&stated, strip->count, &column->form, column->values + collector->count)) {
        stated_spell(collector->chunk->arena, &stated, strip->count, strip->cells[index]);
        return false;
    }
    for (uint64_t rows = stated.null_rows; rows; rows &= rows - 1)
        set_null(column, collector->count + (size_t)__builtin_ctzll(rows));
    shift_to_utc(collector, column, stated.is_instant ? 0 : ~stated.null_rows);
    return true;
}

static bool is_utf8(Slice text)
{
    uint64_t unusual = 0;
    size_t i = 0;
    for (; i + 8 <= text.length; i += 8)
        unusual |= cell_word(text.data + i) | (cell_word(text.data + i) - EACH_BYTE(1));
    if (i < text.length)
        unusual |= (cell_word(text.data + i) | (cell_word(text.data + i) - EACH_BYTE(1)))
                   << (64 - 8 * (text.length - i));
    return !(unusual & EACH_BYTE(0x80)) || g_utf8_validate_len(text.data, text.length, NULL);
}

static void convert_texts(Collector *collector, size_t index)
{
    Column *column = &collector->columns[index];
    const Slice *cells = collector->strip.cells[index];
    size_t count = collector->strip.count;
    memcpy(column->texts + collector->count, cells, count * sizeof *cells);
    for (size_t row = 0; row < count; row++) {
        if (G_UNLIKELY(cell_is_null(cells[row])))
            set_null(column, collector->count + row);
    }
    bool is_ascii = collector->chunk->scan.is_ascii && !collector->input->bindings[index].constant.data;
    for (size_t row = 0; !is_ascii && row < count; row++) {
        if (!is_utf8(cells[row]))
            refuse_cell(collector, column, cells[row], row, FIT_BAD_ENCODING);
    }
}

static void clear_word(Slice *cells, size_t count, const char *word)
{
    Slice text = slice_of(word);
    for (size_t row = 0; row < count; row++) {
        if (slice_equal(cells[row], text))
            cells[row] = CELL_NULL;
    }
}

static void convert_column(Collector *collector, size_t index)
{
    const Input *input = collector->input;
    Names nulls = input->source->spec->nulls;
    Slice *cells = collector->strip.cells[index];
    size_t count = collector->strip.count;
    if (collector->strip.stated[index].values && take_stated(collector, index))
        return;
    for (size_t row = 0; input->bindings[index].constant.data && row < count; row++)
        cells[row] = input->bindings[index].constant;
    if (input->null_word)
        clear_word(cells, count, input->null_word);
    for (size_t i = 0; i < nulls.count; i++)
        clear_word(cells, count, nulls.items[i]);
    if (collector->columns[index].form.type.kind == TYPE_TEXT)
        convert_texts(collector, index);
    else
        convert_values(collector, index);
}

bool reading_reject(Reading *reading, SourceReject reject, Error *error)
{
    if (reading->kind == READING_SAMPLE || inference_is_stale(reading->inference))
        return true;
    g_autofree char *text = g_utf8_make_valid(reject.text.data, (gssize)MIN(reject.text.length, REJECT_TEXT_BYTES));
    g_autofree char *cause = g_utf8_make_valid(reject.cause, -1);
    reject.text = slice_of(text);
    reject.cause = cause;
    pthread_mutex_lock(&reading->reject_mutex);
    bool ok = reading->receiver->reject(reading->receiver->context, &reject, error);
    pthread_mutex_unlock(&reading->reject_mutex);
    return ok;
}

static bool report_bad_row(const Collector *collector, size_t row, Error *error)
{
    const Strip *strip = &collector->strip;
    Reading *reading = collector->reading;
    uint64_t line = (uint64_t)strip->lines[row];
    if (reading->kind != READING_FILES || reading->source->spec->bad_rows == BAD_ROWS_REJECT ||
        (collector->is_open_line && strip->is_cut_short)) {
        const Scan *scan = &collector->chunk->scan;
        Slice text = scan->text ? scan_record(scan, strip->records[row]) : CELL_NULL;
        return reading_reject(
            reading, (SourceReject){collector->part, line, strip->causes[row].message, text, collector->is_open_line},
            error);
    }
    *error = strip->causes[row];
    if (!*error->hint)
        error_hint(error, "fix the row, or set bad_rows = reject");
    return error_place(error, collector->input->file->name, line);
}

static void move_row(Collector *collector, size_t from, size_t to)
{
    collector->lines[to] = collector->lines[from];
    for (size_t i = 0; i < collector->column_count; i++) {
        Column *column = &collector->columns[i];
        if (column->form.type.kind == TYPE_TEXT)
            column->texts[to] = column->texts[from];
        else
            column->values[to] = column->values[from];
        if (column->has_nulls)
            column->nulls[to] = column->nulls[from];
    }
}

static bool drop_bad_rows(Collector *collector, Error *error)
{
    Strip *strip = &collector->strip;
    size_t kept = 0;
    for (size_t row = 0; row < strip->count; row++) {
        if (!is_refused(strip, row))
            move_row(collector, collector->count + row, collector->count + kept++);
        else if (!report_bad_row(collector, row, error))
            return false;
    }
    for (size_t i = 0; i < collector->column_count; i++)
        memset(collector->columns[i].nulls + collector->count + kept, 0, strip->count - kept);
    strip->count = kept;
    return true;
}

static bool add_strip(Collector *collector, Chunk *chunk, size_t most_rows, Error *error)
{
    Strip *strip = &collector->strip;
    strip->count = 0;
    strip->bad_rows = 0;
    strip->is_cut_short = false;
    strip->lines = collector->lines + collector->count;
    collector->input->format->split(collector->input, chunk, strip, most_rows);
    collector->setting.is_unfinished = chunk->is_open_line && strip->is_cut_short;
    for (size_t i = 0; i < collector->column_count; i++)
        convert_column(collector, i);
    if (strip->bad_rows && !drop_bad_rows(collector, error))
        return false;
    collector->count += strip->count;
    return true;
}

/* Batches of even size make better blocks than full ones and a remnant. */
static size_t even_batch_rows(size_t rows)
{
    size_t batches = (rows + BATCH_ROWS - 1) / BATCH_ROWS;
    return batches > 1 ? (rows + batches - 1) / batches : BATCH_ROWS;
}

bool collector_add(Collector *collector, const Input *input, size_t part, Chunk *chunk, Error *error)
{
    collector->input = input;
    collector->chunk = chunk;
    collector->part = part;
    collector->is_open_line = chunk->is_open_line;
    collector->setting = input->setting;
    for (size_t i = 0; i < collector->column_count; i++) {
        collector->columns[i].form = inference_form(collector->reading->inference, i);
        collector->columns[i].told_doubt = FIT_VALUE;
    }
    size_t batch_rows = even_batch_rows(collector->count + chunk->scan.record_count);
    while (chunk->next_record < chunk->scan.record_count) {
        if (collector->count >= batch_rows && !collector_flush(collector, error))
            return false;
        if (!add_strip(collector, chunk, MIN(STRIP_ROWS, batch_rows - collector->count), error))
            return false;
    }
    return true;
}

static void count_digits(const Collector *collector, size_t index)
{
    const Column *column = &collector->columns[index];
    int digits = form_whole_digits(quick_magnitude(column->values, collector->count), column->form.type.scale);
    if (digits > column->form.whole_digits)
        inference_add_digits(collector->reading->inference, index, digits);
}

static bool deliver(Collector *collector, Error *error)
{
    const SourceReceiver *receiver = collector->reading->receiver;
    for (size_t i = 0; i < collector->column_count; i++) {
        const Column *column = &collector->columns[i];
        bool has_nulls = column->has_nulls && memchr(column->nulls, 1, collector->count);
        collector->vectors[i] =
            (Vector){.type = column->form.type, .data = column->values, .nulls = has_nulls ? column->nulls : NULL};
        if (type_is_exact(column->form.type))
            count_digits(collector, i);
    }
    SourceBatch batch = {collector->vectors, collector->count,  collector->lines,
                         collector->part,    collector->worker, collector->is_open_line};
    return receiver->take(receiver->context, &batch, error);
}

bool collector_flush(Collector *collector, Error *error)
{
    const Reading *reading = collector->reading;
    bool is_wanted = collector->count && reading->kind != READING_SAMPLE && !inference_is_stale(reading->inference);
    bool ok = task_check(reading->source->task, error) && (!is_wanted || deliver(collector, error));
    collector->count = 0;
    for (size_t i = 0; i < collector->column_count; i++)
        collector->columns[i].has_nulls = false;
    return ok;
}
