#include "fixture.h"

#include "store/dictionary.h"
#include "store/text_order.h"

#include <fcntl.h>

static Dictionary *owned(Dictionary *dictionary)
{
    ASSERT_OK(dictionary);
    return arena_own(test_arena, dictionary, (GDestroyNotify)dictionary_unref);
}

static Slice *numbered_texts(size_t first, size_t count, int width)
{
    Slice *texts = ARENA_ARRAY(test_arena, Slice, count);
    for (size_t i = 0; i < count; i++)
        texts[i] = slice_of(arena_printf(test_arena, "%0*zu", width, (first + i) * 7919 % 1000003));
    return texts;
}

/* The texts have the codes from `first` on. */
static void assert_holds(const Dictionary *dictionary, const Slice *texts, size_t first, size_t count)
{
    g_autofree int64_t *codes = g_new(int64_t, count);
    g_autofree Slice *decoded = g_new(Slice, count);
    ASSERT_OK(dictionary_find(dictionary, texts, count, codes, &test_error));
    ASSERT_OK(dictionary_decode(dictionary, codes, NULL, count, decoded, &test_error));
    bool is_right = true;
    for (size_t i = 0; i < count; i++)
        is_right &= codes[i] == (int64_t)(first + i) && slice_equal(decoded[i], texts[i]);
    ck_assert(is_right);
}

static void intern(Dictionary *dictionary, const Slice *texts, size_t count)
{
    g_autofree int64_t *codes = g_new(int64_t, count);
    ASSERT_OK(dictionary_intern(dictionary, texts, NULL, count, codes, &test_error));
}

TEST(new_texts_get_the_next_codes_and_nulls_get_none)
{
    Dictionary *dictionary = owned(dictionary_new(NULL, NULL, test_task));
    const Slice texts[] = {{"b", 1}, {"unseen", 6}, {"", 0}, {"b", 1}, {"b\0", 2}};
    int64_t codes[5] = {0};
    ASSERT_OK(dictionary_intern(dictionary, texts, (uint8_t[]){0, 1, 0, 0, 0}, 5, codes, &test_error));
    ck_assert(memcmp(codes, ((int64_t[]){0, 0, 1, 0, 2}), sizeof codes) == 0);
    ASSERT_OK(dictionary_find(dictionary, texts, 5, codes, &test_error));
    ck_assert(memcmp(codes, ((int64_t[]){0, -1, 1, 0, 2}), sizeof codes) == 0);
    Slice text;
    ASSERT_FAILS(dictionary_decode(dictionary, (int64_t[]){3}, NULL, 1, &text, &test_error), "has no text");
}

TEST(texts_that_differ_in_any_one_byte_are_told_apart)
{
    Slice texts[40 * 41 / 2];
    size_t count = 0;
    for (size_t length = 0; length < 40; length++) {
        for (size_t changed = 0; changed <= length; changed++) {
            char *text = memset(arena_alloc(test_arena, length + 1), 'a', length);
            text[changed] = 'b';
            texts[count++] = (Slice){text, length};
        }
    }
    Dictionary *dictionary = owned(dictionary_new(NULL, NULL, test_task));
    intern(dictionary, texts, count);
    assert_holds(dictionary, texts, 0, count);
}

TEST(codes_stay_across_saves_and_runs_stay_few)
{
    Folder *folder = new_folder();
    const Slice *texts = numbered_texts(0, 90000, 1);
    Dictionary *stored = owned(dictionary_open(folder, (const char *[]){NULL}, &test_error));
    for (size_t count = 0; count < 90000; count += 3000) {
        g_autoptr(Dictionary) growing = dictionary_new(stored, folder, test_task);
        size_t repeated = MIN(count, 100);
        intern(growing, texts + count - repeated, 3000 + repeated);
        assert_holds(growing, texts + count / 2, count / 2, 3000);
        stored = owned(dictionary_save(growing, &test_error));
        ck_assert_uint_le(g_strv_length((char **)dictionary_files(stored)), 4);
    }
    stored = owned(dictionary_open(folder, dictionary_files(stored), &test_error));
    ck_assert_uint_eq(dictionary_count(stored), 90000);
    assert_holds(stored, texts, 0, 90000);
    int64_t code;
    ASSERT_OK(dictionary_find(stored, &(Slice){"absent", 6}, 1, &code, &test_error));
    ck_assert_int_eq(code, -1);
}

static Dictionary *save_numbered(const Slice *texts, size_t count)
{
    g_autoptr(Dictionary) growing = dictionary_new(NULL, new_folder(), test_task);
    intern(growing, texts, count);
    return owned(dictionary_save(growing, &test_error));
}

