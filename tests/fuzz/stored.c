/* Stored bytes that pass their checksums but were not written by us. */
#include "targets.h"

#include "aggregate/measure.h"
#include "store/table_layout.h"

typedef struct {
    int64_t codes[BATCH_ROWS + PIECE_SLACK];
    uint32_t digits[BATCH_ROWS + PIECE_SLACK];
    uint8_t nulls[BATCH_ROWS + PIECE_SLACK];
    Slice blobs[BATCH_ROWS];
} Outputs;

/* The start of an input; the piece's bytes follow. */
typedef struct {
    uint16_t rows, plain_bytes;
    uint8_t encoding, width, codec, has_nulls, stride, min;
} Claims;

static Table *forge_table(const Bench *bench, Folder *folder, Claims claims, Slice bytes)
{
    Error error;
    struct {
        int64_t min, max;
        Piece piece;
        uint8_t has_nulls;
    } index = {claims.min,
               INT32_MAX,
               {0,
                checksum_of(bytes.data, bytes.length),
                {claims.stride},
                (uint32_t)bytes.length,
                claims.codec ? claims.plain_bytes : (uint32_t)bytes.length,
                0,
                claims.encoding,
                claims.width,
                claims.codec,
                claims.has_nulls},
               0};
    struct {
        ColumnSummary column;
        uint16_t rows;
    } summary = {{0, INT32_MAX, 1, 1, bytes.length, checksum_of(&index, COLUMN_INDEX_BLOCK_BYTES)}, claims.rows};
    DataFacts facts = {
        .table = {bytes.length + COLUMN_INDEX_BLOCK_BYTES, checksum_of(&summary, sizeof(ColumnSummary) + 2), 1, 1}};
    g_autoptr(DataWriter) writer = datawriter_new(folder, DATA_TABLE, true, task_budget(bench->task), &error);
    DataFile *file = writer && datawriter_append(writer, bytes.data, bytes.length, &error) &&
                             datawriter_append(writer, &index, COLUMN_INDEX_BLOCK_BYTES, &error) &&
                             datawriter_append(writer, &summary, sizeof(ColumnSummary) + 2, &error)
                         ? datawriter_finish(writer, facts, &error)
                         : NULL;
    if (!file)
        g_error("%s", error.message);
    GPtrArray *shards = g_ptr_array_new_with_free_func((GDestroyNotify)datafile_close);
    g_ptr_array_add(shards, file);
    return table_from_shards(folder, shards, &error);
}

static void read_forged(const Bench *bench, Claims claims, Slice bytes, Outputs *out)
{
    g_autoptr(Folder) folder = folder_new(bench->folder, NULL);
    g_autoptr(Table) table = forge_table(bench, folder, claims, bytes);
    Error error;
    bool has_nulls;
    if (!table)
        return;
    Bounds bounds = table_bounds(table, 0);
    table_read_codes(table, 0, 0, out->codes, out->nulls, &has_nulls, &error);
    table_read_digits(table, 0, 0, &bounds, out->digits, &error);
    if (table_read_blobs(table, 0, 0, NULL, claims.rows, bench->arena, out->blobs, &error))
        for (size_t row = 0; row < claims.rows; row++)
            checksum_of(out->blobs[row].data, out->blobs[row].length);
}

/* Each byte stands for a code, or if it is 0 for NULL. */
static void round_trip(const Bench *bench, Claims claims, Slice bytes, Outputs *out)
{
    size_t count = MIN(bytes.length, BATCH_ROWS);
    int64_t *codes = ARENA_ARRAY(bench->arena, int64_t, count);
    uint8_t *nulls = ARENA_ARRAY(bench->arena, uint8_t, count);
    for (size_t row = 0; row < count; row++) {
        nulls[row] = bytes.data[row] == 0;
        codes[row] =
            nulls[row] ? 0 : (int64_t)(((uint64_t)bytes.data[row] * claims.stride << claims.width % 64) + claims.min);
    }
    Piece piece;
    g_autofree char *plain = g_malloc0(PIECE_CODES_BYTES_MAX + PIECE_SLACK);
    Bounds bounds = piece_encode(&(Cells){codes, nulls, NULL}, count, &piece, plain);
    plain = g_realloc(plain, piece.plain_bytes + PIECE_SLACK);
    bool is_decoded = piece_decode_codes(&(PieceView){&piece, plain, count, bounds.min, NULL}, out->codes, out->nulls);
    g_assert(is_decoded && memcmp(out->codes, codes, count * sizeof *codes) == 0);
    g_assert(!piece.has_nulls || memcmp(out->nulls, nulls, count) == 0);
}

void fuzz_block(const Bench *bench, Slice input)
{
    Claims claims;
    if (input.length <= sizeof claims)
        return;
    memcpy(&claims, input.data, sizeof claims);
    Slice bytes = {input.data + sizeof claims, input.length - sizeof claims};
    g_autofree Outputs *out = g_new(Outputs, 1);
    read_forged(bench, claims, bytes, out);
    round_trip(bench, claims, bytes, out);
}

/* The first byte picks the aggregate and its types. The rest is merged with a sound state. */
void fuzz_state(const Bench *bench, Slice input)
{
    enum { KIND_COUNT = AGGREGATE_INTERSECT - AGGREGATE_MIN + 1, ROW_COUNT = 100 };
    if (input.length < 2)
        return;
    unsigned choice = (unsigned char)*input.data;
    Type type = {choice / KIND_COUNT % 2 ? TYPE_FLOAT : TYPE_INT, 0};
    Expr operand = {.type = type, .value.real = 0.5}, constant = {.value.integer = 2};
    Expr aggregate = {.aggregate = AGGREGATE_MIN + choice % KIND_COUNT,
                      .type = {TYPE_TEXT, 0},
                      .args = (const Expr *[]){&operand, &operand, &constant}};
    const Measure *measure = measure_find(&aggregate);
    MeasureCall call = {&aggregate, bench->task, bench->arena, bench->arena};
    int64_t codes[ROW_COUNT], labels[ROW_COUNT] = {0};
    for (int64_t row = 0; row < ROW_COUNT; row++)
        codes[row] = row * 3;
    Slice states[2] = {{input.data + 1, input.length - 1}, {"m", 2}}, merged;
    Value value;
    Error error;
    if (aggregate.aggregate > AGGREGATE_MAX &&
        !measure->reduce(&call, (MeasureInput[]){{codes, NULL}, {labels, NULL}}, ROW_COUNT, &states[1], &error))
        g_error("%s", error.message);
    measure->finish(&call, states, 1, &value, &error);
    if (measure->merge(&call, states, 2, &merged, &error))
        measure->finish(&call, &merged, 1, &value, &error);
}
