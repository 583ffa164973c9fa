#include "fixture.h"

#include "base/file.h"
#include "store/table.h"

#include <unistd.h>

enum { ROOM = BATCH_ROWS + 64 };

static TableWriter *new_writer(size_t column_count, TableOptions options)
{
    TableWriter *writer = table_writer_new(new_folder(), column_count, &options, test_task, &test_error);
    ASSERT_OK(writer);
    return arena_own(test_arena, writer, (GDestroyNotify)table_writer_free);
}

static Table *finish(TableWriter *writer)
{
    Table *table = table_writer_finish(writer, &test_error);
    ASSERT_OK(table);
    return arena_own(test_arena, table, (GDestroyNotify)table_close);
}

static uint64_t random_bits(GRand *random, unsigned width)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    return width ? bits >> (64 - width) : 0;
}

/* Mixes widths, strides, runs, counting and NULLs. */
static Cells random_cells(GRand *random, size_t count, unsigned width)
{
    static const uint64_t strides[] = {1, 1, 1, 2, 3, 100, 1000000, 86400000000};
    static const double null_shares[] = {0, 0, 0, 0.01, 0.5, 1};
    int64_t *codes = ARENA_ARRAY(test_arena, int64_t, count);
    uint8_t *nulls = ARENA_ARRAY(test_arena, uint8_t, count);
    uint64_t stride = strides[g_rand_int(random) % G_N_ELEMENTS(strides)], step = 0;
    uint64_t base = random_bits(random, width) - (1ULL << width % 64) / 2;
    double null_share = null_shares[g_rand_int(random) % G_N_ELEMENTS(null_shares)];
    unsigned shape = g_rand_int(random) % 5;
    for (size_t row = 0; row < count; row++) {
        if (shape != 1 || g_rand_int(random) % 9 == 0)
            step = shape == 0 ? row : random_bits(random, width);
        nulls[row] = g_rand_double(random) < null_share;
        codes[row] = nulls[row] ? 0 : (int64_t)(base + step * stride + (shape == 2 && row == 1));
    }
    return (Cells){codes, null_share > 0 || shape == 3 ? nulls : NULL, NULL};
}

static void assert_codes(const Table *table, size_t block, const Cells *expected)
{
    int64_t codes[ROOM];
    uint8_t nulls[ROOM];
    bool has_nulls;
    size_t count = table_block_rows(table, block);
    ASSERT_OK(table_read_codes(table, block, 0, codes, nulls, &has_nulls, &test_error));
    ck_assert(memcmp(codes, expected->codes, count * sizeof *codes) == 0);
    ck_assert_int_eq(has_nulls, expected->nulls && memchr(expected->nulls, 1, count));
    ck_assert(!has_nulls || memcmp(nulls, expected->nulls, count) == 0);
}

static void assert_digits(const Table *table, size_t block, const Cells *expected)
{
    Bounds bounds = table_bounds(table, 0);
    uint64_t null_digit =
        bounds.min > bounds.max ? 0 : ((uint64_t)bounds.max - (uint64_t)bounds.min) / bounds.stride + 1;
    if (bounds.min <= bounds.max && null_digit - 1 >= UINT32_MAX)
        return;
    uint32_t digits[ROOM];
    ASSERT_OK(table_read_digits(table, block, 0, &bounds, digits, &test_error));
    bool is_right = true;
    for (size_t row = 0; row < table_block_rows(table, block); row++)
        is_right &= expected->nulls && expected->nulls[row]
                        ? digits[row] == null_digit
                        : (uint64_t)bounds.min + digits[row] * bounds.stride == (uint64_t)expected->codes[row];
    ck_assert(is_right);
}

