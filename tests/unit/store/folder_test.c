#include "fixture.h"

#include "base/file.h"
#include "store/datafile.h"
#include "store/dictionary.h"
#include "store/table.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const NO_FILES[] = {NULL};

static const char *path_of(const char *name)
{
    return arena_printf(test_arena, "%s/%s", test_folder, name);
}

static bool exists(const char *name)
{
    return access(path_of(name), F_OK) == 0;
}

static const int64_t CODES[] = {5, -3, 900, 17};

static const char *write_table(Folder *folder)
{
    static const char large[300];
    const Slice blobs[] = {{"small", 5}, {large, sizeof large}, {"", 0}, {large, 257}};
    g_autoptr(TableWriter) writer = table_writer_new(folder, 2, &(TableOptions){0}, test_task, &test_error);
    ASSERT_OK(writer && table_writer_add(writer, 0, (Cells[]){{.codes = CODES}, {.blobs = blobs}}, 4, &test_error));
    g_autoptr(Table) table = table_writer_finish(writer, &test_error);
    ASSERT_OK(table);
    return arena_strdup(test_arena, table_files(table)[0]);
}

static const char *commit_file(Folder *folder, const char *(*write)(Folder *), const char *content)
{
    ASSERT_OK(folder_lock(folder, test_task, &test_error));
    const char *name = write(folder);
    ASSERT_OK(folder_commit(folder, slice_of(content), (const char *[]){name, NULL}, &test_error));
    folder_unlock(folder);
    return name;
}

static Generation *pin(Folder *folder, const char *content)
{
    Generation *generation;
    ASSERT_OK(folder_pin(folder, &generation, &test_error));
    ck_assert_str_eq(generation ? generation_content(generation).data : "(none)", content);
    return generation;
}

TEST(pinned_files_stay_until_their_pin_goes)
{
    Folder *writer = new_folder(), *reader = new_folder();
    pin(reader, "(none)");
    const char *first = commit_file(writer, write_table, "one");
    Generation *old = pin(reader, "one");
    ck_assert(!generation_is_outdated(old));
    const char *second = commit_file(writer, write_table, "two"), *third = commit_file(writer, write_table, "three");
    ck_assert(generation_is_outdated(old) && exists(first) && !exists(second));
    g_autoptr(Generation) newest = pin(reader, "three");
    generation_free(old);
    folder_sweep(reader);
    ck_assert(!exists(first) && exists(third) && !exists("generations/1") && !exists("generations/2"));
    ck_assert(exists("generations/3") && !generation_is_outdated(newest));
}

TEST(leftovers_go_but_not_under_a_writer)
{
    Folder *crashed = folder_new(test_folder, NULL), *other = new_folder();
    ASSERT_OK(folder_lock(crashed, test_task, &test_error));
    const char *uncommitted = write_table(crashed);
    test_write_file("ingest.log", "someone else's");
    folder_sweep(other);
    ck_assert(exists(uncommitted));
    g_autoptr(Task) hurried = task_new(&(TaskOptions){.timeout_ms = 20});
    ck_assert(!folder_lock(other, hurried, &test_error) && test_error.code == ERROR_TIMEOUT);
    folder_unref(crashed);
    ASSERT_OK(folder_lock(other, test_task, &test_error));
    ck_assert(!exists(uncommitted) && exists("ingest.log"));
}

TEST(a_writer_that_lost_its_lock_commits_and_removes_nothing)
{
    Folder *paused = new_folder(), *next = new_folder();
    ASSERT_OK(folder_lock(paused, test_task, &test_error));
    ASSERT_OK(folder_break_lock(next, &test_error) && folder_lock(next, test_task, &test_error));
    const char *name = write_table(next);
    ASSERT_FAILS(folder_commit(paused, slice_of("stale"), NO_FILES, &test_error), "another builder");
    folder_unlock(paused);
    ASSERT_OK(folder_commit(next, slice_of("fresh"), (const char *[]){name, NULL}, &test_error));
    generation_free(pin(paused, "fresh"));
}

/* False past the end of the file. */
static bool flip_byte(const char *name, uint64_t offset)
{
    g_autoptr(File) file = file_open(path_of(name), O_RDWR, &test_error);
    char byte = 0;
    size_t bytes = 0;
    ASSERT_OK(file && file_read(file, &byte, 1, offset, &bytes, &test_error));
    byte ^= (char)(1 << offset % 8);
    ASSERT_OK(file_write(file, &byte, bytes, offset, &test_error));
    return bytes;
}

static void count_damage(void *count, const char *name G_GNUC_UNUSED, const Error *damage)
{
    *(size_t *)count += damage->code == ERROR_DAMAGED;
}

static size_t damaged_count(Folder *folder, VerifyDepth depth)
{
    size_t count = 0;
    ASSERT_OK(folder_verify(folder, depth, test_task, count_damage, &count, &test_error));
    return count;
}

