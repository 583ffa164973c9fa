/* Sharing the parts of a read among workers. Each keeps to a file of its own while there are files left, which suits
 * small and compressed ones; then it helps with the others'. */
#include "source/batcher.h"
#include "source/pieces.h"

#include <stdatomic.h>

enum { SAMPLE_FILES = 4, SAMPLE_PIECES = 2, SAMPLE_SHARE = 4 };

/* A part that is being read. */
typedef struct {
    size_t part;
    Input *input;
    void *pieces; /* the format's PieceMaker's state; NULL while the job is being opened */
    unsigned workers;
    bool has_ended; /* it has no more pieces to give */
} Job;

typedef struct {
    Reading reading;
    SourcePart *parts;
    size_t part_count;

    pthread_mutex_t mutex; /* guards the rest, and the jobs' last three fields */
    pthread_cond_t job_opened;
    Job **jobs;
    size_t job_count;
    size_t next_part;
    size_t failed_part; /* SIZE_MAX if none. Earlier parts go on, so that the error is always the first one */
    Error failure;
    Arena *arena;
    Names widest;
} Schedule;

typedef struct {
    Schedule *schedule;
    Batcher *batcher;
    Piece piece;
} Worker;

static void fail_part(Schedule *schedule, Job *job, Error *error)
{
    if (error->code != ERROR_CANCELLED && error->code != ERROR_SHUTDOWN)
        error_place(error, schedule->parts[job->part].file->name, 0);
    pthread_mutex_lock(&schedule->mutex);
    if (job->part < schedule->failed_part ||
        (job->part == schedule->failed_part && error->line && error->line < schedule->failure.line)) {
        schedule->failed_part = job->part;
        schedule->failure = *error;
    }
    pthread_mutex_unlock(&schedule->mutex);
}

static bool is_failed(Schedule *schedule, const Job *job)
{
    pthread_mutex_lock(&schedule->mutex);
    bool failed = schedule->failed_part <= job->part;
    pthread_mutex_unlock(&schedule->mutex);
    return failed;
}

/* Under the mutex. The job with the fewest workers, or NULL; `*may_come` if one is still being opened. */
static Job *find_job_to_help(const Schedule *schedule, bool *may_come)
{
    Job *best = NULL;
    *may_come = false;
    for (size_t i = 0; i < schedule->job_count; i++) {
        Job *job = schedule->jobs[i];
        *may_come |= !job->has_ended && !job->pieces;
        if (!job->has_ended && job->pieces && (!best || job->workers < best->workers))
            best = job;
    }
    return best;
}

/* A job with no pieces yet is the caller's to open. */
static Job *join_job(Schedule *schedule)
{
    Job *job = NULL;
    pthread_mutex_lock(&schedule->mutex);
    if (schedule->next_part < MIN(schedule->part_count, schedule->failed_part)) {
        job = g_new(Job, 1);
        *job = (Job){.part = schedule->next_part++};
        schedule->jobs[schedule->job_count++] = job;
    }
    for (bool may_come; !job && !(job = find_job_to_help(schedule, &may_come)) && may_come;)
        pthread_cond_wait(&schedule->job_opened, &schedule->mutex);
    if (job)
        job->workers++;
    pthread_mutex_unlock(&schedule->mutex);
    return job;
}

/* The other files are looked at only if this one lacks a column, and then once for all. */
static bool bind_input(Schedule *schedule, Input *input, Error *error)
{
    const SourceReceiver *receiver = schedule->reading.receiver;
    if (input_bind(input, receiver->columns, receiver->column_count, error))
        return true;
    if (error->code != ERROR_UNKNOWN_NAME)
        return false;
    pthread_mutex_lock(&schedule->mutex);
    bool ok = schedule->widest.count || describe_widest_file(input->source, schedule->arena, &schedule->widest, error);
    input->widest = schedule->widest;
    pthread_mutex_unlock(&schedule->mutex);
    return ok && input_bind(input, receiver->columns, receiver->column_count, error);
}

