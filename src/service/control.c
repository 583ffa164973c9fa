#include "service/control.h"

#include "service/access.h"
#include "service/files.h"
#include "service/job.h"
#include "service/journal.h"
#include "service/work.h"

/* A line, once its verb is known. */
typedef struct {
    CuboidfsRequest *request;
    const char *cube;     /* NULL if the line names none */
    const char *argument; /* NULL if there is none */
    const char *verb;
    bool force, nowait;
    bool is_logged; /* its failure is in errors.log already */
} Command;

typedef enum {
    SCOPE_CUBE, /* the top level takes the cube's name after the verb */
    SCOPE_ANY,
    SCOPE_TOP,
} VerbScope;

typedef struct {
    const char *name;
    const char *argument; /* as the help shows it; in brackets if it may be left out */
    VerbScope scope;
    CuboidfsRight right;
    bool (*run)(Command *command, CuboidfsRight right, Error *error);
    const char *help;
} Verb;

/* Cuts the first word off a trimmed line. NULL if the line is empty. */
static char *take_word(char **line)
{
    char *word = *line, *end = word + strcspn(word, " \t");
    *line = end + strspn(end, " \t");
    *end = '\0';
    return *word ? word : NULL;
}

static bool run_job(Command *command, CuboidfsRight right, Error *error)
{
    CuboidfsRequest *request = command->request;
    View *view = store_check_writable(request->store, error)
                     ? access_view(request, command->cube, right, VIEW_SAVED, error)
                     : NULL;
    command->is_logged = view != NULL;
    return view &&
           job_run(request, view,
                   &(JobOrder){job_kind(command->verb), command->argument, command->force, command->nowait}, error);
}

/* What a `cancel` is aimed at. */
typedef struct {
    const Command *command;
    CuboidfsRight right;
    const char *cube, *id;
    unsigned count;
} Aim;

static bool is_aimed_at(const Aim *aim, const char *cube, const char *id, uid_t actor)
{
    Error ignored;
    CuboidfsRequest *request = aim->command->request;
    if ((aim->cube && g_strcmp0(aim->cube, cube) != 0) || (aim->id && !g_str_equal(aim->id, id)))
        return false;
    return actor == request->uid || cuboidfs_permits(request, cube, aim->right, &ignored);
}

static void cancel_queries(Aim *aim)
{
    CuboidfsStore *store = aim->command->request->store;
    g_autoptr(Arena) arena = arena_new(NULL);
    for (const RunningQuery *query = queries_list(store, arena); query->id; query++) {
        if (is_aimed_at(aim, query->cube, query->id, query->uid)) {
            query_cancel(store, query->id);
            aim->count++;
        }
    }
}

/* Latest first, so that no queued job starts in the place of a cancelled one. */
static void cancel_jobs(Aim *aim)
{
    CuboidfsStore *store = aim->command->request->store;
    g_autoptr(GArray) records = jobs_list(store->jobs, aim->cube);
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
    for (unsigned i = records->len; i-- > 0 && !store->options.read_only;) {
        const JobRecord *record = &g_array_index(records, JobRecord, i);
        g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, record->id);
        if (!job_is_over(record) && is_aimed_at(aim, record->cube, id, (uid_t)record->uid))
            g_array_append_val(ids, record->id);
    }
    jobs_cancel(store->jobs, (const int64_t *)ids->data, ids->len);
    aim->count += ids->len;
}

static bool is_id(const char *word)
{
    const char *digits = word + (*word == 'q');
    return *digits && !digits[strspn(digits, "0123456789")];
}

static bool run_cancel(Command *command, CuboidfsRight right, Error *error)
{
    g_autofree char *words = g_strdup(command->argument ? command->argument : "");
    char *rest = words;
    const char *cube = command->cube || is_id(rest) ? command->cube : take_word(&rest);
    Aim aim = {command, right, cube, *rest ? rest : NULL, 0};
    if (!cuboidfs_permits(command->request, cube, CUBOIDFS_READ, error))
        return false;
    cancel_queries(&aim);
    cancel_jobs(&aim);
    if (aim.count)
        return true;
    if (!aim.id)
        return cuboidfs_permits(command->request, cube, right, error);
    error_set(error, ERROR_INVALID, "nothing that you may cancel has the id \"%s\"", aim.id);
    return error_hint(error, "running.csv lists the ids");
}

static bool run_create(Command *command, CuboidfsRight right, Error *error)
{
    g_autofree char *words = g_strdup(command->argument);
    char *path = words;
    const char *name = take_word(&path);
    if (!*path || strstr(path, "://")) {
        error_set(error, ERROR_INVALID, "\"create\" needs a file, a folder or a glob after the name");
        return error_hint(error, "write: create NAME PATH");
    }
    Command job = *command;
    job.cube = name;
    job.argument = path;
    bool is_done = cube_make(command->request, name, error) && run_job(&job, right, error);
    /* The cube is gone again, and with it a guest's right to see the failures of its jobs. */
    command->is_logged = job.is_logged && !request_is_guest(command->request);
    return is_done;
}

