#include "cube/record.h"

#include "../support.h"

typedef struct {
    int64_t number;
    const char *const *files;
} Part;

typedef struct {
    const char *text, *absent;
    Part *parts;
    size_t part_count;
    const char *const *added;
} Whole;

static const RecordType part_record = RECORD_TYPE(Part, RECORD_NUMBER(Part, number), RECORD_FILES(Part, files));
static const RecordType older_record = RECORD_TYPE(Whole, RECORD_TEXT(Whole, text), RECORD_TEXT(Whole, absent),
                                                   RECORD_LIST(Whole, parts, part_count, part_record));
static const RecordType newer_record =
    RECORD_TYPE(Whole, RECORD_TEXT(Whole, text), RECORD_TEXT(Whole, absent),
                RECORD_LIST(Whole, parts, part_count, part_record), RECORD_TEXTS(Whole, added));

static const Whole example = {"", NULL, (Part[]){{INT64_MIN, (const char *[]){"a", "b", NULL}}, {300, NULL}}, 2,
                              (const char *[]){"no file", NULL}};

TEST(a_record_reads_back_and_lists_its_files)
{
    Whole *copy =
        record_decode(test_arena, &newer_record, record_encode(test_arena, &newer_record, &example), &test_error);
    ASSERT_OK(copy);
    ck_assert(strcmp(copy->text, "") == 0 && !copy->absent && copy->part_count == 2);
    ck_assert(copy->parts[0].number == INT64_MIN && copy->parts[1].number == 300 && !copy->parts[1].files[0]);
    ck_assert_str_eq(copy->added[0], "no file");
    ck_assert(g_strv_equal(record_files(test_arena, &newer_record, copy), (const char *[]){"a", "b", NULL}));
}

TEST(older_bytes_are_read_and_newer_ones_refused)
{
    Whole *copy =
        record_decode(test_arena, &newer_record, record_encode(test_arena, &older_record, &example), &test_error);
    ASSERT_OK(copy);
    ck_assert(copy->part_count == 2 && !copy->added[0]);
    ASSERT_FAILS(
        record_decode(test_arena, &older_record, record_encode(test_arena, &newer_record, &example), &test_error),
        "newer version");
}

TEST(bytes_that_are_cut_short_are_refused)
{
    Slice bytes = record_encode(test_arena, &newer_record, &example);
    for (size_t length = 1; length < bytes.length; length++) {
        g_autofree char *start = g_memdup2(bytes.data, length);
        ASSERT_FAILS(record_decode(test_arena, &newer_record, ((Slice){start, length}), &test_error), "cannot be read");
    }
}