static void round_trip_random_codes(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned round = 0; round < 6 * 65; round++) {
        TableWriter *writer = new_writer(1, (TableOptions){.codec = round / 65 % CODEC_COUNT, .scratch = true});
        Cells blocks[3];
        size_t block_count = round % 2 * 2 + 1;
        for (size_t block = 0; block < block_count; block++) {
            size_t count = round % 7 ? random_bits(random, g_rand_int(random) % 13) + 1 : BATCH_ROWS;
            blocks[block] = random_cells(random, count, round % 65);
            ASSERT_OK(table_writer_add(writer, block, &blocks[block], count, &test_error));
        }
        const Table *table = finish(writer);
        for (size_t block = 0; block < block_count; block++) {
            assert_codes(table, block, &blocks[block]);
            assert_digits(table, block, &blocks[block]);
        }
    }
}

TEST(codes_and_digits_come_back)
{
    round_trip_random_codes();
}

TEST(codes_and_digits_come_back_from_the_portable_kernels)
{
    g_setenv("CUBOIDFS_PORTABLE", "1", true);
    round_trip_random_codes();
}

TEST(bounds_unite_to_the_widest_stride)
{
    Bounds none = {INT64_MAX, INT64_MIN, 1, true}, tens = {10, 50, 10, false};
    Bounds both = bounds_unite(bounds_unite(none, tens), (Bounds){-5, -5, 1, false});
    ck_assert(both.min == -5 && both.max == 50 && both.stride == 5 && both.has_nulls);
    both = bounds_unite((Bounds){INT64_MIN, INT64_MIN, 1, false}, (Bounds){INT64_MAX, INT64_MAX, 1, false});
    ck_assert_uint_eq(both.stride, UINT64_MAX);
}

static bool add_numbered_block(void *writer, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    int64_t codes[1000], number = (int64_t)(index * 37 % 100);
    for (size_t row = 0; row < G_N_ELEMENTS(codes); row++)
        codes[row] = number * 1000 + (int64_t)(row * 7 % 1000);
    return table_writer_add(writer, (uint64_t)number * 5, &(Cells){.codes = codes}, G_N_ELEMENTS(codes), error);
}

TEST(blocks_from_several_threads_and_shards_are_in_sequence)
{
    TableWriter *writer = new_writer(1, (TableOptions){.shard_bytes = 30000});
    ASSERT_OK(task_parallel(test_task, 100, add_numbered_block, writer, &test_error));
    const char *const *files = table_files(finish(writer));
    ck_assert_uint_eq(g_strv_length((char **)files), 5);
    g_autoptr(Table) table = table_open(new_folder(), files, &test_error);
    ASSERT_OK(table);
    ck_assert_uint_eq(table_row_count(table), 100000);
    BlockBounds bounds;
    ASSERT_OK(table_block_bounds(table, 0, &bounds, &test_error));
    for (size_t block = 0; block < 100; block++) {
        uint32_t digits[ROOM];
        Bounds all = table_bounds(table, 0);
        ASSERT_OK(table_read_digits(table, block, 0, &all, digits, &test_error));
        ck_assert_uint_eq(digits[1], block * 1000 + 7);
        ck_assert_int_eq(bounds.maxs[block], (int64_t)block * 1000 + 999);
    }
}

TEST(a_table_may_have_no_rows)
{
    const Table *table = finish(new_writer(3, (TableOptions){0}));
    ck_assert(table_row_count(table) == 0 && table_column_count(table) == 3);
    ck_assert_int_gt(table_bounds(table, 2).min, table_bounds(table, 2).max);
}

static uint64_t stored_bytes(int64_t (*code_of)(int64_t row), Codec codec)
{
    int64_t codes[BATCH_ROWS];
    for (int64_t row = 0; row < BATCH_ROWS; row++)
        codes[row] = code_of(row);
    TableWriter *writer = new_writer(1, (TableOptions){.codec = codec});
    ASSERT_OK(table_writer_add(writer, 0, &(Cells){.codes = codes}, BATCH_ROWS, &test_error));
    return table_bytes(finish(writer));
}

static int64_t line_number(int64_t row)
{
    return 1000000 + row;
}

static int64_t cycle(int64_t row)
{
    return row % 16 * (row % 16) * 1001;
}

