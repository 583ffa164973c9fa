#include "build/spark/application.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_CHUNK_BYTES = 16 << 10, STOP_POLL_US = 10000, STOP_POLLS_MAX = 500, CANCEL_POLLS_MAX = 100 };

/* The driver is part of the program, so the two cannot differ in version. */
extern const char spark_driver_text[];
__asm__(".pushsection .rodata\n"
        "spark_driver_text: .incbin \"build/spark/driver.py\"\n"
        ".byte 0\n"
        ".popsection");

struct Application {
    const Build *build;
    pid_t pid; /* it leads a process group */
    File *output;
    uint64_t logged_bytes;
};

/* Leaves it to be reaped, so that its number is not used again. */
static bool has_ended(const Application *application)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)application->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* A cancelled job must end within a shutdown's cancel period. */
static int polls_allowed(const Application *application)
{
    Error ignored;
    return task_check(application->build->task, &ignored) ? STOP_POLLS_MAX : CANCEL_POLLS_MAX;
}

static void stop(void *object)
{
    Application *application = object;
    if (application->pid) {
        build_step(application->build, "stop Spark");
        killpg(application->pid, SIGTERM);
        for (int polls = 0; polls < polls_allowed(application) && !has_ended(application); polls++)
            g_usleep(STOP_POLL_US);
        killpg(application->pid, SIGKILL);
        waitpid(application->pid, NULL, 0);
    }
    file_close(application->output);
}

static void prepare_child(void *unused G_GNUC_UNUSED)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

/* Any user can read a command line. Options of the driver's JVM are needed before the driver could set them. */
static bool goes_by_environment(const SettingPair *pair)
{
    return settings_name_secret(pair->key) && !g_str_has_prefix(pair->key, "spark.driver.");
}

static char **environment(const Build *build)
{
    SettingPairs conf = build->request->settings->spark.conf;
    char **variables = g_get_environ();
    for (size_t i = 0; i < conf.count; i++) {
        if (goes_by_environment(&conf.items[i]))
            variables =
                g_environ_setenv(variables, arena_printf(build->arena, "CUBOIDFS_SECRET_%zu", i),
                                 arena_printf(build->arena, "%s=%s", conf.items[i].key, conf.items[i].value), true);
    }
    return arena_own(build->arena, variables, (GDestroyNotify)g_strfreev);
}

static const char **command_line(const Build *build, const char *driver, const char *folder)
{
    Arena *arena = build->arena;
    SettingPairs conf = build->request->settings->spark.conf;
    const char *name = arena_printf(arena, "cuboidfs %s", build->request->site.name);
    const char *first[] = {"spark-submit", "--deploy-mode", "client", "--name", name};
    const char *last[] = {driver, arena_own(arena, g_file_read_link("/proc/self/exe", NULL), g_free), folder, NULL};
    const char **words = ARENA_NEW(arena, const char *, G_N_ELEMENTS(first) + 2 * conf.count + G_N_ELEMENTS(last));
    const char **next = mempcpy(words, first, sizeof first);
    for (const SettingPair *pair = conf.items; pair < conf.items + conf.count; pair++) {
        if (goes_by_environment(pair))
            continue;
        *next++ = "--conf";
        *next++ = arena_printf(arena, "%s=%s", pair->key, pair->value);
    }
    memcpy((void *)next, last, sizeof last);
    return words;
}

Application *application_start(const Build *build, const char *folder, Error *error)
{
    Application *application = arena_own(build->arena, ARENA_NEW(build->arena, Application, 1), stop);
    const char *driver = arena_printf(build->arena, "%s/driver.py", folder);
    application->build = build;
    application->output = file_open_scratch(folder, error);
    if (!application->output || !file_save(driver, spark_driver_text, strlen(spark_driver_text), error))
        return NULL;
    g_autoptr(GError) failure = NULL;
    int output = application->output->fd;
    if (g_spawn_async_with_fds(folder, (char **)command_line(build, driver, folder), environment(build),
                               G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL, &application->pid,
                               -1, output, output, &failure))
        return application;
    error_set(error, ERROR_INVALID, "Spark cannot be started: %s", failure->message);
    error_hint(error, "put spark-submit on the PATH of cuboidfs, or set build.engine = local");
    return NULL;
}

/* Leaves out Spark's chatter and the frames of Java's stack traces. */
static void log_line(const Build *build, Slice text)
{
    g_autoptr(GString) line = g_string_new_len(text.data, (gssize)text.length);
    if (!line->len || *line->str == '\t' || strstr(line->str, " INFO "))
        return;
    SettingPairs conf = build->request->settings->spark.conf;
    for (const SettingPair *pair = conf.items; pair < conf.items + conf.count; pair++) {
        if (setting_is_secret(*pair))
            g_string_replace(line, pair->value, "********", 0);
    }
    build_log(build, "spark-submit: %s", line->str);
}

/* Until the output is whole, a last line waits for its end. */
static bool log_output(Application *application, bool is_whole, Error *error)
{
    for (;;) {
        char chunk[OUTPUT_CHUNK_BYTES];
        size_t bytes = 0;
        if (!file_read(application->output, chunk, sizeof chunk, application->logged_bytes, &bytes, error))
            return false;
        const char *end = memchr(chunk, '\n', bytes);
        if (!bytes || (!end && !is_whole && bytes < sizeof chunk))
            return true;
        log_line(application->build, (Slice){chunk, end ? (size_t)(end - chunk) : bytes});
        application->logged_bytes += end ? (size_t)(end - chunk) + 1 : bytes;
    }
}

bool application_check(Application *application, Error *error)
{
    bool is_over = has_ended(application);
    if (!log_output(application, is_over, error))
        return false;
    if (!is_over)
        return true;
    error_set(error, ERROR_INVALID, "the Spark application failed");
    return error_hint(error, "the job's log in jobs/ has what spark-submit said");
}
