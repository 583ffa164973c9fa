#include "build/absorb.h"

#include "build/change.h"
#include "build/feed.h"
#include "build/ingest_log.h"
#include "build/replay.h"
#include "build/segments.h"

#include <inttypes.h>

enum { CHUNK_BYTES_MAX = 4 << 20, CHUNKS_IN_MEMORY = 32, POLL_MS = 100, SILENT_POLLS_MAX = 50 };

/* Line numbers; both ends are included. */
typedef struct {
    uint64_t first, last;
} Stretch;

static const Stretch EVERY_LINE = {0, UINT64_MAX}, NO_LINE = {1, 0};

/* Lines that go in with one commit, or none. */
typedef struct Delivery Delivery;
struct Delivery {
    const BuildRequest *request;
    /* Gives the loader the lines, and moves the state's positions in the streams past them. */
    SourceOutcome (*give)(Delivery *delivery, Error *error);
    Slice batch;             /* what `give` reads: records of the ingest log, */
    const Feed *feed;        /* messages, */
    const CubeState *newest; /* or what a deputy committed. That goes into `change`, and makes no commit */
    Build *change;
    GHashTable *failures, *conflicts; /* refusals */

    /* Of the running attempt. */
    Build *build;
    Loader *loader;
    Stretch tried, given;
};

static const char *find_cause(const Delivery *delivery, uint64_t line)
{
    const char *cause = g_hash_table_lookup(delivery->failures, &line);
    return cause ? cause : g_hash_table_lookup(delivery->conflicts, &line);
}

static SourceOutcome give_lines(Delivery *delivery, EventLines events, Error *error)
{
    EventLines run = events;
    run.text.length = 0;
    bool has_refusals = g_hash_table_size(delivery->failures) || g_hash_table_size(delivery->conflicts);
    size_t index = 0;
    for (const char *at = events.text.data, *end = at + events.text.length; at < end; index++) {
        Slice line = {at, (size_t)((const char *)memchr(at, '\n', (size_t)(end - at)) - at)};
        uint64_t number = events.lines ? (uint64_t)events.lines[index] : ++delivery->given.last;
        at += line.length + 1;
        bool is_tried = number >= delivery->tried.first && number <= delivery->tried.last;
        const char *cause = is_tried && has_refusals ? find_cause(delivery, number) : NULL;
        if (is_tried && !cause) {
            run.text.length += line.length + 1;
            continue;
        }
        SourceOutcome outcome = loader_add_events(delivery->loader, run, error);
        if (outcome != SOURCE_DONE)
            return outcome;
        if (cause && !loader_reject(delivery->loader, events.stream->id, number, line, cause, error))
            return SOURCE_FAILED;
        run = (EventLines){events.stream, {at, 0}, events.lines ? events.lines + index + 1 : NULL, number + 1};
    }
    return loader_add_events(delivery->loader, run, error);
}

/* A stream gets a new entry whenever the source's columns change, so that its old CSV lines keep their meaning.
 * Moves the state's entries. */
static const SourceState *find_stream(const Build *build, const char *name, const char *const *header, char delimiter)
{
    SourcesState *sources = &build->state->sources;
    for (size_t i = sources->entry_count; i-- > 0;) {
        const SourceState *entry = &sources->entries[i];
        if (entry->standing == STANDING_STREAM && strcmp(entry->name, name) == 0 && entry->delimiter == delimiter &&
            g_strv_equal(entry->header, header))
            return entry;
    }
    SourceState entry = {.standing = STANDING_STREAM, .name = name, .header = header, .delimiter = delimiter};
    return sources_add(build->arena, sources, entry);
}

static const SourceState *current_stream(const Build *build, const char *name)
{
    return find_stream(build, name, build->state->sources.header, build->state->sources.delimiter);
}

static SourceOutcome give_new_lines(Delivery *delivery, const SourceState *stream, Slice text, Error *error)
{
    return give_lines(delivery, (EventLines){stream, text, .first_line = delivery->given.last + 1}, error);
}

static SourceOutcome give_batch(Delivery *delivery, Error *error)
{
    const Build *build = delivery->build;
    const SourceState *stream = current_stream(build, INGEST_NAME);
    build->state->sources.ingest_batches = build->old->sources.ingest_batches + 1;
    g_auto(Buffer) chunk = {.budget = task_budget(build->task)};
    size_t chunk_bytes = MIN(budget_free_bytes(chunk.budget) / CHUNKS_IN_MEMORY, CHUNK_BYTES_MAX);
    SourceOutcome outcome = SOURCE_DONE;
    for (Slice rest = delivery->batch, lines; outcome == SOURCE_DONE && rest.length;) {
        bool is_sound = ingest_log_next(&rest, &lines);
        if (!task_check(build->task, error) ||
            !(is_sound ? buffer_append(&chunk, lines.data, lines.length, error)
                       : loader_reject(delivery->loader, stream->id, ++delivery->given.last, lines,
                                       "these lines were cut short by a crash, or damaged", error)))
            return SOURCE_FAILED;
        if (chunk.length > chunk_bytes || (chunk.length && !rest.length)) {
            outcome = give_new_lines(delivery, stream, (Slice){chunk.data, chunk.length}, error);
            chunk.length = 0;
        }
    }
    return outcome;
}

