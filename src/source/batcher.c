#include "source/batcher.h"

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

struct Batcher {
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

void batcher_free(Batcher *batcher)
{
    if (batcher)
        arena_free(batcher->arena);
}

Batcher *batcher_new(Reading *reading, unsigned worker, Error *error)
{
    size_t count = reading->receiver->column_count;
    Arena *arena = arena_new(reading->source->task);
    g_autoptr(Batcher) batcher = ARENA_NEW(arena, Batcher, 1);
    *batcher = (Batcher){.reading = reading,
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
        Column *column = &batcher->columns[i];
        column->rules = inference_rules(reading->inference, i);
        column->texts = arena_try_alloc(arena, BATCH_ROWS * (sizeof(Slice) + 1), error);
        if (!column->texts)
            return NULL;
        column->nulls = (uint8_t *)(column->texts + BATCH_ROWS);
    }
    return g_steal_pointer(&batcher);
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

static bool ends_open_line(const Batcher *batcher, Slice cell)
{
    Slice record = batcher->is_open_line ? scan_record(&batcher->chunk->scan, 0) : (Slice){"", 0};
    return batcher->is_open_line && cell.data + cell.length == record.data + record.length;
}

/* Whether a cell could be the start of one of the column's values. */
static bool may_be_unfinished(const Column *column, Slice cell)
{
    if (column->form.type.kind == TYPE_BOOL)
        return g_ascii_strncasecmp(cell.data, "true", cell.length) == 0 ||
               g_ascii_strncasecmp(cell.data, "false", cell.length) == 0;
    bool is_time = column->form.type.kind == TYPE_DATE || column->form.type.kind == TYPE_TIMESTAMP, has_digit = false;
    bool has_other = false;
    for (size_t i = 0; i < cell.length; i++) {
        has_digit |= g_ascii_isdigit(cell.data[i]);
        has_other |= !g_ascii_isdigit(cell.data[i]) && !strchr("-+.,:/ TeE$(", cell.data[i]);
    }
    return !has_other || (is_time && has_digit);
}

static void refuse_cell(Batcher *batcher, const Column *column, Slice cell, size_t row, Fit fit)
{
    Strip *strip = &batcher->strip;
    if (is_refused(strip, row))
        return;
    form_explain(column->rules, &column->form, cell, fit, strip_refuse(strip, row));
    bool may_mend = fit == FIT_BAD_TYPE || fit == FIT_BAD_MARK || fit == FIT_BAD_ZONE;
    strip->is_cut_short |= may_mend && ends_open_line(batcher, cell) && may_be_unfinished(column, cell);
}

static void doubt_cell(Batcher *batcher, size_t index, Slice cell, size_t row, Fit fit)
{
    Column *column = &batcher->columns[index];
    Error why;
    if (fit <= column->told_doubt)
        return;
    column->told_doubt = fit;
    form_explain(column->rules, &column->form, cell, fit, &why);
    error_place(&why, batcher->input->file->name, (uint64_t)batcher->strip.lines[row]);
    inference_doubt(batcher->reading->inference, index, fit, &why);
}

/* The way of every cell that no quick function takes. */
static Fit convert_cell(Batcher *batcher, size_t index, size_t row)
{
    Column *column = &batcher->columns[index];
    Slice cell = batcher->strip.cells[index][row];
    int64_t *value = &column->values[batcher->count + row];
    Fit fit = FIT_NULL;
    if (!cell_is_null(cell) && !is_refused(&batcher->strip, row)) {
        ColumnForm form = column->form;
        CellSetting setting = batcher->setting;
        setting.may_grow = ends_open_line(batcher, cell);
        fit = form_fit(column->rules, setting, cell, &form, value);
        if (!column_form_equal(&form, &column->form))
            fit = inference_fit(batcher->reading->inference, index, setting, cell, &column->form, value);
    }
    if (fit == FIT_VALUE || fit == FIT_INSTANT)
        return fit;
    *value = 0;
    set_null(column, batcher->count + row);
    if (fit_is_bad(fit) || (fit > FIT_DOUBT_WORD && batcher->reading->kind == READING_EVENTS))
        refuse_cell(batcher, column, cell, row, fit);
    else if (fit != FIT_NULL)
        doubt_cell(batcher, index, cell, row, fit);
    return fit;
}

static size_t convert_quickly(const Batcher *batcher, const Column *column, const Slice *cells, size_t count,
                              int64_t *values)
{
    const ColumnForm *form = &column->form;
    if (form->type.kind == TYPE_BOOL)
        return quick_bools(cells, count, values);
    if (form->epoch_unit_us)
        return quick_numbers(form, '.', cells, count, values);
    if (type_is_number(form->type))
        return quick_numbers(form,
                             (char)(batcher->setting.is_plain && form->decimal_mark == ',' ? 0 : form->decimal_mark),
                             cells, count, values);
    bool is_time = form->type.kind == TYPE_DATE || form->type.kind == TYPE_TIMESTAMP;
    return is_time && !column->rules->time_format.is_unusual ? quick_times(form, cells, count, values) : 0;
}

static uint64_t row_bits(size_t first, size_t count)
{
    return count ? UINT64_MAX >> (64 - count) << first : 0;
}

static void shift_to_utc(const Batcher *batcher, const Column *column, uint64_t local_rows)
{
    const Zone *zone = column->rules->zone;
    int64_t *values = column->values + batcher->count;
    int64_t shifted[STRIP_ROWS];
    if (!zone || !local_rows || column->form.type.kind != TYPE_TIMESTAMP || zone == zone_utc() ||
        inference_is_stale(batcher->reading->inference))
        return;
    zone_to_utc(zone, values, batcher->strip.count, shifted);
    for (size_t row = 0; row < batcher->strip.count; row++)
        values[row] = local_rows >> row & 1 ? shifted[row] : values[row];
}

static void convert_values(Batcher *batcher, size_t index)
{
    Column *column = &batcher->columns[index];
    const Slice *cells = batcher->strip.cells[index];
    int64_t *values = column->values + batcher->count;
    size_t count = batcher->strip.count;
    uint64_t local_rows = 0;
    for (size_t row = 0; row < count; row++) {
        if (cells[row].length) {
            size_t done = convert_quickly(batcher, column, cells + row, count - row, values + row);
            local_rows |= column->form.has_instants ? 0 : row_bits(row, done);
            row += done;
        }
        if (row < count && convert_cell(batcher, index, row) == FIT_VALUE)
            local_rows |= row_bits(row, 1);
    }
    shift_to_utc(batcher, column, local_rows);
}

/* False if they have become cells instead. */
static bool take_stated(Batcher *batcher, size_t index)
{
    Column *column = &batcher->columns[index];
    Strip *strip = &batcher->strip;
    Stated stated = strip->stated[index];
    strip->stated[index].values = NULL;
    if (batcher->input->source->spec->nulls.count ||
        !stated_copy(&stated, strip->count, &column->form, column->values + batcher->count)) {
        stated_spell(batcher->chunk->arena, &stated, strip->count, strip->cells[index]);
        return false;
    }
    for (uint64_t rows = stated.null_rows; rows; rows &= rows - 1)
        set_null(column, batcher->count + (size_t)__builtin_ctzll(rows));
    shift_to_utc(batcher, column, stated.is_instant ? 0 : ~stated.null_rows);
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

static void convert_texts(Batcher *batcher, size_t index)
{
    Column *column = &batcher->columns[index];
    const Slice *cells = batcher->strip.cells[index];
    size_t count = batcher->strip.count;
    memcpy(column->texts + batcher->count, cells, count * sizeof *cells);
    for (size_t row = 0; row < count; row++) {
        if (G_UNLIKELY(cell_is_null(cells[row])))
            set_null(column, batcher->count + row);
    }
    bool is_ascii = batcher->chunk->scan.is_ascii && !batcher->input->bindings[index].constant.data;
    for (size_t row = 0; !is_ascii && row < count; row++) {
        if (!is_utf8(cells[row]))
            refuse_cell(batcher, column, cells[row], row, FIT_BAD_ENCODING);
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

static void convert_column(Batcher *batcher, size_t index)
{
    const Input *input = batcher->input;
    Names nulls = input->source->spec->nulls;
    Slice *cells = batcher->strip.cells[index];
    size_t count = batcher->strip.count;
    if (batcher->strip.stated[index].values && take_stated(batcher, index))
        return;
    for (size_t row = 0; input->bindings[index].constant.data && row < count; row++)
        cells[row] = input->bindings[index].constant;
    if (input->null_word)
        clear_word(cells, count, input->null_word);
    for (size_t i = 0; i < nulls.count; i++)
        clear_word(cells, count, nulls.items[i]);
    if (batcher->columns[index].form.type.kind == TYPE_TEXT)
        convert_texts(batcher, index);
    else
        convert_values(batcher, index);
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

static bool report_bad_row(const Batcher *batcher, size_t row, Error *error)
{
    const Strip *strip = &batcher->strip;
    Reading *reading = batcher->reading;
    uint64_t line = (uint64_t)strip->lines[row];
    if (reading->kind != READING_FILES || reading->source->spec->bad_rows == BAD_ROWS_REJECT ||
        (batcher->is_open_line && strip->is_cut_short)) {
        const Scan *scan = &batcher->chunk->scan;
        Slice text = scan->text ? scan_record(scan, strip->records[row]) : CELL_NULL;
        return reading_reject(
            reading, (SourceReject){batcher->part, line, strip->causes[row].message, text, batcher->is_open_line},
            error);
    }
    *error = strip->causes[row];
    if (!*error->hint)
        error_hint(error, "fix the row, or set bad_rows = reject");
    return error_place(error, batcher->input->file->name, line);
}

static void move_row(Batcher *batcher, size_t from, size_t to)
{
    batcher->lines[to] = batcher->lines[from];
    for (size_t i = 0; i < batcher->column_count; i++) {
        Column *column = &batcher->columns[i];
        if (column->form.type.kind == TYPE_TEXT)
            column->texts[to] = column->texts[from];
        else
            column->values[to] = column->values[from];
        if (column->has_nulls)
            column->nulls[to] = column->nulls[from];
    }
}

static bool drop_bad_rows(Batcher *batcher, Error *error)
{
    Strip *strip = &batcher->strip;
    size_t kept = 0;
    for (size_t row = 0; row < strip->count; row++) {
        if (!is_refused(strip, row))
            move_row(batcher, batcher->count + row, batcher->count + kept++);
        else if (!report_bad_row(batcher, row, error))
            return false;
    }
    for (size_t i = 0; i < batcher->column_count; i++)
        memset(batcher->columns[i].nulls + batcher->count + kept, 0, strip->count - kept);
    strip->count = kept;
    return true;
}

static bool add_strip(Batcher *batcher, Chunk *chunk, size_t most_rows, Error *error)
{
    Strip *strip = &batcher->strip;
    strip->count = 0;
    strip->bad_rows = 0;
    strip->is_cut_short = false;
    strip->lines = batcher->lines + batcher->count;
    batcher->input->format->split(batcher->input, chunk, strip, most_rows);
    batcher->setting.is_unfinished = chunk->is_open_line && strip->is_cut_short;
    for (size_t i = 0; i < batcher->column_count; i++)
        convert_column(batcher, i);
    if (strip->bad_rows && !drop_bad_rows(batcher, error))
        return false;
    batcher->count += strip->count;
    return true;
}

/* Batches of even size make better blocks than full ones and a remnant. */
static size_t even_batch_rows(size_t rows)
{
    size_t batches = (rows + BATCH_ROWS - 1) / BATCH_ROWS;
    return batches > 1 ? (rows + batches - 1) / batches : BATCH_ROWS;
}

bool batcher_add(Batcher *batcher, const Input *input, size_t part, Chunk *chunk, Error *error)
{
    batcher->input = input;
    batcher->chunk = chunk;
    batcher->part = part;
    batcher->is_open_line = chunk->is_open_line;
    batcher->setting = input->setting;
    for (size_t i = 0; i < batcher->column_count; i++) {
        batcher->columns[i].form = inference_form(batcher->reading->inference, i);
        batcher->columns[i].told_doubt = FIT_VALUE;
    }
    size_t batch_rows = even_batch_rows(batcher->count + chunk->scan.record_count);
    while (chunk->next_record < chunk->scan.record_count) {
        if (batcher->count >= batch_rows && !batcher_flush(batcher, error))
            return false;
        if (!add_strip(batcher, chunk, MIN(STRIP_ROWS, batch_rows - batcher->count), error))
            return false;
    }
    return true;
}

static void count_digits(const Batcher *batcher, size_t index)
{
    const Column *column = &batcher->columns[index];
    int digits = form_whole_digits(integers_magnitude(column->values, batcher->count), column->form.type.scale);
    if (digits > column->form.whole_digits)
        inference_add_digits(batcher->reading->inference, index, digits);
}

static bool deliver(Batcher *batcher, Error *error)
{
    const SourceReceiver *receiver = batcher->reading->receiver;
    for (size_t i = 0; i < batcher->column_count; i++) {
        const Column *column = &batcher->columns[i];
        bool has_nulls = column->has_nulls && memchr(column->nulls, 1, batcher->count);
        batcher->vectors[i] =
            (Vector){.type = column->form.type, .data = column->values, .nulls = has_nulls ? column->nulls : NULL};
        if (type_is_exact(column->form.type))
            count_digits(batcher, i);
    }
    SourceBatch batch = {batcher->vectors, batcher->count,  batcher->lines,
                         batcher->part,    batcher->worker, batcher->is_open_line};
    return receiver->take(receiver->context, &batch, error);
}

bool batcher_flush(Batcher *batcher, Error *error)
{
    const Reading *reading = batcher->reading;
    bool is_wanted = batcher->count && reading->kind != READING_SAMPLE && !inference_is_stale(reading->inference);
    bool ok = task_check(reading->source->task, error) && (!is_wanted || deliver(batcher, error));
    batcher->count = 0;
    for (size_t i = 0; i < batcher->column_count; i++)
        batcher->columns[i].has_nulls = false;
    return ok;
}
