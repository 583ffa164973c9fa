#include "cube/state.h"

#include "config/names.h"

/* clang-format off */
const RecordType column_record = RECORD_TYPE(StoredColumn,
    RECORD_TEXT(StoredColumn, name),
    RECORD_NUMBER(StoredColumn, type.kind),
    RECORD_NUMBER(StoredColumn, type.scale),
    RECORD_FILES(StoredColumn, dictionary),
    RECORD_NUMBER(StoredColumn, is_instant),
    RECORD_TEXT(StoredColumn, form),
    RECORD_NUMBER(StoredColumn, is_declared),
    RECORD_NUMBER(StoredColumn, is_time),
);

static const RecordType lookup_record = RECORD_TYPE(LookupState,
    RECORD_TEXT(LookupState, name),
    RECORD_LIST(LookupState, columns, column_count, column_record),
    RECORD_FILES(LookupState, files),
    RECORD_TEXT(LookupState, origin),
    RECORD_NUMBER(LookupState, unmatched_rows),
    RECORD_TEXT(LookupState, recipe),
    RECORD_NUMBER(LookupState, content_hash),
    RECORD_NUMBER(LookupState, is_vanished),
    RECORD_STRUCT(LookupState, rejects, flat_record),
    RECORD_TEXTS(LookupState, file_names),
);

static const RecordType extended_record = RECORD_TYPE(ExtendedState,
    RECORD_TEXT(ExtendedState, name),
    RECORD_FILES(ExtendedState, files),
);

static const RecordType dictionary_record = RECORD_TYPE(ComputedDictionary,
    RECORD_TEXT(ComputedDictionary, field),
    RECORD_FILES(ComputedDictionary, files),
);

const RecordType run_record = RECORD_TYPE(RunState,
    RECORD_FILES(RunState, files),
    RECORD_NUMBER(RunState, bucket),
    RECORD_NUMBER(RunState, rows),
    RECORD_NUMBER(RunState, bytes),
    RECORD_NUMBER(RunState, source_rows),
    RECORD_NUMBER(RunState, is_disjoint),
    RECORD_NUMBER(RunState, is_open),
);

const RecordType cuboid_record = RECORD_TYPE(CuboidState,
    RECORD_TEXT(CuboidState, name),
    RECORD_NUMBER(CuboidState, origin),
    RECORD_TEXTS(CuboidState, dimensions),
    RECORD_TEXTS(CuboidState, measures),
    RECORD_TEXTS(CuboidState, keys),
    RECORD_TEXTS(CuboidState, aggregates),
    RECORD_NUMBER(CuboidState, time_grain),
    RECORD_TEXT(CuboidState, time_zone),
    RECORD_TEXT(CuboidState, bucket_key),
    RECORD_NUMBER(CuboidState, bucket_count),
    RECORD_TEXT(CuboidState, fingerprint),
    RECORD_LIST(CuboidState, runs, run_count, run_record),
);

const RecordType state_record = RECORD_TYPE(CubeState,
    RECORD_TEXT(CubeState, definition),
    RECORD_NUMBER(CubeState, built_us),
    RECORD_LIST(CubeState, columns, column_count, column_record),
    RECORD_STRUCT(CubeState, sources, sources_record),
    RECORD_LIST(CubeState, lookups, lookup_count, lookup_record),
    RECORD_LIST(CubeState, extended, extended_count, extended_record),
    RECORD_LIST(CubeState, dictionaries, dictionary_count, dictionary_record),
    RECORD_LIST(CubeState, cuboids, cuboid_count, cuboid_record),
    RECORD_TEXT(CubeState, plan_fingerprint),
    RECORD_NUMBER(CubeState, plan_rows),
    RECORD_NUMBER(CubeState, has_chores),
);
/* clang-format on */

Slice state_encode(Arena *arena, const CubeState *state)
{
    return record_encode(arena, &state_record, state);
}

const char *const *state_files(Arena *arena, const CubeState *state)
{
    return record_files(arena, &state_record, state);
}

CubeState *state_decode(Arena *arena, Slice content, Error *error)
{
    return record_decode(arena, &state_record, content, error);
}

CubeState *state_copy(Arena *arena, const CubeState *state)
{
    Error impossible;
    return state_decode(arena, state_encode(arena, state), &impossible);
}

LookupState *state_lookup(const CubeState *state, const char *name)
{
    for (size_t i = 0; i < state->lookup_count; i++) {
        if (name_equal(state->lookups[i].name, name))
            return &state->lookups[i];
    }
    return NULL;
}

ExtendedState *state_extended(const CubeState *state, const char *name)
{
    for (size_t i = 0; i < state->extended_count; i++) {
        if (name_equal(state->extended[i].name, name))
            return &state->extended[i];
    }
    return NULL;
}

const char *cuboid_origin_name(CuboidOrigin origin)
{
    return (const char *const[]){"declared", "planned", "learned", "saved"}[origin];
}