TEST(digests_are_the_same_when_they_are_kept)
{
    const Dictionary *stored = save_numbered((Slice[]){{"abcdefghij", 10}, {"", 0}, {"b", 1}}, 3);
    int64_t codes[300];
    uint64_t digests[300];
    for (int64_t row = 0; row < 300; row++)
        codes[row] = row % 3;
    for (size_t count = 3; count <= 300; count += 99) {
        for (int round = 0; round < 2; round++) {
            ASSERT_OK(dictionary_digest(stored, DIGEST_HEAD, codes, count, digests, &test_error));
            ck_assert(memcmp(digests + count - 3, ((uint64_t[]){0x6162636465666768, 0, 0x6200000000000000}), 24) == 0);
        }
    }
}

TEST(damage_to_a_large_dictionary_is_seen_after_it_was_read)
{
    enum { COUNT = 70000, FIRST = 300, WANTED = 100 };
    const Slice *texts = numbered_texts(0, COUNT, 8);
    const Dictionary *stored = save_numbered(texts, COUNT);
    assert_holds(stored, texts, 0, COUNT);
    int fd = open(arena_printf(test_arena, "%s/%s", test_folder, dictionary_files(stored)[0]), O_WRONLY);
    ck_assert(pwrite(fd, "x", 1, FIRST * 8) == 1 && close(fd) == 0);
    int64_t codes[WANTED];
    Slice decoded[WANTED];
    for (int64_t i = 0; i < WANTED; i++)
        codes[i] = FIRST + i;
    ASSERT_FAILS(dictionary_decode(stored, codes, NULL, 1, decoded, &test_error), "damaged");
    ASSERT_FAILS(dictionary_decode(stored, codes, NULL, WANTED, decoded, &test_error), "damaged");
    ASSERT_OK(dictionary_decode(stored, codes + 1, NULL, 1, decoded, &test_error));
}

TEST(sorted_codes_follow_the_bytes)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(Dictionary) growing = dictionary_new(NULL, new_folder(), test_task);
    for (size_t i = 0; i < 5000; i++) {
        char text[40] = {0};
        for (size_t changes = 0; changes < 3; changes++)
            text[g_rand_int(random) % sizeof text] = (char)(g_rand_int(random) % 3 * 127);
        intern(growing, &(Slice){text, g_rand_int(random) % sizeof text}, 1);
    }
    const Dictionary *stored = owned(dictionary_save(growing, &test_error));
    const uint32_t *sorted = dictionary_sorted_codes(stored, test_task, &test_error);
    ASSERT_OK(sorted);
    for (size_t i = 1; i < dictionary_count(stored); i++) {
        Slice pair[2];
        ASSERT_OK(dictionary_decode(stored, (int64_t[]){sorted[i - 1], sorted[i]}, NULL, 2, pair, &test_error));
        ck_assert_int_lt(slice_compare(pair[0], pair[1]), 0);
    }
}

TEST(growing_and_sorting_stop_when_cancelled)
{
    Dictionary *growing = owned(dictionary_new(NULL, new_folder(), test_task));
    const Slice *texts = numbered_texts(0, 1000, 8);
    intern(growing, texts, 10);
    const Dictionary *stored = owned(dictionary_save(growing, &test_error));
    task_cancel(test_task);
    int64_t codes[1000];
    ASSERT_CANCELLED(dictionary_intern(growing, texts, NULL, 1000, codes, &test_error));
    ASSERT_CANCELLED(dictionary_sorted_codes(stored, test_task, &test_error));
    ASSERT_CANCELLED(text_order(texts, 1000, NULL, test_task, &test_error));
}

typedef struct {
    Dictionary *dictionary;
    const Slice *texts;
} Interning;

static bool intern_and_decode(void *context, size_t index, unsigned worker G_GNUC_UNUSED, Error *error)
{
    const Interning *interning = context;
    const Slice *texts = interning->texts + index * 500;
    int64_t codes[1000];
    Slice decoded[1000];
    if (!dictionary_intern(interning->dictionary, texts, NULL, 1000, codes, error) ||
        !dictionary_decode(interning->dictionary, codes, NULL, 1000, decoded, error))
        return false;
    for (size_t i = 0; i < 1000; i++)
        if (!slice_equal(texts[i], decoded[i]))
            return error_set(error, ERROR_INVALID, "a text changed");
    return true;
}

TEST(threads_intern_more_bytes_than_the_budget_holds)
{
    g_autoptr(Task) task = task_new(&(TaskOptions){.threads = 4, .memory_setting = "test", .memory_bytes = 12 << 20});
    g_autoptr(Dictionary) dictionary = dictionary_new(NULL, new_folder(), task);
    Interning interning = {dictionary, numbered_texts(0, 40500, 500)};
    ASSERT_OK(task_parallel(task, 80, intern_and_decode, &interning, &test_error));
    ck_assert_uint_eq(dictionary_count(owned(dictionary_save(dictionary, &test_error))), 40500);
}
