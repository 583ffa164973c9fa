#include "build/absorb.h"

#include "build/change.h"
#include "build/feed.h"
#include "build/ingest_log.h"
#include "build/segments.h"

#include <inttypes.h>

enum { CHUNK_BYTES = 4 << 20, POLL_MS = 100, SILENT_POLLS_MAX = 50 };

/* Line numbers; both ends are included. */
typedef struct {
    uint64_t first, last;
} Stretch;

static const Stretch EVERY_LINE = {0, UINT64_MAX};

/* Lines that go in with one commit, or none. */
typedef struct {
    const BuildRequest *request;
    const Feed *feed; /* NULL for a batch of the ingest log */
    Slice content;
    GHashTable *failures, *conflicts; /* refusals */

    /* Of the running attempt. */
    Build *build;
    Stretch tried;
    const SourceState *stream;
    uint64_t first_line, next_line;
} Delivery;

static const char *find_cause(const Delivery *delivery, uint64_t line)
{
    const char *cause = g_hash_table_lookup(delivery->failures, &line);
    return cause ? cause : g_hash_table_lookup(delivery->conflicts, &line);
}

static SourceOutcome give_lines(Delivery *delivery, Slice text, Loader *loader, Error *error)
{
    EventLines run = {delivery->stream, {text.data, 0}, .first_line = delivery->next_line};
    bool has_refusals = g_hash_table_size(delivery->failures) || g_hash_table_size(delivery->conflicts);
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        Slice line = {at, (size_t)((const char *)memchr(at, '\n', (size_t)(end - at)) - at)};
        uint64_t number = delivery->next_line++;
        at += line.length + 1;
        bool is_tried = number >= delivery->tried.first && number <= delivery->tried.last;
        const char *cause = is_tried && has_refusals ? find_cause(delivery, number) : NULL;
        if (is_tried && !cause) {
            run.text.length += line.length + 1;
            continue;
        }
        SourceOutcome outcome = loader_add_events(loader, run, error);
        if (outcome != SOURCE_DONE)
            return outcome;
        if (cause && !loader_reject(loader, delivery->stream->id, number, line, cause, error))
            return SOURCE_FAILED;
        run = (EventLines){delivery->stream, {at, 0}, .first_line = number + 1};
    }
    return loader_add_events(loader, run, error);
}

static SourceOutcome give_records(Delivery *delivery, Loader *loader, Error *error)
{
    g_auto(Buffer) chunk = {.budget = task_budget(delivery->build->task)};
    SourceOutcome outcome = SOURCE_DONE;
    for (Slice rest = delivery->content, lines; outcome == SOURCE_DONE && rest.length;) {
        bool is_sound = ingest_log_next(&rest, &lines);
        if (!task_check(delivery->build->task, error) ||
            !(is_sound ? buffer_append(&chunk, lines.data, lines.length, error)
                       : loader_reject(loader, delivery->stream->id, delivery->next_line, lines,
                                       "these lines were cut short by a crash, or damaged", error)))
            return SOURCE_FAILED;
        if (chunk.length >= CHUNK_BYTES || (chunk.length && !rest.length)) {
            outcome = give_lines(delivery, (Slice){chunk.data, chunk.length}, loader, error);
            chunk.length = 0;
        }
    }
    return outcome;
}

static SourceOutcome give_content(void *context, Loader *loader, Error *error)
{
    Delivery *delivery = context;
    delivery->next_line = delivery->first_line;
    return delivery->feed ? give_lines(delivery, delivery->content, loader, error)
                          : give_records(delivery, loader, error);
}

/* A stream gets a new entry whenever the source's columns change, so that its old CSV lines keep their meaning. */
static const SourceState *find_stream(const Build *build, const char *name)
{
    SourcesState *sources = &build->state->sources;
    for (size_t i = sources->entry_count; i-- > 0;) {
        const SourceState *entry = &sources->entries[i];
        if (entry->standing == STANDING_STREAM && strcmp(entry->name, name) == 0 &&
            entry->delimiter == sources->delimiter && g_strv_equal(entry->header, sources->header))
            return entry;
    }
    SourceState entry = {
        .standing = STANDING_STREAM, .name = name, .header = sources->header, .delimiter = sources->delimiter};
    return sources_add(build->arena, sources, entry);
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
    const char *name = delivery->feed ? arena_printf(build->arena, "kafka:%s", state->sources.topic) : INGEST_NAME;
    delivery->build = build;
    delivery->stream = find_stream(build, name);
    delivery->first_line = state->sources.event_count + 1;
    Source source = build_source(build, &build->definition->source);
    Load load = {
        build, build->arena, &source, &columns, .keeps_codes = true, .feed = give_content, .context = delivery};
    Loaded loaded;
    if (!load_run(&load, &loaded, error))
        return false;
    state->sources.event_count = delivery->next_line - 1;
    return segments_add(build, &loaded, error);
}

/* Commits only if it tries every line. Attempts are made many times a second, so they report to no one. */
static bool attempt(Delivery *delivery, Stretch tried, Error *error)
{
    BuildRequest request = *delivery->request;
    request.verb = BUILD_ABSORB;
    request.observer = (BuildObserver){0};
    g_auto(Build) build = {0};
    if (!change_begin(&build, &request, NULL, error))
        return false;
    build.refusals = delivery->conflicts;
    delivery->tried = tried;
    if (delivery->feed)
        feed_advance(delivery->feed, build.arena, &build.state->sources);
    else
        build.state->sources.ingest_batches++;
    return load_delivery(delivery, &build, error) && change_complete(&build, error) &&
           (tried.last != EVERY_LINE.last || change_commit(&build, error));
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
    Stretch all = {delivery->first_line, delivery->next_line - 1}, none = {1, 0};
    Error ignored;
    unsigned known = g_hash_table_size(delivery->failures);
    bool is_searched = attempt(delivery, none, &ignored) && refuse_failures(delivery, all, &ignored);
    /* A line may have conflicted only with one that is refused now. */
    g_hash_table_remove_all(delivery->conflicts);
    return is_searched && g_hash_table_size(delivery->failures) > known;
}

static bool deliver(const BuildRequest *request, const Feed *feed, Slice content, Error *error)
{
    g_autoptr(GHashTable) failures = refusals_new();
    g_autoptr(GHashTable) conflicts = refusals_new();
    Delivery delivery = {request, feed, content, failures, conflicts, .first_line = 1, .next_line = 1};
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
        (build.definition && !ingest_log_take(path, build.old->sources.ingest_batches, &batch, error)))
        return false;
    *found = batch;
    if (!batch)
        return true;
    Slice content = {g_mapped_file_get_contents(batch), g_mapped_file_get_length(batch)};
    return deliver(request, NULL, content, error) &&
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
    return deliver(request, feed, batch->lines, error);
}

bool absorb_topic(const BuildRequest *request, Error *error)
{
    g_autoptr(Feed) feed = feed_new(request->task);
    for (int silent_polls = 0; silent_polls < SILENT_POLLS_MAX && !feed_is_caught_up(feed);) {
        g_autoptr(Cube) cube = cube_open(request->site.folder, request->site.name, task_budget(request->task), error);
        bool has_news = false;
        if (!cube || !task_check(request->task, error) ||
            !feed_wait(feed, cube, request->settings, POLL_MS, &has_news, error) ||
            (has_news && !absorb_feed(request, feed, error)))
            return false;
        silent_polls = has_news ? 0 : silent_polls + 1;
    }
    if (!feed_is_caught_up(feed))
        build_log(&(Build){.request = request}, "the broker does not answer; a mount will go on trying");
    return true;
}
