#include "../unit/support.h"
#include "targets.h"

/* Each line of kept/TARGET.txt is one input, percent-encoded. */
static void replay(const Target *target)
{
    g_autofree char *text = NULL;
    const char *root = g_getenv("srcdir"); /* set by make check */
    const char *path = arena_printf(test_arena, "%s/tests/fuzz/kept/%s.txt", root ? root : "..", target->name);
    ck_assert_msg(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autoptr(GBytes) bytes = g_uri_unescape_bytes(*line, -1, NULL, NULL);
        ck_assert_ptr_nonnull(bytes);
        size_t length;
        const char *data = g_bytes_get_data(bytes, &length);
        target_run(target, test_folder, (Slice){data, length});
    }
}

TEST(no_kept_input_shows_a_fault)
{
    for (const Target *target = targets; target->name; target++)
        replay(target);
}
