/* Parquet, through libduckdb. A row's line is its number in the file, and the content is the file's bytes.
 * A query's rows come one block at a time, so each thread that reads has a query of its own, for a span of rows. */
#include "source/pieces.h"

static bool recognise_parquet(Slice head)
{
    return head.length > 4 && memcmp(head.data, "PAR1", 4) == 0 && !g_ascii_isprint(head.data[4]);
}

#ifndef DUCKDB_LIBRARY

static bool refuse_parquet(G_GNUC_UNUSED Input *input, Error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "this cuboidfs was built without Parquet");
    return error_hint(error, "install libduckdb and configure with --with-duckdb=PREFIX");
}

const InputFormat parquet_format = {recognise_parquet, refuse_parquet, NULL, NULL};

#else

#include "base/errand.h"
#include "base/library.h"
#include "source/prefix.h"

#include <duckdb.h>
#include <pthread.h>
#include <stdatomic.h>

/* clang-format off */
#define DUCKDB_FUNCTIONS(X) \
    X(duckdb_create_config) X(duckdb_set_config) X(duckdb_destroy_config) X(duckdb_open_ext) X(duckdb_connect) \
    X(duckdb_disconnect) X(duckdb_query) X(duckdb_prepare) X(duckdb_prepare_error) X(duckdb_destroy_prepare) \
    X(duckdb_execute_prepared_streaming) X(duckdb_result_error) X(duckdb_destroy_result) X(duckdb_column_count) \
    X(duckdb_column_name) X(duckdb_column_logical_type) X(duckdb_destroy_logical_type) X(duckdb_get_type_id) \
    X(duckdb_decimal_width) X(duckdb_decimal_scale) X(duckdb_struct_type_child_count) \
    X(duckdb_struct_type_child_name) X(duckdb_struct_type_child_type) X(duckdb_free) X(duckdb_stream_fetch_chunk) \
    X(duckdb_destroy_data_chunk) X(duckdb_data_chunk_get_size) X(duckdb_data_chunk_get_vector) \
    X(duckdb_vector_get_data) X(duckdb_vector_get_validity)
/* clang-format on */
LIBRARY_DEFINE(duck, DUCKDB_LIBRARY, DUCKDB_FUNCTIONS)

enum {
    PIECE_BLOCKS = 2,
    INLINE_TEXT_BYTES = 12,
    /* Each span's query reads the file's footer again. */
    SPAN_ROWS_MIN = 100000,
    SPANS_A_LANE = 8,
    ONE_SPAN_BYTES_MAX = 256 << 10, /* listing the row groups of such a file takes as long as reading it */
};

#define ROW_NUMBER "file_row_number"

/* How a column is asked for, so that each value comes in 64 bits or as text. */
typedef struct {
    const char *expression;
    bool is_text, is_instant;
} Field;

/* One query at a time. Rows are numbered from 0. */
typedef struct {
    pthread_mutex_t mutex; /* guards the rest, once reading starts */
    duckdb_connection connection;
    duckdb_prepared_statement statement;
    duckdb_result result;
    uint64_t next_row, end_row;
} Lane;

typedef struct {
    Input *input;
    SourcePart *part;
    Field *fields;
    Type *types;
    Lane *lanes;
    size_t lane_count;
    bool hides_row_numbers; /* by a column of the same name */

    const char *columns;
    uint64_t total_rows, *span_ends; /* spans are of whole row groups */
    size_t span_count;
    atomic_size_t next_span;
    atomic_bool has_failed;
} Parquet;

/* A piece's rows, as DuckDB hands them out. */
typedef struct {
    duckdb_data_chunk blocks[PIECE_BLOCKS];
    size_t block, first_record; /* the one being split */
} Blocks;

