/* Whatever fails while a file is saved, its last valid version survives, and a guest's never passes for the owner's. */
#include "inject.h"
#include "power.h"
#include "shop.h"

#include "service/catalog.h"

enum { EDITOR = 61001, STRANGER = 61002 };

static const char OVERRIDE[] = "cubes/shop/override.ini", INVALID[] = "[broken\n";

typedef struct {
    const char *name;
    const char *cube;
    EditableFile file;
    const char *old, *new;
    bool is_guests; /* an editor's attempt to let the stranger in, which must never come into force */
} Save;

static const Save SAVES[] = {
    {"config.ini", NULL, FILE_SETTINGS, "query.cache = 1M\n", "query.cache = 2M\n", false},
    {OVERRIDE, "shop", FILE_SETTINGS, "query.cache = 1M\n", "query.cache = 2M\n", false},
    {"cubes/shop/cube.ini", "shop", FILE_DEFINITION, "[source]\npath = a.csv\n", "[source]\npath = b.csv\n", false},
    {OVERRIDE, "shop", FILE_SETTINGS, "access.read =\n", "access.read = 61002\n", true},
    {OVERRIDE, "shop", FILE_SETTINGS, "access.read =\n", "# as config.ini has it\n", true},
};

static const char *text_in_force(const Shop *shop, const Save *save)
{
    g_autoptr(View) view = catalog_view(shop->store, save->cube, VIEW_SAVED, &test_error);
    ASSERT_OK(view);
    return arena_strdup(test_arena, view->texts[save->file] ? view->texts[save->file] : "nothing");
}

static const char *prepare(const Save *save)
{
    const char *path = arena_printf(test_arena, "%s/store", test_folder);
    shop_create(path);
    g_auto(Shop) shop = shop_open(path);
    shop_write(&shop, "config.ini", "w", "access.read = 61002\naccess.edit = 61001\n");
    shop_write(&shop, save->name, "w", save->old);
    ck_assert_str_eq(text_in_force(&shop, save), save->old);
    return path;
}

/* As a front end does it. False if the edit is refused. */
static bool write_new(const Shop *shop, const Save *save)
{
    CuboidfsRequest *request = cuboidfs_request_new(shop->store, save->is_guests ? EDITOR : geteuid());
    bool may_edit = cuboidfs_edit_begin(request, save->name, &test_error);
    if (may_edit)
        shop_write(shop, save->name, "w", save->new);
    cuboidfs_edit_end(request);
    cuboidfs_request_free(request);
    return may_edit;
}

static void assert_stranger_stays_out(const Shop *shop, const Save *save, const char *trial)
{
    CuboidfsRequest *request = cuboidfs_request_new(shop->store, STRANGER);
    ck_assert_msg(!save->is_guests || !cuboidfs_permits(request, "shop", CUBOIDFS_READ, &test_error), "%s", trial);
    cuboidfs_request_free(request);
}

static const char *text_that_survives(const char *path, const Save *save, const char *trial)
{
    g_auto(Shop) shop = shop_open(path);
    if (!save->is_guests)
        shop_write(&shop, save->name, "w", INVALID);
    assert_stranger_stays_out(&shop, save, trial);
    return text_in_force(&shop, save);
}

/* The faults go on through a restart, with `restarts`. False once there are fewer operations than are skipped. */
static bool try_fault(const Save *save, FaultKind kind, int64_t skipped, bool lasts, bool restarts)
{
    const char *trial = arena_printf(test_arena, "%s, fault %d%s", save->name, (int)skipped, lasts ? " on" : "");
    const char *path = prepare(save);
    inject_start(kind, skipped, lasts);
    g_auto(Shop) shop = shop_open(path);
    bool is_written = write_new(&shop, save);
    if (restarts) {
        shop_close(&shop);
        shop = shop_open(path);
    }
    const char *meanwhile = text_in_force(&shop, save);
    assert_stranger_stays_out(&shop, save, trial);
    bool has_struck = inject_stop();
    ck_assert_msg(has_struck || is_written, "%s: %s", trial, test_error_text());
    const char *right = is_written && !save->is_guests ? save->new : save->old;
    ck_assert_msg(has_struck || g_str_equal(meanwhile, right), "%s: has %s", trial, meanwhile);
    const char *after = text_in_force(&shop, save);
    ck_assert_msg(g_str_equal(after, right), "%s: has %s", trial, after);
    shop_close(&shop);
    after = text_that_survives(path, save, trial);
    ck_assert_msg(g_str_equal(after, right), "%s: keeps %s", trial, after);
    return has_struck;
}

static void try_faults(FaultKind kind)
{
    int64_t step = effort(3, 1), struck = 0;
    for (const Save *save = SAVES; save < SAVES + G_N_ELEMENTS(SAVES); save++)
        for (int64_t way = 0; way < 4; way++)
            for (int64_t skipped = way % step; try_fault(save, kind, skipped, way & 1, way & 2); skipped += step)
                struck++;
    ck_assert_int_gt(struck, 10);
}

/* Judging a file charges no budget, so there is no allocation to fail. */
TEST(any_file_operation_of_a_save_may_fail)
{
    try_faults(FAULT_FILE);
}

TEST(the_disk_may_fill_during_a_save)
{
    try_faults(FAULT_FULL_DISK);
}

static void try_power_cuts(const Save *save, const char *folder)
{
    power_start();
    g_auto(Shop) shop = shop_open(prepare(save));
    power_start_cuts(shop.path, folder);
    ASSERT_OK(write_new(&shop, save));
    const char *right = text_in_force(&shop, save);
    ck_assert_str_eq(right, save->is_guests ? save->old : save->new);
    g_autoptr(GPtrArray) copies = power_stop();
    for (size_t cut = 0; cut < copies->len; cut++) {
        const char *trial = arena_printf(test_arena, "%s, power cut %zu of %u", save->name, cut, copies->len);
        const char *text = text_that_survives(copies->pdata[cut], save, trial);
        bool is_done = cut + 2 >= copies->len;
        ck_assert_msg(g_str_equal(text, right) || (!is_done && g_str_equal(text, save->old)), "%s: %s", trial, text);
    }
}

TEST(the_power_may_fail_during_a_save)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SAVES); i++)
        try_power_cuts(&SAVES[i], arena_printf(test_arena, "%s/cuts-%zu", test_folder, i));
}