static bool open_job(Schedule *schedule, Job *job, Error *error)
{
    const Reading *reading = &schedule->reading;
    SourcePart *part = &schedule->parts[job->part];
    Input *input = job->input = input_open(reading->source, part->file, error);
    if (!input || !bind_input(schedule, input, error))
        return false;
    for (size_t i = 0; input->types && i < input->binding_count; i++) {
        if (input->bindings[i].field != FIELD_NONE)
            inference_suggest(reading->inference, i, input->types[input->bindings[i].field]);
    }
    void *pieces = input->format->pieces->start(input, part, error);
    pthread_mutex_lock(&schedule->mutex);
    job->pieces = pieces;
    pthread_cond_broadcast(&schedule->job_opened);
    pthread_mutex_unlock(&schedule->mutex);
    return pieces;
}

/* The last worker to leave closes the job. */
static void leave_job(Schedule *schedule, Job *job)
{
    pthread_mutex_lock(&schedule->mutex);
    job->has_ended = true;
    bool is_last = --job->workers == 0;
    for (size_t i = 0; is_last && i < schedule->job_count; i++) {
        if (schedule->jobs[i] == job)
            schedule->jobs[i] = schedule->jobs[--schedule->job_count];
    }
    pthread_cond_broadcast(&schedule->job_opened);
    pthread_mutex_unlock(&schedule->mutex);
    if (!is_last)
        return;
    Error error;
    bool is_whole = schedule->reading.kind != READING_SAMPLE && !is_failed(schedule, job);
    if (is_whole && !(job->input->format->pieces->finish(job->pieces, &error) &&
                      content_check_unchanged(job->input->content, &error)))
        fail_part(schedule, job, &error);
    input_close(job->input);
    g_free(job);
}

static bool collect(Worker *worker, const Job *job, Error *error)
{
    return batcher_add(worker->batcher, job->input, job->part, &worker->piece.chunk, error) &&
           batcher_flush(worker->batcher, error);
}

/* A quote that is open on the last line may yet be closed; one that has swallowed lines is an error. */
static bool refuse_open_quote(Worker *worker, const Job *job, Error *error)
{
    Slice text = {worker->piece.open_line.data, worker->piece.open_line.length - 1};
    uint64_t line = worker->piece.chunk.next_line;
    if (scan_count_lines(text, job->input->rules) == 0 || worker->schedule->reading.kind == READING_SAMPLE)
        return reading_reject(&worker->schedule->reading,
                              (SourceReject){job->part, line, "the last line ends within a quote", text, true}, error);
    error_set(error, ERROR_INVALID, "a quote is never closed");
    error_hint(error, "close it, and write each quote within a quoted cell twice");
    return error_place(error, job->input->file->name, line);
}

static bool read_open_line(Worker *worker, const Job *job, Error *error)
{
    Chunk *chunk = &worker->piece.chunk;
    *chunk = (Chunk){.arena = chunk->arena, .next_line = chunk->next_line, .is_last = true, .is_open_line = true};
    if (!scan_text(chunk->arena, worker->piece.open_line, job->input->rules, &chunk->scan, error))
        return false;
    if (chunk->scan.record_count == 0)
        return refuse_open_quote(worker, job, error);
    return scan_index(chunk->arena, &chunk->scan, error) && collect(worker, job, error);
}

/* A file in order of time may start with twelve days whose dates are ambiguous. Looking further spares a second
 * reading of it all. */
static bool has_sampled_enough(const Reading *reading, const Job *job, size_t pieces, uint64_t file_bytes)
{
    return reading->kind == READING_SAMPLE && pieces >= SAMPLE_PIECES &&
           (file_bytes >= job->input->file->bytes / SAMPLE_SHARE || !inference_doubts_order(reading->inference));
}

static bool read_pieces(Worker *worker, const Job *job, Error *error)
{
    const Reading *reading = &worker->schedule->reading;
    uint64_t file_bytes = 0;
    for (size_t i = 0; !has_sampled_enough(reading, job, i, file_bytes) && !is_failed(worker->schedule, job); i++) {
        Piece *piece = &worker->piece;
        arena_reset(piece->chunk.arena);
        *piece = (Piece){.buffer = piece->buffer, .chunk.arena = piece->chunk.arena};
        PieceOutcome outcome = job->input->format->pieces->next(job->pieces, piece, error);
        if (outcome != PIECE_TAKEN)
            return outcome == PIECE_NONE;
        if (!collect(worker, job, error) || (piece->open_line.length && !read_open_line(worker, job, error)))
            return false;
        file_bytes += piece->file_bytes;
        if (reading->receiver->read_bytes)
            atomic_fetch_add(reading->receiver->read_bytes, piece->file_bytes);
    }
    return true;
}