static const struct {
    duckdb_type id;
    TypeKind kind;
    const char *cast;
} casts[] = {
    {DUCKDB_TYPE_BOOLEAN, TYPE_BOOL, "::bigint"},
    {DUCKDB_TYPE_TINYINT, TYPE_INT, "::bigint"},
    {DUCKDB_TYPE_SMALLINT, TYPE_INT, "::bigint"},
    {DUCKDB_TYPE_INTEGER, TYPE_INT, "::bigint"},
    {DUCKDB_TYPE_BIGINT, TYPE_INT, ""},
    {DUCKDB_TYPE_UTINYINT, TYPE_INT, "::bigint"},
    {DUCKDB_TYPE_USMALLINT, TYPE_INT, "::bigint"},
    {DUCKDB_TYPE_UINTEGER, TYPE_INT, "::bigint"},
    {DUCKDB_TYPE_UBIGINT, TYPE_INT, NULL},
    {DUCKDB_TYPE_DECIMAL, TYPE_INT, NULL}, /* of over 18 digits: its values must show whether they fit */
    {DUCKDB_TYPE_FLOAT, TYPE_FLOAT, "::double"},
    {DUCKDB_TYPE_DOUBLE, TYPE_FLOAT, ""},
    {DUCKDB_TYPE_DATE, TYPE_DATE, " - date '1970-01-01'"},
    {DUCKDB_TYPE_TIMESTAMP, TYPE_TIMESTAMP, ""},
    {DUCKDB_TYPE_TIMESTAMP_TZ, TYPE_TIMESTAMP, ""},
    {DUCKDB_TYPE_TIMESTAMP_S, TYPE_TIMESTAMP, "::timestamp"},
    {DUCKDB_TYPE_TIMESTAMP_MS, TYPE_TIMESTAMP, "::timestamp"},
    {DUCKDB_TYPE_TIMESTAMP_NS, TYPE_TIMESTAMP, "::timestamp"},
};

/* One for the process, in memory. It has no threads of its own, and fetches and loads no extension. */
static duckdb_database database;
static atomic_bool has_started;

static void open_database(void)
{
    static const SettingPair settings[] = {{"threads", "1"},
                                           {"autoinstall_known_extensions", "false"},
                                           {"autoload_known_extensions", "false"},
                                           {"temp_directory", ""}};
    duckdb_config config;
    duck.duckdb_create_config(&config);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        duck.duckdb_set_config(config, settings[i].key, settings[i].value);
    duckdb_connection connection;
    if (duck.duckdb_open_ext(NULL, &database, config, NULL) == DuckDBSuccess &&
        duck.duckdb_connect(database, &connection) == DuckDBSuccess) {
        /* Versions that have this cache key it by path, and our paths recur. */
        duck.duckdb_query(connection, "set enable_external_file_cache = false", NULL);
        duck.duckdb_disconnect(&connection);
    }
    duck.duckdb_destroy_config(&config);
}

/* The first time, this takes longer than a cancelled task may wait. */
static void start_duckdb(G_GNUC_UNUSED void *unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Error ignored;
    if (library_load(&duck_library, &ignored))
        has_started = pthread_once(&once, open_database) == 0;
}

static void end_query(Lane *lane)
{
    duck.duckdb_destroy_result(&lane->result);
    duck.duckdb_destroy_prepare(&lane->statement);
}

static void close_parquet(void *object)
{
    Parquet *parquet = object;
    for (size_t i = 0; i < parquet->lane_count; i++) {
        end_query(&parquet->lanes[i]);
        duck.duckdb_disconnect(&parquet->lanes[i].connection);
    }
}

static bool fail(const char *reason, Error *error)
{
    reason = reason ? reason : "it ends early";
    return error_set(error, ERROR_INVALID, "cannot read it as Parquet: %.*s", (int)strcspn(reason, "\n"), reason);
}

/* DuckDB reads through our descriptor, and so the very file that was listed. Its name goes between the two parts. */
static bool start_query(const Parquet *parquet, Lane *lane, const char *head, const char *tail, Error *error)
{
    if (!lane->connection && (!database || duck.duckdb_connect(database, &lane->connection) != DuckDBSuccess))
        return fail("libduckdb does not start", error);
    g_autofree char *query =
        g_strdup_printf("%s('/proc/self/fd/%d'%s", head, content_descriptor(parquet->input->content), tail);
    end_query(lane);
    if (duck.duckdb_prepare(lane->connection, query, &lane->statement) != DuckDBSuccess)
        return fail(duck.duckdb_prepare_error(lane->statement), error);
    return duck.duckdb_execute_prepared_streaming(lane->statement, &lane->result) == DuckDBSuccess ||
           fail(duck.duckdb_result_error(&lane->result), error);
}

