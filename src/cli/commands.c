#include "cli/commands.h"

#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cuboidfs/kylin.h"
#include "cuboidfs/query.h"
#include "cuboidfs/spark.h"

#include <err.h>
#include <glib.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* `arguments` follow STORE. It may leave a result to print. */
typedef bool Work(CuboidfsRequest *request, char **arguments, const CuboidfsResult **result, CuboidfsError *error);

static void print_error(G_GNUC_UNUSED void *context, const CuboidfsError *error)
{
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    warnx("%s", cuboidfs_error_text(error, text));
}

static void print_result(const CuboidfsResult *result)
{
    if (result->size_bytes == 0)
        return;
    void *mapped = result->data ? NULL : mmap(NULL, result->size_bytes, PROT_READ, MAP_SHARED, result->fd, 0);
    if (mapped == MAP_FAILED || fwrite(result->data ?: mapped, result->size_bytes, 1, stdout) != 1)
        err(EXIT_FAILURE, "cannot write the result");
    if (mapped)
        munmap(mapped, result->size_bytes);
}

static bool work_in(CuboidfsStore *store, Work *work, char **arguments, const CuboidfsResult **result,
                    CuboidfsError *error)
{
    CuboidfsRequest *request = cuboidfs_request_new(store, geteuid());
    interrupt_watch(request);
    bool done = work(request, arguments, result, error);
    interrupt_unwatch();
    cuboidfs_request_free(request);
    return done;
}

static int run(Work *work, char **arguments)
{
    CuboidfsError error;
    const CuboidfsResult *result = NULL;
    CuboidfsStore *store = cuboidfs_open(arguments[0], &(CuboidfsOptions){0}, &error);
    bool done = store && work_in(store, work, arguments + 1, &result, &error);
    if (store)
        cuboidfs_close(store);
    if (!done)
        print_error(NULL, &error);
    interrupt_pass_on();
    if (result)
        print_result(result);
    cuboidfs_result_unref(result);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool build(CuboidfsRequest *request, char **arguments, G_GNUC_UNUSED const CuboidfsResult **result,
                  CuboidfsError *error)
{
    progress_attach(request);
    bool built = cuboidfs_control(request, arguments[0], "build", error);
    progress_clear();
    return built;
}

static void print_step(G_GNUC_UNUSED void *context, const char *name, CuboidfsEntryKind kind)
{
    printf("%s%s\n", name, kind == CUBOIDFS_FOLDER ? "/" : "");
}

static char *without_empty_steps(const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, "/", 0);
    GString *joined = g_string_new(NULL);
    for (char **step = steps; *step; step++)
        if (**step)
            g_string_append_printf(joined, "%s%s", joined->len ? "/" : "", *step);
    return g_string_free(joined, FALSE);
}

static bool query(CuboidfsRequest *request, char **arguments, const CuboidfsResult **result, CuboidfsError *error)
{
    const char *cube = arguments[0];
    g_autofree char *path = without_empty_steps(arguments[1]);
    return cuboidfs_query_lookup(request, cube, path, result, error) &&
           (*result || cuboidfs_query_list(request, cube, path, print_step, NULL, error));
}

static bool sql(CuboidfsRequest *request, char **arguments, const CuboidfsResult **result, CuboidfsError *error)
{
    *result = cuboidfs_sql(request, arguments[0], ".raw.csv", error);
    return *result != NULL;
}

static bool check(CuboidfsRequest *request, G_GNUC_UNUSED char **arguments, G_GNUC_UNUSED const CuboidfsResult **result,
                  CuboidfsError *error)
{
    return cuboidfs_check(request, print_error, NULL, error);
}

int command_build(char **arguments)
{
    return run(build, arguments);
}

int command_query(char **arguments)
{
    return run(query, arguments);
}

int command_sql(char **arguments)
{
    return run(sql, arguments);
}

int command_check(char **arguments)
{
    return run(check, arguments);
}

static void print_line(G_GNUC_UNUSED void *context, const char *line)
{
    puts(line);
}

int command_import_kylin(char **arguments)
{
    CuboidfsError error;
    if (cuboidfs_import_kylin(arguments[0], arguments[1], print_line, NULL, &error))
        return EXIT_SUCCESS;
    print_error(NULL, &error);
    return EXIT_FAILURE;
}

int command_spark_task(char **arguments)
{
    CuboidfsError error;
    size_t index = g_ascii_strtoull(arguments[1], NULL, 10);
    if (cuboidfs_spark_task(arguments[0], index, (unsigned)g_ascii_strtoull(arguments[2], NULL, 10), &error))
        return EXIT_SUCCESS;
    print_error(NULL, &error);
    return EXIT_FAILURE;
}