static bool run_shutdown(Command *command, G_GNUC_UNUSED CuboidfsRight right, Error *error)
{
    const CuboidfsOptions *options = &command->request->store->options;
    if (!access_check_owner(command->request, "shut the engine down", error))
        return false;
    if (options->on_shutdown)
        options->on_shutdown(options->context);
    return true;
}

/* clang-format off */
static const Verb verbs[] = {
    {"build", "", SCOPE_CUBE, CUBOIDFS_BUILD, run_job, "brings the cube up to date with its definition and sources"},
    {"refresh", "[RANGE]", SCOPE_CUBE, CUBOIDFS_BUILD, run_job, "reads the sources again, for that time range or all"},
    {"merge", "[RANGE]", SCOPE_CUBE, CUBOIDFS_BUILD, run_job, "merges segments"},
    {"optimize", "", SCOPE_CUBE, CUBOIDFS_BUILD, run_job, "builds the cuboids that recent and saved queries lacked"},
    {"forget", "SOURCE", SCOPE_CUBE, CUBOIDFS_EDIT, run_job, "removes the rows of a source, as sources.csv names it"},
    {"purge", "", SCOPE_CUBE, CUBOIDFS_EDIT, run_job, "removes all data"},
    {"drop", "", SCOPE_CUBE, CUBOIDFS_EDIT, run_job, "removes the cube"},
    {"cancel", "[ID]", SCOPE_ANY, CUBOIDFS_BUILD, run_cancel, "stops a job or a query of running.csv, or all of them"},
    {"create", "NAME PATH", SCOPE_TOP, CUBOIDFS_EDIT, run_create, "drafts a cube from a file, a folder or a glob"},
    {"shutdown", "", SCOPE_TOP, CUBOIDFS_EDIT, run_shutdown, "lets work finish, cancels the rest, and unmounts"},
};
/* clang-format on */

static char *usage(const Verb *verb, bool of_cube)
{
    return g_strchomp(
        g_strdup_printf("%s%s %s", verb->name, verb->scope == SCOPE_CUBE && !of_cube ? " CUBE" : "", verb->argument));
}

void control_print_help(GString *text, bool of_cube)
{
    g_string_append(text, "Write one of these commands to this file:\n\n");
    for (const Verb *verb = verbs; verb < verbs + G_N_ELEMENTS(verbs); verb++) {
        g_autofree char *form = usage(verb, of_cube);
        if (verb->scope != SCOPE_TOP || !of_cube)
            g_string_append_printf(text, "  %-22s%s\n", form, verb->help);
    }
    g_string_append(text,
                    "\nThe write waits for the job and fails if the job fails; errors.log says why. Ctrl-C cancels.\n"
                    "A last word nowait returns at once. force lets a job lose rows that cannot be read again.\n");
}

static const Verb *find_verb(const char *name, Error *error)
{
    const char *names[G_N_ELEMENTS(verbs)];
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_ascii_strcasecmp(verbs[i].name, name) == 0)
            return &verbs[i];
        names[i] = verbs[i].name;
    }
    error_set(error, ERROR_INVALID, "unknown command \"%.200s\"", name);
    error_hint(error, "read this file for the list of commands");
    error_suggest(error, name, names, G_N_ELEMENTS(names));
    return NULL;
}

static bool take_flag(char *line, const char *flag, bool *is_set)
{
    if (!g_str_has_suffix(line, flag))
        return false;
    char *start = line + strlen(line) - strlen(flag);
    if (start > line && !g_ascii_isspace(start[-1]))
        return false;
    *start = '\0';
    g_strchomp(line);
    return *is_set = true;
}

static bool parse_rest(Command *command, const Verb *verb, char *rest, Error *error)
{
    bool of_cube = command->cube;
    if (verb->scope == SCOPE_TOP && of_cube)
        return error_set(error, ERROR_INVALID, "\"%s\" works only in the top-level control", verb->name);
    if (verb->scope == SCOPE_CUBE && !of_cube)
        command->cube = take_word(&rest);
    while (take_flag(rest, "nowait", &command->nowait) || take_flag(rest, "force", &command->force))
        continue;
    command->verb = verb->name;
    command->argument = *rest ? rest : NULL;
    bool fits = *rest ? *verb->argument : !*verb->argument || *verb->argument == '[';
    if (fits && (command->cube || verb->scope != SCOPE_CUBE))
        return true;
    g_autofree char *form = usage(verb, of_cube);
    error_set(error, ERROR_INVALID, "wrong words after \"%s\"", verb->name);
    return error_hint(error, "write: %s", form);
}

bool cuboidfs_control(CuboidfsRequest *request, const char *cube, const char *line, CuboidfsError *error)
{
    g_autofree char *copy = g_strdup(line);
    char *rest = g_strstrip(copy);
    const char *name = take_word(&rest);
    if (!name)
        return true;
    Command command = {.request = request, .cube = cube};
    const Verb *verb = find_verb(name, error);
    if (verb && parse_rest(&command, verb, rest, error) && verb->run(&command, verb->right, error))
        return true;
    g_autofree char *file = cube ? g_strdup_printf("cubes/%s/control", cube) : g_strdup("control");
    error_place(error, file, 0);
    return command.is_logged ? false : request_fail(request, error);
}