static void add_leaf(Parquet *parquet, const char *name, const char *expression, duckdb_logical_type logical)
{
    Input *input = parquet->input;
    duckdb_type id = duck.duckdb_get_type_id(logical);
    Type type = {TYPE_TEXT, 0};
    const char *cast = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(casts); i++) {
        if (casts[i].id == id) {
            type.kind = casts[i].kind;
            cast = casts[i].cast;
        }
    }
    if (id == DUCKDB_TYPE_DECIMAL && duck.duckdb_decimal_width(logical) <= FORM_DIGITS_MAX) {
        type.scale = duck.duckdb_decimal_scale(logical);
        type.kind = type.scale ? TYPE_DECIMAL : TYPE_INT;
        cast = arena_printf(input->arena, "::decimal(%d, %d)", FORM_DIGITS_MAX, type.scale);
    }
    Field field = {arena_printf(input->arena, "%s%s", expression, cast ? cast : "::varchar"), !cast,
                   id == DUCKDB_TYPE_TIMESTAMP_TZ};
    size_t field_count = input->name_count;
    size_t type_count = input->name_count;
    ARENA_PUSH(input->arena, parquet->fields, field_count, field);
    ARENA_PUSH(input->arena, parquet->types, type_count, type);
    ARENA_PUSH(input->arena, input->names, input->name_count, name);
}

/* A struct's members are columns "outer.inner". Takes over `logical`. */
static void add_column(Parquet *parquet, const char *name, const char *expression, duckdb_logical_type logical)
{
    Arena *arena = parquet->input->arena;
    bool is_struct = duck.duckdb_get_type_id(logical) == DUCKDB_TYPE_STRUCT;
    if (!is_struct)
        add_leaf(parquet, name, expression, logical);
    for (idx_t i = 0; is_struct && i < duck.duckdb_struct_type_child_count(logical); i++) {
        char *member = arena_own(arena, duck.duckdb_struct_type_child_name(logical, i), duck.duckdb_free);
        g_autoptr(GString) quoted = g_string_new(member);
        g_string_replace(quoted, "'", "''", 0);
        add_column(parquet, arena_printf(arena, "%s.%s", name, member),
                   arena_printf(arena, "struct_extract(%s, '%s')", expression, quoted->str),
                   duck.duckdb_struct_type_child_type(logical, i));
    }
    duck.duckdb_destroy_logical_type(&logical);
}

static bool open_parquet(Input *input, Error *error)
{
    if (!content_is_plain(input->content))
        return fail("it is compressed as a whole, or encoding is set", error);
    if (!has_started &&
        (!errand_run(input->source->task, start_duckdb, NULL, NULL, error) || !library_load(&duck_library, error)))
        return false;
    Parquet *parquet = input->state = arena_own(input->arena, ARENA_NEW(input->arena, Parquet, 1), close_parquet);
    size_t lane_count = task_threads(input->source->task);
    *parquet =
        (Parquet){.input = input, .lanes = ARENA_ARRAY(input->arena, Lane, lane_count), .lane_count = lane_count};
    for (size_t i = 0; i < lane_count; i++)
        parquet->lanes[i] = (Lane){.mutex = PTHREAD_MUTEX_INITIALIZER};
    duckdb_result *result = &parquet->lanes->result;
    if (!start_query(parquet, parquet->lanes, "from read_parquet", ", binary_as_string = true) limit 0", error))
        return false;
    for (idx_t i = 0; i < duck.duckdb_column_count(result); i++) {
        const char *name = arena_strdup(input->arena, duck.duckdb_column_name(result, i));
        parquet->hides_row_numbers |= g_ascii_strcasecmp(name, ROW_NUMBER) == 0;
        add_column(parquet, name, arena_printf(input->arena, "#%zu", (size_t)i + 1),
                   duck.duckdb_column_logical_type(result, i));
    }
    input->types = parquet->types;
    input->setting = (CellSetting){.is_plain = true, .is_typed = true};
    return true;
}

/* Takes the sizes of some row groups. */
static void add_groups(Parquet *parquet, const uint64_t *sizes, size_t count, uint64_t span_rows)
{
    for (size_t i = 0; i < count; i++) {
        size_t last = parquet->span_count - 1;
        if (!parquet->span_count || parquet->span_ends[last] - (last ? parquet->span_ends[last - 1] : 0) >= span_rows)
            ARENA_PUSH(parquet->input->arena, parquet->span_ends, parquet->span_count, 0);
        parquet->span_ends[parquet->span_count - 1] = parquet->total_rows += sizes[i];
    }
}

static const uint64_t *numbers_of(duckdb_data_chunk block, idx_t column)
{
    return duck.duckdb_vector_get_data(duck.duckdb_data_chunk_get_vector(block, column));
}

