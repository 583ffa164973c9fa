#include "cube/wanted.h"

#include "base/file.h"
#include "base/lock.h"
#include "cube/record.h"

#include <xxhash.h>

/* Each half of the log holds this many shapes. When the newer is full, the older is forgotten. */
enum { WANTED_HALF_MAX = 512, WANTED_FILE_BYTES_MAX = 16 << 20 };

/* A shape is kept as one text: an item for each field and aggregate, led by its tag and ended by the separator. */
enum { TAG_GROUPED = 'g', TAG_RANGED = 'r', TAG_PICKED = 'p', TAG_AGGREGATE = 'a' };
#define ITEM_END "\xff"

typedef struct {
    Grain time_grain;
    const Zone *time_zone;
    uint64_t count;
} Tally;

struct WantedLog {
    pthread_mutex_t lock;
    GHashTable *newer, *older; /* from a shape to its Tally */
    bool has_news;
};

typedef struct {
    const Cube *cube;
    char *tags; /* for each field, or 0 */
    char tag;   /* for the fields that are met now */
    bool has_time;
    Tally tally;
} Survey;

static GHashTable *half_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

WantedLog *wanted_log_new(void)
{
    WantedLog *log = g_new(WantedLog, 1);
    *log = (WantedLog){PTHREAD_MUTEX_INITIALIZER, half_new(), half_new(), false};
    return log;
}

void wanted_log_free(WantedLog *log)
{
    if (!log)
        return;
    g_hash_table_unref(log->newer);
    g_hash_table_unref(log->older);
    g_free(log);
}

static void use_field(Survey *survey, uint32_t field)
{
    const CubeExtended *extended = cube_extended_of(survey->cube, field);
    char *tag = &survey->tags[extended ? extended->host_field : field];
    if (*tag != TAG_PICKED && (!*tag || survey->tag != TAG_GROUPED))
        *tag = survey->tag;
}

static void use_time(Survey *survey, Grain grain, const Zone *zone)
{
    survey->tally.time_grain = survey->has_time ? grain_shared(survey->tally.time_grain, grain) : grain;
    survey->tally.time_zone = zone ? zone : survey->tally.time_zone;
    survey->has_time = true;
    use_field(survey, survey->cube->time_field);
}

/* Whether it is the time field, perhaps as wall-clock time or cast from a date. */
static bool is_time(const Cube *cube, const Expr *node, const Zone **zone)
{
    *zone = cube->time_shifts ? zone_utc() : NULL;
    if (node->kind == EXPR_CALL && node->op == OP_TO_LOCAL)
        *zone = node->zone;
    if (node->kind == EXPR_CALL &&
        (node->op == OP_TO_LOCAL || (node->op == OP_CAST && node->type.kind == TYPE_TIMESTAMP)))
        node = node->args[0];
    return cube->has_time && node->kind == EXPR_COLUMN && node->column == cube->time_field;
}

/* No coarser than a day, as the next query will have other constants. */
static Grain grain_of_bound(const Expr *comparison)
{
    const Expr *bound = comparison->args[1];
    if (bound->kind != EXPR_CONSTANT || bound->type.kind != TYPE_TIMESTAMP)
        return GRAIN_NONE;
    int64_t edge_us = (int64_t)bound->value.integer + (comparison->op == OP_LESS_EQUAL || comparison->op == OP_GREATER);
    Grain grain = GRAIN_DAY;
    while (grain > GRAIN_NONE && calendar_floor(edge_us, grain) != edge_us)
        grain--;
    return grain;
}

/* The coarsest bucket of its first operand over which a call is constant. */
static Grain grain_of_call(const Expr *call)
{
    switch (call->op) {
    case OP_TRUNCATE:
        return call->grain;
    case OP_HOUR_OF_DAY:
        return GRAIN_HOUR;
    case OP_DAY_OF_WEEK:
        return GRAIN_DAY;
    case OP_CAST:
        return call->type.kind == TYPE_DATE ? GRAIN_DAY : GRAIN_NONE;
    case OP_LESS:
    case OP_LESS_EQUAL:
    case OP_GREATER:
    case OP_GREATER_EQUAL:
        return grain_of_bound(call);
    default:
        return GRAIN_NONE;
    }
}

