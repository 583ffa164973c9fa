/* Against a PostgreSQL server of the test's own, on loopback. */
#include "reader.h"

#include "base/file.h"

#include <arpa/inet.h>
#include <glob.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The server refuses to run as root. It must not outlive a test that fails. */
static void prepare_child(void *user)
{
    if (user && setuid(((struct passwd *)user)->pw_uid) != 0)
        _exit(1);
    prctl(PR_SET_PDEATHSIG, SIGQUIT);
}

static GPid start_program(const char *folder, struct passwd *user, const char *command)
{
    glob_t found;
    g_auto(GStrv) arguments = NULL;
    GPid child;
    ck_assert_msg(glob("/usr/lib/postgresql/*/bin", 0, NULL, &found) == 0, "PostgreSQL is not installed");
    const char *line = arena_printf(test_arena, "%s/%s", found.gl_pathv[found.gl_pathc - 1], command);
    globfree(&found);
    ck_assert(g_shell_parse_argv(line, NULL, &arguments, NULL));
    ck_assert(g_spawn_async(folder, arguments, NULL,
                            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                            prepare_child, user, &child, NULL));
    return child;
}

static int find_free_port(void)
{
    int probe = socket(AF_INET, SOCK_STREAM, 0), port = reader_bind_loopback(probe);
    close(probe);
    return port;
}

static const char *ask(const char *address, const char *query, SettingPair setting)
{
    return reader_read(
        &(Reader){.spec = {.postgres = address, .query = query}, .settings = {&setting, setting.key != NULL}});
}

static void check_queries(const char *address)
{
    const SettingPair none = {0};
    ck_assert_str_eq(ask(address,
                         "select * from (values (1, 1.50, 0.1::float8, '007', E'a,\"\\n', true, date '2024-01-02', "
                         "timestamptz '2024-01-02 03:04:05+02'), (null, null, null, null, '', null, null, null), "
                         "(null, null, null, null, null, null, null, null)) t(i, d, f, code, s, b, day, at); ",
                         (SettingPair){"DateStyle", "German"}),
                     "i:int d:decimal(2) f:float code:text s:text b:bool day:date at:timestamp\n"
                     "1|1.50|0.1|007|a,\"\n|true|2024-01-02|2024-01-02 01:04:05\n~|~|~|~||~|~|~\n~|~|~|~|~|~|~|~\n");
    ck_assert_str_eq(ask(address, "select current_setting('work_mem') as m", (SettingPair){"work_mem", "7MB"}),
                     "m:text\n7MB\n");
    ASSERT_HOLDS(ask(address, "select generate_series(1, 50000) as n", none), "\n49999\n50000\n");
    ASSERT_HOLDS(ask(address, "select 1 / (40000 - n) as q from generate_series(1, 50000) n", none),
                 "division by zero");
    ASSERT_HOLDS(ask(address, "select 1) to stdout --", none), "syntax error");
    ASSERT_HOLDS(ask(address, "select 1", (SettingPair){"session_preload_libraries", "none"}), "is not passed on");
    ck_assert(!strstr(ask("password=secret word", "select 1", none), "word\""));
}

TEST(postgres_stops_waiting_for_a_silent_server)
{
    const char *address = arena_printf(test_arena, "host=127.0.0.1 port=%d", reader_start_silent_server());
    ASSERT_HOLDS(ask(address, "select 1", (SettingPair){0}), "cancelled");
}

TEST(postgres_queries)
{
    struct passwd *user = geteuid() == 0 ? getpwnam("nobody") : NULL;
    g_autofree char *folder = g_dir_make_tmp("cuboidfs-postgres-XXXXXX", NULL);
    int port = find_free_port();
    int status;
    ck_assert(!user || chown(folder, user->pw_uid, user->pw_gid) == 0);
    waitpid(start_program(folder, user, "initdb --no-sync --no-locale -E UTF8 -A trust -U tester -D data"), &status, 0);
    ck_assert_int_eq(status, 0);
    GPid server =
        start_program(folder, user, arena_printf(test_arena, "postgres -F -D data -h 127.0.0.1 -k '' -p %d", port));
    const char *address = arena_printf(test_arena, "postgresql://tester@127.0.0.1:%d/postgres", port);
    while (g_str_has_prefix(ask(address, "select 1 as a", (SettingPair){0}), "error") &&
           !waitpid(server, NULL, WNOHANG))
        g_usleep(20000);
    check_queries(address);
    kill(server, SIGQUIT);
    waitpid(server, NULL, 0);
    ASSERT_OK(file_remove_tree(folder, &test_error));
}
