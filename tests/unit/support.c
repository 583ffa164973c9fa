#include "support.h"

#include "base/file.h"

#include <stdlib.h>

enum { TEST_TIMEOUT_S = 120 };

Error test_error;
Task *test_task;
Arena *test_arena;
const char *test_folder;

static Suite *suite;
static TCase *current_case;
static const char *current_file;

static void set_up(void)
{
    test_task = task_new(&(TaskOptions){.threads = 2});
    test_arena = arena_new(test_task);
    g_autofree char *folder = g_dir_make_tmp("cuboidfs-test-XXXXXX", NULL);
    ck_assert_ptr_nonnull(folder);
    test_folder = arena_strdup(test_arena, folder);
}

static void tear_down(void)
{
    ASSERT_OK(file_remove_tree(test_folder, &test_error));
    arena_free(test_arena);
    task_free(test_task);
}

void support_register(const char *file, const TTest *(*test)(void))
{
    if (!suite)
        suite = suite_create("cuboidfs");
    if (g_strcmp0(file, current_file) != 0) {
        current_file = file;
        current_case = tcase_create(strrchr(file, '/') + 1);
        tcase_add_checked_fixture(current_case, set_up, tear_down);
        tcase_set_timeout(current_case, TEST_TIMEOUT_S);
        suite_add_tcase(suite, current_case);
    }
    tcase_add_test(current_case, test());
}

const char *test_error_text(void)
{
    static char text[CUBOIDFS_ERROR_TEXT_MAX];
    return cuboidfs_error_text(&test_error, text);
}

const char *test_write_file(const char *name, const char *text)
{
    const char *path = arena_printf(test_arena, "%s/%s", test_folder, name);
    g_autofree char *parent = g_path_get_dirname(path);
    ASSERT_OK(file_make_folders(parent, &test_error));
    ck_assert(g_file_set_contents(path, text, -1, NULL));
    return path;
}

int main(void)
{
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