static bool survey_node(void *context, const Expr *node)
{
    Survey *survey = context;
    const Zone *zone = NULL;
    if (node->kind == EXPR_CALL && node->arg_count > 0 && is_time(survey->cube, node->args[0], &zone) &&
        grain_of_call(node) != GRAIN_NONE) {
        use_time(survey, grain_of_call(node), zone);
        return false;
    }
    if (node->kind == EXPR_COLUMN && is_time(survey->cube, node, &zone))
        use_time(survey, GRAIN_NONE, NULL);
    else if (node->kind == EXPR_COLUMN)
        use_field(survey, node->column);
    return true;
}

static void survey_filter(Survey *survey, const Expr *filter)
{
    bool is_call = filter->kind == EXPR_CALL;
    if (is_call && filter->op == OP_AND) {
        for (size_t i = 0; i < filter->arg_count; i++)
            survey_filter(survey, filter->args[i]);
        return;
    }
    survey->tag = is_call && (filter->op == OP_EQUAL || filter->op == OP_IN) ? TAG_PICKED : TAG_RANGED;
    expr_walk(filter, survey_node, survey);
}

static void add_item(GString *shape, char tag, const char *text)
{
    g_string_append_c(shape, tag);
    g_string_append(shape, text);
    g_string_append(shape, ITEM_END);
}

static void count_shape(WantedLog *log, const char *shape, Tally seen, uint64_t count)
{
    LOCK_SCOPE(&log->lock);
    Tally *tally = g_hash_table_lookup(log->newer, shape);
    if (!tally) {
        if (g_hash_table_size(log->newer) == WANTED_HALF_MAX) {
            g_hash_table_unref(log->older);
            log->older = log->newer;
            log->newer = half_new();
        }
        const Tally *earlier = g_hash_table_lookup(log->older, shape);
        tally = g_memdup2(earlier ? earlier : &seen, sizeof seen);
        g_hash_table_remove(log->older, shape);
        g_hash_table_insert(log->newer, g_strdup(shape), tally);
    }
    tally->count += count;
    log->has_news = true;
}

/* An intersect_count that is no measure is worked out from a cuboid's keys, whatever values it lists. */
static bool needs_keys(Arena *arena, const Cube *cube, const Expr *aggregate)
{
    return aggregate->aggregate == AGGREGATE_INTERSECT &&
           !cube_find_aggregate(arena, cube, expr_text(arena, aggregate));
}

void wanted_note(WantedLog *log, const Cube *cube, const Expr *filter, const Expr *const *keys, size_t key_count,
                 const Expr *const *aggregates, size_t aggregate_count)
{
    if (!log)
        return;
    g_autoptr(Arena) arena = arena_new(NULL);
    Survey survey = {.cube = cube, .tags = ARENA_NEW(arena, char, cube->field_count), .tag = TAG_GROUPED};
    for (size_t i = 0; i < key_count; i++)
        expr_walk(keys[i], survey_node, &survey);
    for (size_t i = 0; i < aggregate_count; i++) {
        if (needs_keys(arena, cube, aggregates[i]))
            expr_walk(aggregates[i], survey_node, &survey);
    }
    if (filter)
        survey_filter(&survey, filter);

    g_autoptr(GString) shape = g_string_sized_new(256);
    add_item(shape, (char)('0' + survey.tally.time_grain),
             survey.tally.time_zone ? zone_name(survey.tally.time_zone) : "");
    for (size_t i = 0; i < cube->field_count; i++) {
        if (survey.tags[i])
            add_item(shape, survey.tags[i], cube->fields[i].name);
    }
    for (size_t i = 0; i < aggregate_count; i++) {
        if (!needs_keys(arena, cube, aggregates[i]))
            add_item(shape, TAG_AGGREGATE, expr_text(arena, aggregates[i]));
    }
    count_shape(log, shape->str, survey.tally, 1);
}

static const char *const *items_tagged(Arena *arena, char **items, char tag)
{
    const char **texts = ARENA_NEW(arena, const char *, g_strv_length(items) + 1);
    for (size_t count = 0; *items; items++) {
        if (**items == tag)
            texts[count++] = arena_strdup(arena, *items + 1);
    }
    return texts;
}

typedef struct {
    const char *shape;
    const Tally *tally;
} Entry;

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->tally->count != b->tally->count)
        return a->tally->count > b->tally->count ? -1 : 1;
    return strcmp(a->shape, b->shape);
}

static void add_entry(void *shape, void *tally, void *entries)
{
    g_array_append_val(entries, ((Entry){shape, tally}));
}