static bool plan_spans(Parquet *parquet, Error *error)
{
    Lane *lane = parquet->lanes;
    if (!(parquet->input->file->bytes < ONE_SPAN_BYTES_MAX
              ? start_query(parquet, lane, "select num_rows, num_rows from parquet_file_metadata", ")", error)
              : start_query(
                    parquet, lane,
                    "select row_group_num_rows, (sum(row_group_num_rows) over ())::bigint from parquet_metadata",
                    ") where column_id = 0 order by row_group_id", error)))
        return false;
    uint64_t total_rows = 0;
    for (duckdb_data_chunk block; (block = duck.duckdb_stream_fetch_chunk(lane->result));
         duck.duckdb_destroy_data_chunk(&block)) {
        total_rows = *numbers_of(block, 1);
        uint64_t span_rows = MAX(total_rows / parquet->lane_count / SPANS_A_LANE, SPAN_ROWS_MIN);
        add_groups(parquet, numbers_of(block, 0), duck.duckdb_data_chunk_get_size(block),
                   parquet->hides_row_numbers ? UINT64_MAX : span_rows);
    }
    const char *reason = duck.duckdb_result_error(&lane->result);
    return (!reason && parquet->total_rows == total_rows) || fail(reason, error);
}

static void *start_parquet(Input *input, SourcePart *part, Error *error)
{
    Parquet *parquet = input->state;
    g_autoptr(GString) columns = g_string_new(NULL);
    for (size_t i = 0; i < input->binding_count; i++) {
        size_t field = input->bindings[i].field;
        g_string_append_printf(columns, "%s, ", field == FIELD_NONE ? "0" : parquet->fields[field].expression);
    }
    g_string_append_c(columns, '0');
    parquet->columns = arena_printf(input->arena, "select %s from read_parquet", columns->str);
    parquet->part = part;
    if (part->from.bytes && part->from.bytes != input->file->bytes) {
        content_fail_changed(error);
        return NULL;
    }
    return part->from.bytes || plan_spans(parquet, error) ? parquet : NULL;
}

static void free_blocks(void *object)
{
    Blocks *blocks = object;
    for (int i = 0; i < PIECE_BLOCKS; i++)
        duck.duckdb_destroy_data_chunk(&blocks->blocks[i]);
}

static uint64_t bytes_for_rows(const Parquet *parquet, uint64_t rows)
{
    return (uint64_t)((Int128)parquet->input->file->bytes * rows / parquet->total_rows);
}

/* Leaves the lane as it is if no span is left. */
static bool start_span(Parquet *parquet, Lane *lane, Error *error)
{
    size_t span = parquet->next_span++;
    if (span >= parquet->span_count)
        return true;
    lane->next_row = span ? parquet->span_ends[span - 1] : 0;
    lane->end_row = parquet->span_ends[span];
    g_autofree char *some_rows = g_strdup_printf(", binary_as_string = true, " ROW_NUMBER " = true) where " ROW_NUMBER
                                                 " >= %" G_GUINT64_FORMAT " and " ROW_NUMBER " < %" G_GUINT64_FORMAT,
                                                 lane->next_row, lane->end_row);
    return start_query(parquet, lane, parquet->columns,
                       parquet->span_count > 1 ? some_rows : ", binary_as_string = true)", error);
}

/* Under the lane's mutex. A stream that fails only ends, so its rows are counted. */
static PieceOutcome fetch_blocks(Parquet *parquet, Lane *lane, Piece *piece, Error *error)
{
    Blocks *blocks = piece->chunk.memo;
    if (!parquet->has_failed && lane->next_row == lane->end_row && !start_span(parquet, lane, error))
        return PIECE_FAILED;
    if (parquet->has_failed || lane->next_row == lane->end_row)
        return PIECE_NONE;
    uint64_t first_row = lane->next_row;
    for (int i = 0; i < PIECE_BLOCKS && lane->next_row < lane->end_row; i++) {
        blocks->blocks[i] = duck.duckdb_stream_fetch_chunk(lane->result);
        lane->next_row += blocks->blocks[i] ? duck.duckdb_data_chunk_get_size(blocks->blocks[i]) : 0;
        if (!blocks->blocks[i] || lane->next_row > lane->end_row) {
            fail(duck.duckdb_result_error(&lane->result), error);
            return PIECE_FAILED;
        }
    }
    piece->chunk.next_line = first_row + 1;
    piece->chunk.scan.record_count = lane->next_row - first_row;
    piece->file_bytes = bytes_for_rows(parquet, lane->next_row) - bytes_for_rows(parquet, first_row);
    return PIECE_TAKEN;
}

