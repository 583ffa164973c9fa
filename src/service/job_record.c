#include "service/job_record.h"

#include "base/file_lock.h"
#include "service/ledger.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>

#define AT(member) offsetof(JobRecord, member)
#define MEMBER(Type, record, offset) (*(Type *)((char *)(record) + (offset)))

/* A line has these, in this order, each followed by a tab. */
static const size_t texts[] = {AT(cube), AT(verb), AT(argument), AT(queue), AT(server), AT(step), AT(error)};
static const size_t numbers[] = {AT(force),      AT(uid),      AT(state),    AT(submitted_us),
                                 AT(started_us), AT(ended_us), AT(permille), AT(error_number)};

const char *job_state_name(JobState state)
{
    static const char *const names[JOB_STATE_COUNT] = {"queued", "running", "done", "failed", "cancelled"};
    return names[state];
}

void job_text_set(char **member, const char *text)
{
    g_free(*member);
    *member = g_strdup(text);
}

JobRecord job_record_copy(const JobRecord *record)
{
    JobRecord copy = *record;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        char **text = &MEMBER(char *, &copy, texts[i]);
        *text = g_strdup(*text ? *text : "");
    }
    return copy;
}

void job_record_clear(JobRecord *record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_clear_pointer(&MEMBER(char *, record, texts[i]), g_free);
}

int64_t job_left_ms(const JobRecord *record)
{
    enum { TELLING_PERMILLE = 20 };
    if (record->state != JOB_RUNNING || record->permille < TELLING_PERMILLE)
        return -1;
    return MAX(g_get_real_time() - record->started_us, 0) / 1000 * (1000 - record->permille) / record->permille;
}

char *job_path(const CuboidfsStore *store, int64_t id, const char *ending)
{
    return g_strdup_printf("%s/jobs/%" G_GINT64_FORMAT ".%s", store->data_path, id, ending);
}

bool job_has_file(const CuboidfsStore *store, int64_t id, const char *ending)
{
    g_autofree char *path = job_path(store, id, ending);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool job_record_append(const File *file, const JobRecord *record, Error *error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *escaped = g_strescape(MEMBER(char *, record, texts[i]), NULL);
        g_string_append_printf(line, "%s\t", escaped);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        g_string_append_printf(line, "%" G_GINT64_FORMAT "\t", MEMBER(int64_t, record, numbers[i]));
    return ledger_append(file, line->str, error);
}

static bool parse_line(const char *line, JobRecord *record)
{
    g_auto(GStrv) fields = g_strsplit(line, "\t", -1);
    if (g_strv_length(fields) < G_N_ELEMENTS(texts) + G_N_ELEMENTS(numbers))
        return false;
    job_record_clear(record);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        MEMBER(char *, record, texts[i]) = g_strcompress(fields[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        MEMBER(int64_t, record, numbers[i]) = g_ascii_strtoll(fields[G_N_ELEMENTS(texts) + i], NULL, 10);
    return true;
}

bool job_record_load(const CuboidfsStore *store, JobRecord *record)
{
    Error ignored;
    g_autofree char *path = job_path(store, record->id, "job");
    g_auto(GStrv) lines = ledger_load(path, &ignored);
    size_t count = lines ? g_strv_length(lines) : 0, sound_count = count;
    while (sound_count && !parse_line(lines[sound_count - 1], record))
        sound_count--;
    /* It may well have ended, so no engine must take it up. */
    if (sound_count && sound_count < count) {
        record->state = JOB_FAILED;
        record->error_number = EIO;
        job_text_set(&record->error, "its record is damaged, so how it ended is not known");
    }
    return sound_count > 0;
}

File *job_record_claim(const CuboidfsStore *store, int64_t id)
{
    g_autofree char *path = job_path(store, id, "job");
    Error ignored;
    return file_open_locked(path, store->options.read_only ? O_RDONLY : O_RDWR, LOCK_EX | LOCK_NB, &ignored);
}

static bool link_as_next(const CuboidfsStore *store, const char *draft, JobRecord *record, Error *error)
{
    for (;; record->id++) {
        g_autofree char *path = job_path(store, record->id, "job");
        if (file_link(draft, path, error))
            return true;
        if (error->code != ERROR_EXISTS)
            return false;
    }
}

/* A record gets its name only once it is locked and filled, so that nobody takes it for an orphan. */
static File *write_draft(const CuboidfsStore *store, const JobRecord *record, Error *error)
{
    g_autofree char *folder = g_build_filename(store->data_path, "jobs", NULL), *unique = g_uuid_string_random();
    g_autofree char *path = g_strdup_printf("%s/.%s", folder, unique);
    g_autoptr(File) file = file_make_folders(folder, error)
                               ? file_open_locked(path, O_RDWR | O_CREAT | O_EXCL, LOCK_EX | LOCK_NB, error)
                               : NULL;
    if (file && job_record_append(file, record, error))
        return g_steal_pointer(&file);
    Error ignored;
    file_remove(path, &ignored);
    return NULL;
}

File *job_record_create(const CuboidfsStore *store, JobRecord *record, Error *error)
{
    g_autoptr(File) file = write_draft(store, record, error);
    if (!file)
        return NULL;
    bool is_made = link_as_next(store, file->path, record, error);
    Error ignored;
    file_remove(file->path, &ignored);
    return is_made ? g_steal_pointer(&file) : NULL;
}

File *job_record_seize(const CuboidfsStore *store, const JobRecord *record)
{
    Error ignored;
    g_autofree char *path = job_path(store, record->id, "job");
    g_autoptr(File) file = write_draft(store, record, &ignored);
    if (!file || file_rename(file->path, path, &ignored))
        return g_steal_pointer(&file);
    file_remove(file->path, &ignored);
    return NULL;
}

bool job_record_touch(const CuboidfsStore *store, int64_t id, const File *file)
{
    g_autofree char *path = job_path(store, id, "job");
    struct stat held, named;
    futimens(file->fd, NULL);
    return fstat(file->fd, &held) != 0 || stat(path, &named) != 0 || held.st_ino == named.st_ino;
}