static bool work(void *context, G_GNUC_UNUSED size_t index, unsigned number, Error *error)
{
    Schedule *schedule = context;
    Task *task = schedule->reading.source->task;
    g_autoptr(Arena) arena = arena_new(task);
    g_autoptr(Batcher) batcher = batcher_new(&schedule->reading, number, error);
    Worker worker = {schedule, batcher, {.buffer.budget = task_budget(task), .chunk.arena = arena}};
    bool ok = batcher;
    for (Job *job; ok && (job = join_job(schedule)); leave_job(schedule, job)) {
        ok = (job->pieces || open_job(schedule, job, error)) && read_pieces(&worker, job, error);
        if (!ok)
            fail_part(schedule, job, error);
    }
    buffer_clear(&worker.piece.buffer);
    return ok;
}

static unsigned count_workers(const Reading *reading, const SourcePart *parts, size_t part_count)
{
    enum { BYTES_FOR_A_WORKER = 64 << 10 };
    uint64_t bytes = 0;
    for (size_t i = 0; i < part_count; i++)
        bytes += parts[i].file->path ? MAX(parts[i].file->bytes, BYTES_FOR_A_WORKER / 8) : UINT32_MAX;
    unsigned threads = reading->receiver->in_order ? 1 : task_threads(reading->source->task);
    return (unsigned)MIN(threads, 1 + bytes / BYTES_FOR_A_WORKER);
}

static bool read_parts(Reading reading, SourcePart *parts, size_t part_count, Error *error)
{
    unsigned workers = count_workers(&reading, parts, part_count);
    g_autofree Job **jobs = g_new(Job *, workers);
    g_autoptr(Arena) arena = arena_new(reading.source->task);
    Schedule schedule = {.reading = reading,
                         .arena = arena,
                         .parts = parts,
                         .part_count = part_count,
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .job_opened = PTHREAD_COND_INITIALIZER,
                         .jobs = jobs,
                         .failed_part = SIZE_MAX};
    bool ok = task_parallel_on(reading.source->task, workers, workers, work, &schedule, error);
    if (schedule.failed_part == SIZE_MAX)
        return ok;
    *error = schedule.failure;
    return false;
}

SourceOutcome source_read(const Source *source, SourcePart *parts, size_t part_count, const SourceReceiver *receiver,
                          Error *error)
{
    g_autoptr(Arena) arena = arena_new(source->task);
    Inference *inference = inference_new(arena, source->spec, receiver->columns, receiver->column_count);
    Reading reading = {READING_FILES, source, receiver, inference, PTHREAD_MUTEX_INITIALIZER};
    if (!read_parts(reading, parts, part_count, error))
        return SOURCE_FAILED;
    if (!source->is_split)
        return inference_finish(inference, receiver->columns, error);
    inference_copy_forms(inference, receiver->columns);
    return inference_is_stale(inference) ? SOURCE_AGAIN : SOURCE_DONE;
}

bool source_guess(const Source *source, const SourceFile *files, size_t file_count, SourceColumn *columns,
                  size_t column_count, Error *error)
{
    g_autoptr(Arena) arena = arena_new(source->task);
    Inference *inference = inference_new(arena, source->spec, columns, column_count);
    SourceReceiver receiver = {.columns = columns, .column_count = column_count, .in_order = true};
    SourcePart parts[SAMPLE_FILES];
    size_t part_count = MIN(file_count, SAMPLE_FILES);
    for (size_t i = 0; i < part_count; i++)
        parts[i] = (SourcePart){.file = &files[i ? i * (file_count - 1) / (part_count - 1) : 0]};
    if (!read_parts((Reading){READING_SAMPLE, source, &receiver, inference, PTHREAD_MUTEX_INITIALIZER}, parts,
                    part_count, error))
        return false;
    inference_copy_forms(inference, columns);
    return true;
}