const WantedCuboid *wanted_list(Arena *arena, WantedLog *log, size_t *count)
{
    LOCK_SCOPE(&log->lock);
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    g_hash_table_foreach(log->newer, add_entry, entries);
    g_hash_table_foreach(log->older, add_entry, entries);
    g_array_sort(entries, compare_entries);
    *count = entries->len;
    WantedCuboid *list = ARENA_NEW(arena, WantedCuboid, *count);
    for (size_t i = 0; i < *count; i++) {
        Entry entry = g_array_index(entries, Entry, i);
        g_auto(GStrv) items = g_strsplit(entry.shape, ITEM_END, -1);
        list[i] = (WantedCuboid){items_tagged(arena, items, TAG_PICKED),
                                 items_tagged(arena, items, TAG_RANGED),
                                 items_tagged(arena, items, TAG_GROUPED),
                                 items_tagged(arena, items, TAG_AGGREGATE),
                                 entry.tally->time_grain,
                                 entry.tally->time_zone,
                                 entry.tally->count};
    }
    return list;
}

/* The file is a checksum, then a SavedLog. */
typedef struct {
    const char *shape, *time_zone;
    Grain time_grain;
    uint64_t count;
} SavedShape;

typedef struct {
    Arena *arena;
    SavedShape *shapes; /* the older half first */
    size_t count;
} SavedLog;

/* clang-format off */
static const RecordType shape_record = RECORD_TYPE(SavedShape,
    RECORD_TEXT(SavedShape, shape),
    RECORD_TEXT(SavedShape, time_zone),
    RECORD_NUMBER(SavedShape, time_grain),
    RECORD_NUMBER(SavedShape, count),
);
/* clang-format on */
static const RecordType log_record = RECORD_TYPE(SavedLog, RECORD_LIST(SavedLog, shapes, count, shape_record));

static const SavedLog *load_saved(Arena *arena, const char *path, Error *error)
{
    size_t length = 0;
    uint64_t checksum = 0;
    g_autofree char *bytes = file_load(path, WANTED_FILE_BYTES_MAX, &length, error);
    if (!bytes)
        return NULL;
    size_t head = MIN(length, sizeof checksum);
    memcpy(&checksum, bytes, head);
    Slice content = {bytes + head, length - head};
    if (XXH3_64bits(content.data, content.length) == checksum)
        return record_decode(arena, &log_record, content, error);
    error_set(error, ERROR_DAMAGED, "the stored file is damaged: it fails its checksum");
    error_hint(error, "remove it; it only tells optimize of recent queries");
    error_place(error, path, 0);
    return NULL;
}

bool wanted_log_verify(const char *path, Error *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    return load_saved(arena, path, error) != NULL;
}

void wanted_log_load(WantedLog *log, const char *path)
{
    Error ignored;
    g_autoptr(Arena) arena = arena_new(NULL);
    const SavedLog *saved = load_saved(arena, path, &ignored);
    for (size_t i = 0; saved && i < saved->count; i++) {
        SavedShape shape = saved->shapes[i];
        Tally tally = {shape.time_grain, shape.time_zone ? zone_find(shape.time_zone, &ignored) : NULL, 0};
        count_shape(log, shape.shape, tally, shape.count);
    }
    log->has_news = false;
}

static void add_saved(void *shape, void *tally, void *context)
{
    SavedLog *saved = context;
    const Tally *seen = tally;
    ARENA_PUSH(saved->arena, saved->shapes, saved->count,
               (SavedShape){shape, seen->time_zone ? zone_name(seen->time_zone) : NULL, seen->time_grain, seen->count});
}

bool wanted_log_save(WantedLog *log, const char *path, Error *error)
{
    LOCK_SCOPE(&log->lock);
    if (!log->has_news)
        return true;
    g_autoptr(Arena) arena = arena_new(NULL);
    SavedLog saved = {.arena = arena};
    g_hash_table_foreach(log->older, add_saved, &saved);
    g_hash_table_foreach(log->newer, add_saved, &saved);
    Slice content = record_encode(arena, &log_record, &saved);
    uint64_t checksum = XXH3_64bits(content.data, content.length);
    char *bytes = arena_alloc(arena, sizeof checksum + content.length);
    memcpy(mempcpy(bytes, &checksum, sizeof checksum), content.data, content.length);
    return file_save(path, bytes, sizeof checksum + content.length, error);
}
