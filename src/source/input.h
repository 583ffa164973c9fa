/* One open file: its format, its column names, and how its records become cells. */
#pragma once

#include "source/cell.h"
#include "source/content.h"
#include "source/form.h"
#include "source/partition.h"
#include "source/scan.h"
#include "source/stated.h"

enum { COLUMNS_MAX = 16384 };

/* Rows are split and converted this many at a time, which keeps their text in the first-level cache. */
enum { STRIP_ROWS = 64 };

typedef struct Input Input;
typedef struct PieceMaker PieceMaker;

/* Whole records, being split. */
typedef struct {
    Scan scan;    /* only its record_count, if they are not text */
    Arena *arena; /* lasts until their rows are delivered */
    size_t next_record;
    uint64_t next_line;
    bool is_last; /* no record follows them */
    bool is_open_line;
    void *memo; /* the format's; starts NULL */
} Chunk;

typedef struct {
    size_t count;
    Slice (*cells)[STRIP_ROWS]; /* for each wanted column */
    Stated *stated;             /* likewise; a format may set these instead */
    uint32_t records[STRIP_ROWS];
    int64_t *lines;
    uint64_t bad_rows; /* one bit each */
    Error *causes;     /* of the bad rows */
    bool is_cut_short; /* some record ended early */
} Strip;

typedef struct {
    /* Whether the content, which starts with `head`, can only be in this format. */
    bool (*recognise)(Slice head);
    /* Fills the names, and what else the format knows. */
    bool (*open)(Input *input, Error *error);
    /* Takes the chunk's next records into the empty strip, which may stay empty, up to `most_rows`. */
    void (*split)(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows);
    const PieceMaker *pieces;
} InputFormat;

extern const InputFormat csv_format, hive_format, postgres_format, json_format, weblog_format, parquet_format;

/* Where a wanted column's cells come from. */
typedef struct {
    const char *name;
    size_t field;   /* among the names; FIELD_NONE if it is constant, or if the format finds it by its name */
    Slice constant; /* no data unless it is constant */
} Binding;

#define FIELD_NONE SIZE_MAX

struct Input {
    const Source *source;
    const SourceFile *file;
    Arena *arena;
    const InputFormat *format;
    Content *content;
    Buffer head; /* the start of the content, which has been read that far */
    bool head_is_whole;

    ScanRules rules;
    size_t data_offset; /* where the rows start, within the head */
    bool has_no_table;  /* it is empty, or its header is still being written */
    const char **names;
    size_t name_count;
    const Type *types;   /* of each name, if the file states them; TYPE_NULL where it does not */
    bool has_open_names; /* each row names its own fields */
    CellSetting setting;
    void *state;           /* the format's own */
    const char *null_word; /* the format's own, or NULL */

    /* CSV. */
    bool pads_cells;        /* a space follows each delimiter */
    bool quotes_everything; /* so "" is the only way to write NULL */
    bool needs_full_rows, allows_missing;
    bool ends_with_delimiter; /* its rows do, though its names do not */
    bool starts_with_number;  /* its first column does */

    Names widest; /* from describe_widest_file, once a column has been missed */
    Partition *partitions;
    size_t partition_count;
    Binding *bindings;
    size_t binding_count;
};

/* Reads and judges the head. Errors here and below name the file. */
Input *input_open(const Source *source, const SourceFile *file, Error *error);
void input_close(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_close)

/* A column that the file lacks is ERROR_UNKNOWN_NAME, unless `widest` shows that it may be NULL. */
bool input_bind(Input *input, const SourceColumn *columns, size_t count, Error *error);

/* The names of the source's file with the most columns. `names` starts empty. */
bool describe_widest_file(const Source *source, Arena *arena, Names *names, Error *error);

/* Appends the chunk's next `count` records to the strip, at one line each, and returns the first one's row. */
static inline size_t strip_add(Strip *strip, Chunk *chunk, size_t count)
{
    size_t first = strip->count;
    size_t record = chunk->next_record;
    uint64_t line = chunk->next_line;
    for (size_t i = 0; i < count; i++) {
        strip->records[first + i] = (uint32_t)(record + i);
        strip->lines[first + i] = (int64_t)(line + i);
    }
    strip->count += count;
    chunk->next_record += count;
    chunk->next_line += count;
    return first;
}

/* Marks a row as bad, and returns where its cause goes. */
static inline Error *strip_refuse(Strip *strip, size_t row)
{
    strip->bad_rows |= UINT64_C(1) << row;
    return &strip->causes[row];
}

/* The `split` of a format with one record a line. `fill` sets the row's cells, which start NULL, or refuses it. */
typedef void LineSplitter(const Input *input, Chunk *chunk, Slice line, Strip *strip, size_t row);
void input_split_lines(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows, LineSplitter *fill);