/* Tries the free lanes, and then waits for each. So one thread alone keeps to the first, and gets rows in order. */
static PieceOutcome next_piece(void *state, Piece *piece, Error *error)
{
    Parquet *parquet = state;
    piece->chunk.memo = arena_own(piece->chunk.arena, ARENA_NEW(piece->chunk.arena, Blocks, 1), free_blocks);
    PieceOutcome outcome = PIECE_NONE;
    for (size_t turn = 0; turn < 2 * parquet->lane_count && outcome == PIECE_NONE; turn++) {
        bool waits = turn >= parquet->lane_count;
        Lane *lane = &parquet->lanes[waits ? turn - parquet->lane_count : turn];
        if ((waits ? pthread_mutex_lock : pthread_mutex_trylock)(&lane->mutex) != 0)
            continue;
        outcome = fetch_blocks(parquet, lane, piece, error);
        if (outcome == PIECE_FAILED)
            parquet->has_failed = true;
        pthread_mutex_unlock(&lane->mutex);
    }
    return outcome;
}

static bool finish_parquet(void *state, Error *error)
{
    const Parquet *parquet = state;
    const Input *input = parquet->input;
    SourcePart *part = parquet->part;
    part->whole = part->from;
    if (!part->from.bytes && !prefix_of_plain(input->source->task, input->content, input->file, &part->whole, error))
        return false;
    part->whole.lines += parquet->total_rows;
    part->closed = part->whole;
    return true;
}

/* Copied, because cells need readable bytes after them. Short texts lie within their headers. */
static void copy_texts(Arena *arena, const duckdb_string_t *texts, uint64_t null_rows, size_t count, Slice *cells)
{
    texts = arena_copy(arena, texts, count * sizeof *texts);
    for (size_t row = 0; row < count; row++) {
        size_t length = null_rows >> row & 1 ? 0 : texts[row].value.inlined.length;
        if (length > INLINE_TEXT_BYTES)
            cells[row] = (Slice){arena_copy(arena, texts[row].value.pointer.ptr, length), length};
        else if (length)
            cells[row] = (Slice){texts[row].value.inlined.inlined, length};
        else
            cells[row] = null_rows >> row & 1 ? CELL_NULL : CELL_EMPTY;
    }
}

static uint64_t find_nulls(duckdb_vector vector, size_t first, size_t count)
{
    const uint64_t *valid = duck.duckdb_vector_get_validity(vector);
    uint64_t null_rows = 0;
    for (size_t row = 0; valid && row < count; row++)
        null_rows |= (~valid[(first + row) / 64] >> (first + row) % 64 & 1) << row;
    return null_rows;
}

static void split_parquet(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows)
{
    const Parquet *parquet = input->state;
    Blocks *blocks = chunk->memo;
    duckdb_data_chunk block = blocks->blocks[blocks->block];
    size_t first = chunk->next_record - blocks->first_record;
    size_t left = duck.duckdb_data_chunk_get_size(block) - first;
    strip_add(strip, chunk, MIN(most_rows, left));
    for (size_t column = 0; column < input->binding_count; column++) {
        size_t field = input->bindings[column].field;
        if (field == FIELD_NONE)
            continue;
        duckdb_vector vector = duck.duckdb_data_chunk_get_vector(block, column);
        const void *data = duck.duckdb_vector_get_data(vector);
        uint64_t null_rows = find_nulls(vector, first, strip->count);
        if (parquet->fields[field].is_text)
            copy_texts(chunk->arena, (const duckdb_string_t *)data + first, null_rows, strip->count,
                       strip->cells[column]);
        else
            strip->stated[column] = (Stated){(const int64_t *)data + first, null_rows, input->types[field],
                                             parquet->fields[field].is_instant};
    }
    if (strip->count == left) {
        blocks->block++;
        blocks->first_record = chunk->next_record;
    }
}

static const PieceMaker parquet_pieces = {start_parquet, next_piece, finish_parquet};
const InputFormat parquet_format = {recognise_parquet, open_parquet, split_parquet, &parquet_pieces};

#endif