static SourceOutcome give_messages(Delivery *delivery, Error *error)
{
    const Build *build = delivery->build;
    SourcesState *sources = &build->state->sources;
    sources->gap_count = build->old->sources.gap_count;
    feed_advance(delivery->feed, build->arena, sources);
    const SourceState *stream = current_stream(build, arena_printf(build->arena, "kafka:%s", sources->topic));
    return give_new_lines(delivery, stream, feed_batch(delivery->feed, build->definition, &build->old->sources)->lines,
                          error);
}

static SourceOutcome take_missed_lines(void *context, EventLines events, Error *error)
{
    Delivery *delivery = context;
    const SourceState *stream = events.stream;
    events.stream = find_stream(delivery->build, stream->name, stream->header, stream->delimiter);
    return give_lines(delivery, events, error);
}

static bool take_missed_reject(void *context, const SourceState *stream, uint64_t line, Slice text, const char *cause,
                               Error *error)
{
    const Delivery *delivery = context;
    stream = find_stream(delivery->build, stream->name, stream->header, stream->delimiter);
    return loader_reject(delivery->loader, stream->id, line, text, cause, error);
}

static SourceOutcome give_missed(Delivery *delivery, Error *error)
{
    const CubeState *newest = delivery->newest;
    Replay replay = {delivery->build, newest, delivery->given.last, take_missed_lines, take_missed_reject, delivery};
    delivery->given.last = newest->sources.event_count;
    return replay_run(&replay, error);
}

static SourceOutcome give_content(void *context, Loader *loader, Error *error)
{
    Delivery *delivery = context;
    uint64_t event_count = delivery->build->old->sources.event_count;
    delivery->loader = loader;
    delivery->given = (Stretch){event_count + 1, event_count};
    return delivery->give(delivery, error);
}

static bool load_delivery(Delivery *delivery, Build *build, Error *error)
{
    CubeState *state = build->state;
    Columns columns = columns_new(build->arena, state->column_count);
    for (const StoredColumn *held = state->columns; held < state->columns + state->column_count; held++) {
        ColumnWish wish = {NULL, held->name, {.is_used = true, .is_time = held->is_time}, held};
        if (!columns_add(&columns, build->definition, wish, error))
            return false;
    }
    delivery->build = build;
    Source source = build_source(build, &build->definition->source);
    Load load = {
        build, build->arena, &source, &columns, .keeps_codes = true, .feed = give_content, .context = delivery};
    Loaded loaded;
    if (!load_run(&load, &loaded, error))
        return false;
    state->sources.event_count = delivery->given.last;
    return segments_add(build, &loaded, error);
}

/* Has an effect only if it tries every line. Attempts are made many times a second, so they report to no one. */
static bool attempt(Delivery *delivery, Stretch tried, Error *error)
{
    Build *change = delivery->change;
    BuildRequest request = *delivery->request;
    request.verb = BUILD_ABSORB;
    request.is_hurried |= change != NULL;
    request.observer = (BuildObserver){0};
    g_auto(Build) build = {0};
    if (change ? !change_continue(&build, &request, change->state, error)
               : !change_begin(&build, &request, NULL, error))
        return false;
    build.refusals = delivery->conflicts;
    delivery->tried = tried;
    if (!load_delivery(delivery, &build, error) || !change_complete(&build, error))
        return false;
    if (tried.last != EVERY_LINE.last)
        return true;
    if (!change)
        return change_commit(&build, error);
    change->state = state_copy(change->arena, build.state);
    return true;
}

static bool may_be_a_row(const Error *error)
{
    return error->code == ERROR_INVALID || error->code == ERROR_LIMIT;
}

/* A row can be well formed and still make an expression fail. Halving finds each such row. */
static bool refuse_failures(Delivery *delivery, Stretch lines, Error *error)
{
    if (attempt(delivery, lines, error))
        return true;
    if (!may_be_a_row(error) || lines.first > lines.last)
        return false;
    if (lines.first == lines.last) {
        refusals_add(delivery->failures, lines.first, error->message);
        return true;
    }
    uint64_t middle = lines.first + (lines.last - lines.first) / 2;
    return refuse_failures(delivery, (Stretch){lines.first, middle}, error) &&
           refuse_failures(delivery, (Stretch){middle + 1, lines.last}, error);
}

