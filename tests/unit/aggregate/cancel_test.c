/* The loops that grow with a table stop when their task is cancelled, and spoil nothing that other tasks share. */
#include "../support.h"

#include "aggregate/join_index.h"
#include "aggregate/relation.h"
#include "aggregate/words.h"

enum { KEY_COUNT = 1000 };

static const Word *descending_keys(void)
{
    Word *keys = ARENA_ARRAY(test_arena, Word, KEY_COUNT);
    for (size_t i = 0; i < KEY_COUNT; i++)
        keys[i] = KEY_MARK | (KEY_COUNT - i);
    return keys;
}

TEST(a_hash_table_stops_growing_and_emptying)
{
    g_auto(RowTable) table = {.shape = {1, 1}, .task = test_task};
    uint32_t slots[KEY_COUNT + LOOKAHEAD] = {0};
    size_t count;
    ASSERT_OK(row_table_find(&table, descending_keys(), 1, slots, &test_error));
    task_cancel(test_task);
    ASSERT_CANCELLED(row_table_find(&table, descending_keys(), KEY_COUNT, slots, &test_error));
    ASSERT_CANCELLED(row_table_take(&table, &count, &test_error));
}

TEST(ordering_rows_stops)
{
    task_cancel(test_task);
    ASSERT_CANCELLED(rows_order(descending_keys(), KEY_COUNT, (Shape){1, 1}, test_arena, &test_error));
}

TEST(a_cancelled_task_leaves_a_lookups_index_to_the_next)
{
    g_autoptr(Folder) folder = folder_new(test_folder, NULL);
    g_autoptr(TableWriter) writer = table_writer_new(folder, 1, &(TableOptions){0}, test_task, &test_error);
    ASSERT_OK(table_writer_add(writer, 0, &(Cells){.codes = (int64_t[]){7, 5}}, 2, &test_error));
    g_autoptr(Table) table = table_writer_finish(writer, &test_error);
    Field field = {"id", .type = {TYPE_INT, 0}};
    JoinOptions options = {table, &(JoinKey){.type = field.type}, .key_count = 1};
    Budget *budget = budget_new(NULL, "test", 0);
    JoinIndex *index = join_index_new(&options, budget);
    Codes keys = {(int64_t[]){5}, NULL}, rows = {(int64_t[]){0}, (uint8_t[]){0}};

    g_autoptr(Task) cancelled = task_new(&(TaskOptions){0});
    task_cancel(cancelled);
    ASSERT_CANCELLED(join_index_find(index, &field, &keys, 1, rows, cancelled, &test_error));
    ASSERT_CANCELLED(join_index_column(index, 0, cancelled, &test_error));
    ck_assert_uint_eq(budget_used_bytes(budget), 0);
    ASSERT_OK(join_index_find(index, &field, &keys, 1, rows, test_task, &test_error));
    ck_assert_int_eq(rows.values[0], 1);
    join_index_free(index);
    budget_free(budget);
}
