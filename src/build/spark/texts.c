/* One task for each text column merges its dictionaries. Then one for each split rewrites its rows. */
#include "build/rewrite.h"
#include "build/spark/round.h"
#include "build/spark/scans.h"

typedef struct {
    StoredColumn *columns; /* with the dictionaries to add to, or to look up in */
    size_t column_count;
    Scanned *scans;
    size_t scan_count;
} TextOrder;

/* clang-format off */
const RecordType scanned_record = RECORD_TYPE(Scanned,
    RECORD_LIST(Scanned, columns, column_count, column_record),
    RECORD_STRUCT(Scanned, rows, flat_record),
);

static const RecordType order_record = RECORD_TYPE(TextOrder,
    RECORD_LIST(TextOrder, columns, column_count, column_record),
    RECORD_LIST(TextOrder, scans, scan_count, scanned_record),
);
/* clang-format on */

/* The column that has `index` text columns before it, or the count of all. */
static size_t text_column(const TextOrder *order, size_t index)
{
    size_t column = 0;
    while (column < order->column_count && (order->columns[column].type.kind != TYPE_TEXT || index-- > 0))
        column++;
    return column;
}

bool texts_match(Task *task, const Dictionary *own, size_t first_code, Dictionary *shared, uint32_t *new_codes,
                 Error *error)
{
    int64_t codes[BATCH_ROWS];
    Slice texts[BATCH_ROWS];
    for (size_t first = first_code, total = dictionary_count(own); first < total; first += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, total - first);
        for (size_t i = 0; i < count; i++)
            codes[i] = (int64_t)(first + i);
        if (!task_check(task, error) || !dictionary_decode(own, codes, NULL, count, texts, error) ||
            !(new_codes ? dictionary_find(shared, texts, count, codes, error)
                        : dictionary_intern(shared, texts, NULL, count, codes, error)))
            return false;
        for (size_t i = 0; new_codes && i < count; i++)
            new_codes[first + i] = (uint32_t)codes[i];
    }
    return true;
}

static bool merge(const Build *build, void *given, size_t index, void *result, Error *error)
{
    const TextOrder *order = given;
    size_t column = text_column(order, index);
    Dictionary *base = build_open_dictionary(build->arena, build->folder, order->columns[column].dictionary, error);
    if (!base)
        return false;
    g_autoptr(Dictionary) shared = dictionary_new(base, build->folder, build->task);
    for (const Scanned *scan = order->scans; scan < order->scans + order->scan_count; scan++) {
        g_autoptr(Dictionary) own = dictionary_open(build->folder, scan->columns[column].dictionary, error);
        if (!own || !texts_match(build->task, own, 0, shared, NULL, error))
            return false;
    }
    g_autoptr(Dictionary) saved = dictionary_save(shared, error);
    if (saved)
        ((StoredColumn *)result)->dictionary = texts_copy(build->arena, dictionary_files(saved));
    return saved;
}

const SparkStep spark_merge_step = {"dictionary", &order_record, &column_record, .run = merge};

/* Leaves `change` alone if every text has its code already. */
static bool find_codes(const Build *build, const StoredColumn *from, const StoredColumn *to, ColumnChange *change,
                       Error *error)
{
    g_autoptr(Dictionary) own = dictionary_open(build->folder, from->dictionary, error);
    g_autoptr(Dictionary) shared = own ? dictionary_open(build->folder, to->dictionary, error) : NULL;
    uint32_t *codes = shared ? arena_try_alloc(build->arena, dictionary_count(own) * sizeof *codes, error) : NULL;
    if (!codes || !texts_match(build->task, own, 0, shared, codes, error))
        return false;
    for (size_t i = 0, count = dictionary_count(own); i < count && !change->new_codes; i++)
        change->new_codes = codes[i] == i ? NULL : codes;
    return true;
}

static bool recode(const Build *build, void *given, size_t index, void *result, Error *error)
{
    const TextOrder *order = given;
    const Scanned *scan = &order->scans[index];
    ColumnChange *changes = ARENA_NEW(build->arena, ColumnChange, order->column_count);
    bool is_needed = false;
    for (size_t i = 0; i < order->column_count; i++) {
        changes[i].from = i;
        if (order->columns[i].type.kind == TYPE_TEXT &&
            !find_codes(build, &scan->columns[i], &order->columns[i], &changes[i], error))
            return false;
        is_needed |= changes[i].new_codes != NULL;
    }
    *(FlatState *)result = scan->rows;
    Rewrite rewrite = {flat_format(build, order->columns, order->column_count), changes,
                       .input_column_count = order->column_count};
    return !is_needed || !scan->rows.row_count || rewrite_flats(&rewrite, build->arena, &scan->rows, 1, result, error);
}

const SparkStep spark_recode_step = {"recode", &order_record, &flat_record, .run = recode};

bool scans_unite_texts(const Load *load, Arena *arena, StoredColumn *columns, Scanned *scans, size_t scan_count,
                       Error *error)
{
    TextOrder order = {columns, load->columns->count, scans, scan_count};
    size_t text_count = 0;
    for (size_t i = 0; i < order.column_count; i++) {
        columns[i].dictionary = load_kept_dictionary(load, i);
        text_count += columns[i].type.kind == TYPE_TEXT;
    }
    if (!text_count)
        return true;
    void **results = ARENA_NEW(arena, void *, MAX(text_count, scan_count));
    if (!spark_round(load->spark, &spark_merge_step, &order, text_count, arena, results, error))
        return false;
    for (size_t i = 0; i < text_count; i++)
        columns[text_column(&order, i)].dictionary = texts_copy(load->arena, ((StoredColumn *)results[i])->dictionary);
    if (!spark_round(load->spark, &spark_recode_step, &order, scan_count, arena, results, error))
        return false;
    for (size_t i = 0; i < scan_count; i++)
        scans[i].rows = *(FlatState *)results[i];
    return true;
}