/* Returns whether it found more. The fault lies with the lines only if there is none without them. */
static bool find_failures(Delivery *delivery)
{
    Stretch all = delivery->given;
    Error ignored;
    unsigned known = g_hash_table_size(delivery->failures);
    bool is_searched = attempt(delivery, NO_LINE, &ignored) && refuse_failures(delivery, all, &ignored);
    /* A line may have conflicted only with one that is refused now. */
    g_hash_table_remove_all(delivery->conflicts);
    return is_searched && g_hash_table_size(delivery->failures) > known;
}

static bool deliver(Delivery delivery, Error *error)
{
    g_autoptr(GHashTable) failures = refusals_new();
    g_autoptr(GHashTable) conflicts = refusals_new();
    delivery.failures = failures;
    delivery.conflicts = conflicts;
    delivery.given = NO_LINE;
    for (;;) {
        unsigned known = g_hash_table_size(conflicts);
        if (attempt(&delivery, EVERY_LINE, error))
            return true;
        if (!may_be_a_row(error) || (g_hash_table_size(conflicts) == known && !find_failures(&delivery)))
            return false;
    }
}

/* Sets `found` if there was a batch. */
static bool absorb_batch(const BuildRequest *request, bool *found, Error *error)
{
    const char *path = request->site.ingest_path;
    g_auto(Build) build = {0};
    g_autoptr(GMappedFile) batch = NULL;
    if (!change_begin(&build, request, NULL, error) ||
        (build.definition &&
         !ingest_log_take(path, build.generation, build.old->sources.ingest_batches, &batch, error)))
        return false;
    *found = batch;
    if (!batch)
        return true;
    Slice content = {g_mapped_file_get_contents(batch), g_mapped_file_get_length(batch)};
    return deliver((Delivery){request, give_batch, .batch = content}, error) &&
           ingest_log_discard(path, build.old->sources.ingest_batches + 1, error);
}

/* Twice, since a batch that a failure left behind comes before the log. */
bool absorb_ingested(const BuildRequest *request, Error *error)
{
    bool found = true;
    for (int round = 0; round < 2 && found && ingest_is_pending(request->site.ingest_path); round++) {
        if (!absorb_batch(request, &found, error))
            return false;
    }
    return true;
}

bool absorb_feed(const BuildRequest *request, const Feed *feed, Error *error)
{
    g_auto(Build) build = {0};
    if (!change_begin(&build, request, NULL, error))
        return false;
    const KafkaBatch *batch = build.definition ? feed_batch(feed, build.definition, &build.old->sources) : NULL;
    if (!batch)
        return true;
    for (const KafkaGap *gap = batch->gaps; gap < batch->gaps + batch->gap_count; gap++)
        build_log(&build, "the broker dropped offsets %" PRId64 " to %" PRId64 " of partition %" PRId32 " unread",
                  gap->first, gap->end - 1, gap->partition);
    return deliver((Delivery){request, give_messages, .feed = feed}, error);
}

bool absorb_poll(const BuildRequest *request, Feed *feed, bool *has_news, Error *error)
{
    g_autoptr(Cube) cube = cube_open(request->site.folder, request->site.name, task_budget(request->task), error);
    return cube && task_check(request->task, error) &&
           feed_wait(feed, cube, request->settings, POLL_MS, has_news, error) &&
           (!*has_news || absorb_feed(request, feed, error));
}

bool absorb_topic(const BuildRequest *request, Error *error)
{
    g_autoptr(Feed) feed = feed_new(request->task);
    for (int silent_polls = 0; silent_polls < SILENT_POLLS_MAX && !feed_is_caught_up(feed);) {
        bool has_news = false;
        if (!absorb_poll(request, feed, &has_news, error) || !absorb_ingested(request, error))
            return false;
        silent_polls = has_news ? 0 : silent_polls + 1;
    }
    if (!feed_is_caught_up(feed))
        build_log(&(Build){.request = request}, "the broker does not answer; a mount will go on trying");
    return true;
}

static void take_positions(SourcesState *sources, const SourcesState *newest)
{
    sources->ingest_batches = newest->ingest_batches;
    if (g_strcmp0(sources->topic, newest->topic) != 0)
        return;
    sources->positions = newest->positions;
    sources->position_count = newest->position_count;
    sources->gaps = newest->gaps;
    sources->gap_count = newest->gap_count;
}

bool absorb_missed(Build *change, Error *error)
{
    if (!generation_is_outdated(change->generation))
        return true;
    g_auto(Build) newest = {0};
    if (!change_begin(&newest, change->request, NULL, error))
        return false;
    const CubeState *state = state_copy(change->arena, newest.old);
    take_positions(&change->state->sources, &state->sources);
    uint64_t missed = state->sources.event_count - change->state->sources.event_count;
    if (missed)
        build_log(change, "adding the %" PRIu64 " lines that were streamed meanwhile", missed);
    return !missed || deliver((Delivery){change->request, give_missed, .newest = state, .change = change}, error);
}