/* `read` fails the test if it gets a wrong value. */
static void flip_every_byte(const char *(*write)(Folder *), bool (*read)(Folder *, const char *name))
{
    Folder *folder = new_folder();
    const char *name = commit_file(folder, write, "");
    for (uint64_t offset = 0; flip_byte(name, offset); offset++) {
        ck_assert(read(folder, name) || (test_error.code == ERROR_DAMAGED && strstr(test_error.file, name)));
        ck_assert_uint_eq(damaged_count(folder, VERIFY_ALL), 1);
        flip_byte(name, offset);
    }
    ck_assert(read(folder, name) && damaged_count(folder, VERIFY_ALL) == 0);
}

static bool read_table(Folder *folder, const char *name)
{
    g_autoptr(Table) table = table_open(folder, (const char *[]){name, NULL}, &test_error);
    int64_t codes[BATCH_ROWS + 64];
    Slice blobs[4];
    bool has_nulls;
    if (!table || !table_read_codes(table, 0, 0, codes, NULL, &has_nulls, &test_error) ||
        !table_read_blobs(table, 0, 1, NULL, 4, test_arena, blobs, &test_error))
        return false;
    ck_assert(memcmp(codes, CODES, sizeof CODES) == 0 && slice_equal(blobs[0], slice_of("small")));
    ck_assert(blobs[1].length == 300 && slice_equal(blobs[3], (Slice){blobs[1].data + 43, 257}));
    return true;
}

TEST(no_flipped_byte_of_a_table_goes_unseen)
{
    flip_every_byte(write_table, read_table);
}

static const Slice TEXTS[] = {{"north", 5}, {"", 0}, {"south", 5}};

static const char *write_dictionary(Folder *folder)
{
    g_autoptr(Dictionary) growing = dictionary_new(NULL, folder, test_task);
    int64_t codes[3];
    ASSERT_OK(dictionary_intern(growing, TEXTS, NULL, 3, codes, &test_error));
    g_autoptr(Dictionary) stored = dictionary_save(growing, &test_error);
    ASSERT_OK(stored);
    return arena_strdup(test_arena, dictionary_files(stored)[0]);
}

static bool read_dictionary(Folder *folder, const char *name)
{
    g_autoptr(Dictionary) dictionary = dictionary_open(folder, (const char *[]){name, NULL}, &test_error);
    int64_t codes[3];
    Slice texts[3];
    if (!dictionary || !dictionary_find(dictionary, TEXTS, 3, codes, &test_error))
        return false;
    ASSERT_OK(dictionary_decode(dictionary, codes, NULL, 3, texts, &test_error));
    for (size_t i = 0; i < 3; i++)
        ck_assert(codes[i] == (int64_t)i && slice_equal(texts[i], TEXTS[i]));
    return true;
}

TEST(no_flipped_byte_of_a_dictionary_goes_unseen)
{
    flip_every_byte(write_dictionary, read_dictionary);
}

TEST(a_manifest_outlives_any_flipped_byte)
{
    Folder *folder = new_folder();
    commit_file(folder, write_table, "content");
    for (uint64_t offset = 0; flip_byte("generations/1", offset); offset++) {
        generation_free(pin(folder, "content"));
        ck_assert_uint_eq(damaged_count(folder, VERIFY_SUSPECTS), 1);
        flip_byte("generations/1", offset);
    }
}

TEST(a_lost_manifest_costs_no_file_until_it_is_replaced)
{
    Folder *folder = new_folder();
    const char *name = commit_file(folder, write_table, "old");
    ck_assert_int_eq(truncate(path_of("generations/1"), 10), 0);
    Generation *generation;
    ASSERT_FAILS(folder_pin(folder, &generation, &test_error), "damaged");
    folder_sweep(folder);
    ck_assert(exists(name));
    commit_file(folder, write_table, "new");
    generation_free(pin(folder, "new"));
    ck_assert(!exists(name));
}

TEST(a_reader_makes_silent_damage_a_suspect)
{
    Folder *folder = new_folder();
    const char *name = commit_file(folder, write_table, "");
    struct stat status;
    ck_assert_int_eq(stat(path_of(name), &status), 0);
    flip_byte(name, 0);
    ck_assert_int_eq(utimensat(AT_FDCWD, path_of(name), (struct timespec[]){status.st_atim, status.st_mtim}, 0), 0);
    ck_assert_uint_eq(damaged_count(folder, VERIFY_SUSPECTS), 0);
    g_usleep(20000); /* file times may be as coarse as the kernel's tick */
    ck_assert(!read_table(folder, name));
    ck_assert_uint_eq(damaged_count(folder, VERIFY_SUSPECTS), 1);
}

TEST(a_newer_format_is_refused_by_readers_and_writers)
{
    uint64_t header[] = {0, 0, 40, STORE_VERSION + 1, 0};
    memcpy(header, "cuboidfs", 8);
    header[1] = checksum_of(header + 2, 24);
    ASSERT_OK(file_save(test_write_file("generations/1", ""), header, sizeof header, &test_error));
    Generation *generation;
    ASSERT_FAILS(folder_pin(new_folder(), &generation, &test_error), "newer cuboidfs");
    ASSERT_FAILS(folder_lock(new_folder(), test_task, &test_error), "newer cuboidfs");
}
