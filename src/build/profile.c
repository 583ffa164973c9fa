#include "build/profile.h"

#include "base/lock.h"
#include "base/number.h"

#include <xxhash.h>

/* Values are counted in about so many rows, in a bitmap of their hashes that stays nearly empty. */
enum { COUNTED_ROWS = 50000, COUNTED_FILES_MAX = 50, SEEN_BITS = 1 << 19 };

typedef struct {
    Profile profile;
    uint64_t **seen; /* for each column */
    int64_t counted_lines;
    pthread_mutex_t lock; /* guards all of the above while rows are read */
} Profiler;

static void count_values(ColumnProfile *column, uint64_t *seen, const Vector *vector, size_t count)
{
    for (size_t row = 0; row < count && vector->type.kind != TYPE_NULL; row++) {
        if (vector_is_null(vector, row))
            continue;
        bool is_text = vector->type.kind == TYPE_TEXT;
        Slice bytes = is_text ? vector->texts[row] : (Slice){(const char *)&vector->integers[row], sizeof(int64_t)};
        uint64_t bit = XXH3_64bits(bytes.data, bytes.length) % SEEN_BITS;
        column->value_count++;
        column->distinct_count += !(seen[bit / 64] >> bit % 64 & 1);
        column->text_bytes += is_text ? bytes.length : 0;
        seen[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

static void measure_numbers(ColumnProfile *column, const Vector *vector, size_t count)
{
    int64_t one = (int64_t)decimal_power(vector->type.scale);
    for (size_t row = 0; row < count && type_is_exact(vector->type) && !column->has_fractions; row++) {
        if (vector_is_null(vector, row))
            continue;
        column->has_fractions = one > 1 && vector->integers[row] % one != 0;
        column->least = MIN(column->least, vector->integers[row]);
        column->most = MAX(column->most, vector->integers[row]);
    }
}

static bool take_batch(void *context, const SourceBatch *batch, G_GNUC_UNUSED Error *error)
{
    Profiler *profiler = context;
    LOCK_SCOPE(&profiler->lock);
    for (size_t i = 0; i < profiler->profile.column_count; i++) {
        ColumnProfile *column = &profiler->profile.columns[i];
        measure_numbers(column, &batch->columns[i], batch->count);
        if (batch->part < COUNTED_FILES_MAX && batch->lines[0] < profiler->counted_lines)
            count_values(column, profiler->seen[i], &batch->columns[i], batch->count);
    }
    return true;
}

static bool skip_reject(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const SourceReject *reject,
                        G_GNUC_UNUSED Error *error)
{
    return true;
}

static void start_counting(Profiler *profiler, const SourceColumn *columns)
{
    for (size_t i = 0; i < profiler->profile.column_count; i++) {
        profiler->profile.columns[i] = (ColumnProfile){.name = columns[i].name, .least = INT64_MAX, .most = INT64_MIN};
        memset(profiler->seen[i], 0, SEEN_BITS / CHAR_BIT);
    }
}

static bool read_rows(Arena *arena, const Source *source, const SourceFile *files, size_t file_count,
                      SourceColumn *columns, Profile profile, Error *error)
{
    Profiler profiler = {profile, ARENA_NEW(arena, uint64_t *, profile.column_count),
                         COUNTED_ROWS / (int64_t)MIN(file_count, COUNTED_FILES_MAX), PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < profile.column_count; i++) {
        profiler.seen[i] = arena_try_alloc(arena, SEEN_BITS / CHAR_BIT, error);
        if (!profiler.seen[i])
            return false;
    }
    SourceReceiver receiver = {.columns = columns,
                               .column_count = profile.column_count,
                               .take = take_batch,
                               .reject = skip_reject,
                               .context = &profiler};
    SourcePart *parts = ARENA_NEW(arena, SourcePart, file_count);
    SourceOutcome outcome = SOURCE_AGAIN;
    while (outcome == SOURCE_AGAIN) {
        for (size_t i = 0; i < file_count; i++)
            parts[i] = (SourcePart){.file = &files[i]};
        start_counting(&profiler, columns);
        outcome = source_read(source, parts, file_count, &receiver, error);
    }
    for (size_t i = 0; i < profile.column_count; i++)
        profile.columns[i].type = columns[i].form.type;
    return outcome == SOURCE_DONE;
}

bool profile_source(Arena *arena, const Source *source, Profile *profile, Error *error)
{
    SourceFile *files = NULL;
    size_t file_count = 0;
    SourceLayout layout;
    if (!source_list(source, arena, &files, &file_count, error))
        return false;
    if (file_count == 0) {
        error_set(error, ERROR_UNKNOWN_NAME, "there is no file \"%s\"", source->spec->path);
        return error_hint(error, "a relative path starts at the store, %s", source->folder);
    }
    if (!source_describe(source, arena, files, file_count, false, &layout, error))
        return false;
    if (layout.count == 0)
        return error_set(error, ERROR_INVALID, "\"%s\" is empty", source->spec->path);
    SourceColumn *columns = ARENA_NEW(arena, SourceColumn, layout.count);
    for (size_t i = 0; i < layout.count; i++)
        columns[i] = (SourceColumn){.name = layout.names[i], .is_spare = true};
    *profile = (Profile){ARENA_NEW(arena, ColumnProfile, layout.count), layout.count};
    return source_guess(source, files, file_count, columns, layout.count, error) &&
           read_rows(arena, source, files, file_count, columns, *profile, error);
}
