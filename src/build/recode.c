#include "build/recode.h"

#include "build/rewrite.h"

typedef struct {
    const FlatFormat *format;
    Recoding recoding;
    Table **tables;
    size_t table_count;
    StoredColumn *columns;
    /* Results, for each column. */
    Dictionary **dictionaries;
    uint32_t **new_codes;
} Recoder;

static bool mark_used(const Recoder *recoder, size_t column, uint32_t *is_used, Error *error)
{
    int64_t codes[BATCH_ROWS + 64];
    uint8_t nulls[BATCH_ROWS + 64];
    for (size_t i = 0; i < recoder->table_count; i++) {
        const Table *table = recoder->tables[i];
        for (size_t block = 0; block < table_block_count(table); block++) {
            bool has_nulls = false;
            if (!task_check(recoder->format->task, error) ||
                !table_read_codes(table, block, column, codes, nulls, &has_nulls, error))
                return false;
            for (size_t row = 0, count = table_block_rows(table, block); row < count; row++)
                is_used[codes[row]] |= !(has_nulls && nulls[row]);
        }
    }
    return true;
}

/* Copies the used texts in the given order, or that of their codes. Turns each mark into the text's new code. */
static Dictionary *copy_used(const FlatFormat *format, const Dictionary *old, const uint32_t *order, uint32_t *marks,
                             Error *error)
{
    g_autoptr(Dictionary) fresh = dictionary_new(NULL, format->folder, format->task);
    int64_t codes[BATCH_ROWS] = {0}, new_codes[BATCH_ROWS];
    Slice texts[BATCH_ROWS];
    for (size_t next = 0, total = dictionary_count(old); next < total;) {
        size_t count = 0;
        for (; next < total && count < BATCH_ROWS; next++) {
            codes[count] = order ? order[next] : (int64_t)next;
            count += marks[codes[count]];
        }
        if (!task_check(format->task, error) || !dictionary_decode(old, codes, NULL, count, texts, error) ||
            !dictionary_intern(fresh, texts, NULL, count, new_codes, error))
            return NULL;
        for (size_t i = 0; i < count; i++)
            marks[codes[i]] = (uint32_t)new_codes[i];
    }
    return dictionary_save(fresh, error);
}

static bool is_fit(const uint32_t *is_used, const uint32_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_used[i] || (order && order[i] != i))
            return false;
    }
    return true;
}

static bool recode_column(void *context, size_t column, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Recoder *recoder = context;
    const FlatFormat *format = recoder->format;
    if (recoder->columns[column].type.kind != TYPE_TEXT)
        return true;
    g_autoptr(Dictionary) old = dictionary_open(format->folder, recoder->columns[column].dictionary, error);
    if (!old)
        return false;
    size_t count = dictionary_count(old);
    if (!count)
        return true;
    AUTO_MEMORY uint32_t *marks = memory_alloc(task_budget(format->task), count * sizeof *marks, error);
    if (!marks || !mark_used(recoder, column, marks, error))
        return false;
    const uint32_t *order = NULL;
    if (recoder->recoding == RECODE_SORTED) {
        order = dictionary_sorted_codes(old, format->task, error);
        if (!order)
            return false;
    }
    if (is_fit(marks, order, count))
        return true;
    recoder->dictionaries[column] = copy_used(format, old, order, marks, error);
    recoder->new_codes[column] = g_steal_pointer(&marks);
    return recoder->dictionaries[column];
}

/* Where the order is kept, a table whose greatest codes stay keeps them all. */
static bool keeps_codes(const Recoder *recoder, const Table *table)
{
    for (size_t i = 0; i < recoder->format->column_count; i++) {
        Bounds bounds = table_bounds(table, i);
        if (recoder->new_codes[i] && bounds.min <= bounds.max &&
            (recoder->recoding == RECODE_SORTED || recoder->new_codes[i][bounds.max] != bounds.max))
            return false;
    }
    return true;
}

static bool apply_codes(const Recoder *recoder, Arena *arena, FlatState *flats, Error *error)
{
    size_t count = recoder->format->column_count;
    ColumnChange *changes = ARENA_NEW(arena, ColumnChange, count);
    for (size_t i = 0; i < count; i++) {
        changes[i] = (ColumnChange){.from = i, .new_codes = recoder->new_codes[i]};
        if (recoder->dictionaries[i])
            recoder->columns[i].dictionary = texts_copy(arena, dictionary_files(recoder->dictionaries[i]));
    }
    Rewrite rewrite = {*recoder->format, changes, .input_column_count = count};
    for (size_t i = 0; i < recoder->table_count; i++) {
        if (!keeps_codes(recoder, recoder->tables[i]) &&
            !rewrite_flats(&rewrite, arena, &flats[i], 1, &flats[i], error))
            return false;
    }
    return true;
}

bool recode_texts(const FlatFormat *format, Recoding recoding, Arena *arena, StoredColumn *columns, FlatState *flats,
                  size_t flat_count, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(format->task);
    Recoder recoder = {
        .format = format,
        .recoding = recoding,
        .tables = ARENA_NEW(scratch, Table *, flat_count),
        .table_count = flat_count,
        .columns = columns,
        .dictionaries = ARENA_NEW(scratch, Dictionary *, format->column_count),
        .new_codes = ARENA_NEW(scratch, uint32_t *, format->column_count),
    };
    for (size_t i = 0; i < flat_count; i++) {
        recoder.tables[i] = build_open_table(scratch, format->folder, flats[i].files, error);
        if (!recoder.tables[i])
            return false;
    }
    bool is_done = task_parallel(format->task, format->column_count, recode_column, &recoder, error) &&
                   apply_codes(&recoder, arena, flats, error);
    for (size_t i = 0; i < format->column_count; i++) {
        dictionary_unref(recoder.dictionaries[i]);
        memory_free(recoder.new_codes[i]);
    }
    return is_done;
}
