/* A spreadsheet's last row of totals, which would count everything twice. Its label and its gaps may give it away;
 * otherwise, since "Total" can be a category too, the file is read again to see whether it adds up. */
#include "base/number.h"
#include "source/csv.h"

#include <math.h>

enum {
    NOTES_MAX = 8,           /* rows of one cell or none, below the totals */
    UNLABELLED_ROWS_MIN = 8, /* fewer could add up by chance */
};
/* A spreadsheet adds values up before it rounds them. */
static const double ROUNDING_SHARE = 1e-4;

static const char *const labels[] = {"total", "totals", "total:", "grand total", "sum", "summe", "gesamt", NULL};
static const char *const label_words[] = {"total", "totals", "totale",      "totaal", "sum",   "summe", "summa", "suma",
                                          "somme", "gesamt", "gesamtsumme", "razem",  "итого", "合计",  "合計",  NULL};

/* What a record's cells look like. */
typedef struct {
    size_t filled_count, number_count;
    bool starts_blank, starts_with_label, mentions_total;
} Look;

static Slice text_at(const Chunk *chunk, size_t record, size_t field)
{
    Slice cell = csv_cell(&chunk->scan, record, field);
    return cell.data ? cell_trim(csv_unquote(chunk->arena, cell)) : slice_of("");
}

static bool is_number(Slice text)
{
    SpelledNumber number;
    return text.length && spelling_read_number(text, 0, &number);
}

static bool mentions_total(Slice text)
{
    g_autofree char *valid = g_utf8_make_valid(text.data, (gssize)text.length), *folded = g_utf8_casefold(valid, -1);
    g_auto(GStrv) words = g_strsplit_set(folded, " :()", -1);
    for (char **word = words; *word; word++) {
        if (g_strv_contains(label_words, *word))
            return true;
    }
    return false;
}

static Look look_at(const Input *input, const Chunk *chunk, size_t record)
{
    Slice first = text_at(chunk, record, 0);
    Look look = {.starts_blank = !first.length, .starts_with_label = cell_is_any_word(first, labels)};
    for (size_t field = 0; field < input->name_count; field++) {
        Slice text = text_at(chunk, record, field);
        look.mentions_total |= look.filled_count == 0 && text.length && mentions_total(text);
        look.filled_count += text.length > 0;
        look.number_count += is_number(text);
    }
    return look;
}

static bool has_only_notes_below(const Input *input, const Chunk *chunk, size_t record)
{
    for (size_t below = record + 1; below < chunk->scan.record_count; below++) {
        Look look = look_at(input, chunk, below);
        if (look.filled_count > 1 || look.number_count > 0)
            return false;
    }
    return true;
}

static bool has_label_above(const Chunk *chunk, size_t record)
{
    for (size_t above = 0; above < record; above++) {
        if (cell_is_any_word(text_at(chunk, above, 0), labels))
            return true;
    }
    return false;
}

typedef struct {
    size_t column_count;
    int64_t line;
    uint64_t rows_above;
    double *sums, *totals; /* for each column: above that line, and in it */
} Addition;

static bool add_batch(void *context, const SourceBatch *batch, Error *error G_GNUC_UNUSED)
{
    Addition *addition = context;
    for (size_t row = 0; row < batch->count && batch->lines[row] <= addition->line; row++) {
        bool is_above = batch->lines[row] < addition->line;
        addition->rows_above += is_above;
        for (size_t i = 0; i < addition->column_count; i++) {
            const Vector *values = &batch->columns[i];
            if (!vector_is_null(values, row))
                (is_above ? addition->sums : addition->totals)[i] +=
                    values->type.kind == TYPE_FLOAT ? values->reals[row]
                                                    : decimal_to_float(values->integers[row], values->type.scale);
        }
    }
    return true;
}

static bool skip_reject(void *context G_GNUC_UNUSED, const SourceReject *reject G_GNUC_UNUSED,
                        Error *error G_GNUC_UNUSED)
{
    return true;
}

static bool add_up(const Input *input, Arena *arena, SourceColumn *columns, Addition *addition)
{
    SourceSpec spec = *input->source->spec;
    spec.bad_rows = BAD_ROWS_REJECT;
    Source source = {&spec, input->source->folder, input->source->roots, .task = input->source->task,
                     .keeps_totals = true};
    SourceReceiver receiver = {columns, addition->column_count, add_batch, skip_reject, addition, .in_order = true};
    Error ignored;
    SourceOutcome outcome = SOURCE_AGAIN;
    while (outcome == SOURCE_AGAIN) {
        addition->rows_above = 0;
        addition->sums = ARENA_NEW(arena, double, addition->column_count);
        addition->totals = ARENA_NEW(arena, double, addition->column_count);
        outcome = source_read(&source, &(SourcePart){.file = input->file}, 1, &receiver, &ignored);
    }
    return outcome == SOURCE_DONE;
}

/* With a label, one column's sum is proof enough, as others may hold averages. Without, each must be exact. */
static bool adds_up(const Input *input, const Chunk *chunk, size_t record, int64_t line, bool has_label)
{
    SourceColumn *columns = ARENA_NEW(chunk->arena, SourceColumn, input->name_count);
    Addition addition = {.line = line};
    for (size_t field = 0; field < input->name_count; field++) {
        if (is_number(text_at(chunk, record, field)))
            columns[addition.column_count++] = (SourceColumn){input->names[field], .demand = DEMAND_NUMBER};
    }
    if (!add_up(input, chunk->arena, columns, &addition))
        return false;
    size_t sum_count = 0;
    for (size_t i = 0; i < addition.column_count; i++) {
        double gap = fabs(addition.sums[i] - addition.totals[i]);
        sum_count += gap < fabs(addition.totals[i]) * (has_label ? ROUNDING_SHARE : 1e-12);
    }
    return has_label ? sum_count > 0 : sum_count == addition.column_count && addition.rows_above >= UNLABELLED_ROWS_MIN;
}

static bool holds_totals(const Input *input, const Chunk *chunk, size_t record, int64_t line)
{
    Look look = look_at(input, chunk, record);
    bool is_bare = look.starts_blank && look.number_count == look.filled_count;
    if (!(look.mentions_total || is_bare) || !has_only_notes_below(input, chunk, record))
        return false;
    bool has_gaps = look.filled_count < input->name_count || input->starts_with_number;
    if (look.starts_with_label && look.filled_count > 1 && has_gaps && !has_label_above(chunk, record))
        return true;
    return look.number_count > 0 && adds_up(input, chunk, record, line, look.mentions_total);
}

void csv_refuse_totals(const Input *input, const Chunk *chunk, Strip *strip)
{
    for (size_t row = 0; row < strip->count && !input->source->keeps_totals; row++) {
        size_t record = strip->records[row];
        if (record + NOTES_MAX + 1 < chunk->scan.record_count || !holds_totals(input, chunk, record, strip->lines[row]))
            continue;
        Error *cause = strip_refuse(strip, row);
        error_set(cause, ERROR_INVALID, "the last row holds totals, not data");
        error_hint(cause, "remove it, or set bad_rows = reject to leave it out");
    }
}
