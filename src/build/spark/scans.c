/* One task for each split reads it into tables of its own, with dictionaries of its own.
 *
 * All start from the same forms, and their rows count only if none had to change one. Otherwise each column takes the
 * form that the first split to change it left, as one reader going through the files would, and all scan again. */
#include "build/spark/scans.h"

#include "build/flat.h"
#include "build/spark/round.h"
#include "build/spark/spark.h"

typedef struct {
    SourceColumn column;
    bool has_zone; /* that of the definition */
} SentColumn;

typedef struct {
    SentColumn *columns;
    size_t column_count;
    Split *splits;
    size_t split_count;
} ScanOrder;

typedef struct {
    SentColumn *columns; /* as the rows left them */
    size_t column_count;
    bool is_done; /* or else there is nothing more */
    Split split;
    Scanned scanned;
    FlatState rejects;
} ScanResult;

/* clang-format off */
static const RecordType sent_record = RECORD_TYPE(SentColumn,
    RECORD_TEXT(SentColumn, column.name),
    RECORD_NUMBER(SentColumn, column.form.type.kind),
    RECORD_NUMBER(SentColumn, column.form.type.scale),
    RECORD_NUMBER(SentColumn, column.form.epoch_unit_us),
    RECORD_NUMBER(SentColumn, column.form.has_instants),
    RECORD_NUMBER(SentColumn, column.form.has_local_times),
    RECORD_NUMBER(SentColumn, column.form.decimal_mark),
    RECORD_NUMBER(SentColumn, column.form.date_order),
    RECORD_NUMBER(SentColumn, column.form.currency),
    RECORD_NUMBER(SentColumn, column.form.whole_digits),
    RECORD_NUMBER(SentColumn, column.origin),
    RECORD_NUMBER(SentColumn, column.demand),
    RECORD_NUMBER(SentColumn, column.is_spare),
    RECORD_NUMBER(SentColumn, has_zone),
);

static const RecordType order_record = RECORD_TYPE(ScanOrder,
    RECORD_LIST(ScanOrder, columns, column_count, sent_record),
    RECORD_LIST(ScanOrder, splits, split_count, split_record),
);

static const RecordType result_record = RECORD_TYPE(ScanResult,
    RECORD_LIST(ScanResult, columns, column_count, sent_record),
    RECORD_NUMBER(ScanResult, is_done),
    RECORD_STRUCT(ScanResult, split, split_record),
    RECORD_STRUCT(ScanResult, scanned, scanned_record),
    RECORD_STRUCT(ScanResult, rejects, flat_record),
);
/* clang-format on */

static SentColumn *send_columns(Arena *arena, const Columns *columns)
{
    SentColumn *sent = ARENA_NEW(arena, SentColumn, columns->count);
    for (size_t i = 0; i < columns->count; i++)
        sent[i] = (SentColumn){columns->items[i], columns->items[i].zone != NULL};
    return sent;
}

static Columns receive_columns(const Build *build, const ScanOrder *order)
{
    Columns columns = columns_new(build->arena, order->column_count);
    for (const SentColumn *sent = order->columns; sent < order->columns + order->column_count; sent++) {
        columns.items[columns.count] = sent->column;
        columns.items[columns.count++].zone = sent->has_zone ? build->definition->zone : NULL;
    }
    return columns;
}

static bool scan(const Build *build, void *given, size_t index, void *result, Error *error)
{
    const ScanOrder *order = given;
    Split split = order->splits[index];
    Source source = build_source(build, &build->definition->source);
    source.is_split = true;
    Columns columns = receive_columns(build, order);
    SourcePart *parts = ARENA_NEW(build->arena, SourcePart, split.stretch_count);
    uint32_t *sources = ARENA_NEW(build->arena, uint32_t, split.stretch_count);
    for (size_t i = 0; i < split.stretch_count; i++) {
        parts[i] = stretch_part(&split.stretches[i]);
        sources[i] = split.stretches[i].source;
    }
    Load load = {build,
                 build->arena,
                 &source,
                 &columns,
                 .parts = parts,
                 .part_sources = sources,
                 .part_count = split.stretch_count};
    Loaded loaded = {0};
    SourceOutcome outcome = load_attempt(&load, &loaded, error);
    for (size_t i = 0; i < split.stretch_count; i++)
        split.stretches[i].part = parts[i];
    *(ScanResult *)result = (ScanResult){send_columns(build->arena, &columns),
                                         columns.count,
                                         outcome == SOURCE_DONE,
                                         split,
                                         {loaded.columns, loaded.column_count, loaded.rows},
                                         loaded.rejects};
    return outcome != SOURCE_FAILED;
}