TEST(regular_codes_take_little_room)
{
    ck_assert_uint_lt(stored_bytes(line_number, CODEC_NONE), 200);
    ck_assert_uint_lt(stored_bytes(cycle, CODEC_NONE), BATCH_ROWS + 200);
    for (Codec codec = CODEC_LZ4; codec < CODEC_COUNT; codec++)
        ck_assert_uint_lt(stored_bytes(cycle, codec), 600);
}

static Slice *make_blobs(size_t count)
{
    Slice *blobs = ARENA_ARRAY(test_arena, Slice, count);
    for (size_t row = 0; row < count; row++) {
        size_t length = row % 5 == 4 ? 250 + row : row % 4 * 9;
        blobs[row] = (Slice){memset(arena_alloc(test_arena, length), (int)row, length), length};
    }
    return blobs;
}

TEST(blobs_come_back_whole_or_by_row)
{
    enum { COUNT = 300 };
    const uint32_t rows[] = {0, 4, 5, 9, 150, 299};
    Slice *blobs = make_blobs(COUNT), empty[COUNT] = {0}, read[COUNT];
    for (Codec codec = 0; codec < CODEC_COUNT; codec++) {
        TableWriter *writer = new_writer(2, (TableOptions){.codec = codec});
        ASSERT_OK(table_writer_add(writer, 0, (Cells[]){{.blobs = empty}, {.blobs = blobs}}, COUNT, &test_error));
        const Table *table = finish(writer);
        ASSERT_OK(table_read_blobs(table, 0, 1, NULL, COUNT, test_arena, read, &test_error));
        for (size_t row = 0; row < COUNT; row++)
            ck_assert(slice_equal(read[row], blobs[row]) &&
                      (read[row].length < 256 || (uintptr_t)read[row].data % 32 == 0));
        ASSERT_OK(table_read_blobs(table, 0, 1, rows, G_N_ELEMENTS(rows), test_arena, read, &test_error));
        for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
            ck_assert(slice_equal(read[i], blobs[rows[i]]));
        ASSERT_OK(table_read_blobs(table, 0, 0, rows + 5, 1, test_arena, read, &test_error));
        ck_assert_uint_eq(read[0].length, 0);
    }
}

TEST(a_file_cut_short_while_open_gives_an_error)
{
    TableWriter *writer = new_writer(1, (TableOptions){0});
    ASSERT_OK(task_parallel(test_task, 100, add_numbered_block, writer, &test_error));
    const Table *table = finish(writer);
    Bounds bounds = table_bounds(table, 0);
    uint32_t digits[ROOM];
    ASSERT_OK(table_read_digits(table, 50, 0, &bounds, digits, &test_error));
    ck_assert_int_eq(truncate(arena_printf(test_arena, "%s/%s", test_folder, table_files(table)[0]), 0), 0);
    ASSERT_FAILS(table_read_digits(table, 50, 0, &bounds, digits, &test_error), table_files(table)[0]);
    ck_assert_int_eq(test_error.code, ERROR_DAMAGED);
}

TEST(a_file_cut_short_after_its_checksum_passed_fails_the_task)
{
    TableWriter *writer = new_writer(1, (TableOptions){0});
    Slice blob = slice_of("x");
    ASSERT_OK(table_writer_add(writer, 0, &(Cells){.blobs = &blob}, 1, &test_error));
    const Table *table = finish(writer);
    ASSERT_OK(table_read_blobs(table, 0, 0, NULL, 1, test_arena, &blob, &test_error));
    ck_assert_int_eq(blob.data[0], 'x');
    ASSERT_OK(task_check_pages(test_task, &test_error));
    ck_assert_int_eq(truncate(arena_printf(test_arena, "%s/%s", test_folder, table_files(table)[0]), 0), 0);
    ck_assert_int_eq(*(const volatile char *)blob.data, 0);
    ASSERT_FAILS(task_check_pages(test_task, &test_error), "cut short");
}