const SparkStep spark_scan_step = {"scan", &order_record, &result_record, scan, .shows_progress = true};

/* Returns whether the column has changed in a way that other splits must know of. */
static bool learn_form(SourceColumn *column, size_t index, void *const *results, size_t count)
{
    for (size_t i = 0; i < count && results[i]; i++) {
        SourceColumn found = ((const ScanResult *)results[i])->columns[index].column;
        if (type_equal(found.form.type, column->form.type))
            found.form.whole_digits = column->form.whole_digits =
                MAX(found.form.whole_digits, column->form.whole_digits);
        column->origin = found.origin;
        if (!column_form_equal(&found.form, &column->form)) {
            column->form = found.form;
            return true;
        }
    }
    return false;
}

/* Sets `*has_doubts` if a split has cells that only the whole source can make sense of. */
static SourceOutcome scan_all(const Load *load, Arena *arena, ScanOrder *order, void **results, bool *has_doubts,
                              Error *error)
{
    const Columns *columns = load->columns;
    order->columns = send_columns(arena, columns);
    bool is_scanned = spark_round(load->spark, &spark_scan_step, order, order->split_count, arena, results, error);
    bool has_changed = false;
    for (size_t i = 0; i < columns->count; i++)
        has_changed |= learn_form(&columns->items[i], i, results, order->split_count);
    if (has_changed || !is_scanned)
        return has_changed ? SOURCE_AGAIN : SOURCE_FAILED;
    for (size_t i = 0; i < order->split_count; i++)
        *has_doubts |= !((const ScanResult *)results[i])->is_done;
    if (*has_doubts)
        return SOURCE_DONE;
    /* With no parts, it settles just what the splits left open. */
    SourceReceiver receiver = {columns->items, .column_count = columns->count};
    return source_read(load->source, NULL, 0, &receiver, error);
}

static bool gather(const Load *load, Arena *arena, void *const *results, size_t count, Loaded *loaded, Error *error)
{
    Split *splits = ARENA_ARRAY(arena, Split, count);
    Scanned *scans = ARENA_ARRAY(arena, Scanned, count);
    FlatState *rows = ARENA_ARRAY(arena, FlatState, count), *rejects = ARENA_ARRAY(arena, FlatState, count);
    for (size_t i = 0; i < count; i++) {
        const ScanResult *result = results[i];
        splits[i] = result->split;
        scans[i] = result->scanned;
        rejects[i] = result->rejects;
    }
    *loaded = (Loaded){columns_record(load->arena, load->columns), .column_count = load->columns->count};
    if (!splits_record(load, splits, count, error) ||
        !scans_unite_texts(load, arena, loaded->columns, scans, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        rows[i] = scans[i].rows;
    FlatFormat format = flat_format(load->build, loaded->columns, loaded->column_count);
    FlatFormat reject_format = flat_format(load->build, NULL, 0);
    return flats_concatenate(&format, 0, load->arena, rows, count, &loaded->rows, error) &&
           flats_concatenate(&reject_format, BLOBS_OF_REJECTS, load->arena, rejects, count, &loaded->rejects, error);
}

static bool stay_local(const Load *load, const char *reason)
{
    build_log(load->build, "spark: the sources are read on this machine, since %s", reason);
    return true;
}

bool spark_load(const Load *load, Loaded *loaded, bool *is_loaded, Error *error)
{
    if (!load->part_count)
        return true;
    if (load->source->spec->postgres)
        return stay_local(load, "a database query cannot be split or repeated");
    if (load->feed)
        return stay_local(load, "streamed rows have to be read again with them");
    g_autoptr(Arena) arena = arena_new(load->build->task);
    ScanOrder order = {.column_count = load->columns->count};
    if (!splits_plan(load, arena, &order.splits, &order.split_count, error))
        return false;
    void **results = ARENA_NEW(arena, void *, order.split_count);
    bool has_doubts = false;
    SourceOutcome outcome;
    while ((outcome = scan_all(load, arena, &order, results, &has_doubts, error)) == SOURCE_AGAIN)
        build_log(load->build, "spark: reading again, since some rows changed how a column is read");
    if (has_doubts)
        return stay_local(load, "some cells are ambiguous; declare their types and formats in cube.ini");
    *is_loaded = true;
    return outcome == SOURCE_DONE && gather(load, arena, results, order.split_count, loaded, error);
}
