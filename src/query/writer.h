/* What the writers of results share. Each runs a plan and appends to the buffer. */
#pragma once

#include "base/format.h"
#include "query/plan.h"

#define EXPLAIN_SUFFIX ".explain"

typedef struct {
    Buffer buffer; /* not yet given to the output */
    Output output;
    uint64_t written_bytes;
} Writer;

/* Gives the buffer to the output, if enough has gathered. Call it often. */
bool writer_drain(Writer *writer, Error *error);

enum { WRITER_CHUNK_ROWS = NUMERALS_MAX };

/* Up to WRITER_CHUNK_ROWS rows, to be appended to a buffer. */
typedef struct {
    Vector *columns;
    size_t count;
    void *room; /* for the format's own use */
    Buffer *buffer;
} RowChunk;

/* How rows become text. `append` runs on several threads at once. */
typedef struct {
    bool (*append)(const void *context, const RowChunk *chunk, Error *error);
    const void *context;
    size_t column_count, room_bytes;
} RowFormat;

/* Writes the rows that it takes. It lives as long as the arena. */
Sink writer_sink(Writer *writer, RowFormat format, Arena *arena);

bool buffer_printf(Buffer *buffer, Error *error, const char *format, ...) G_GNUC_PRINTF(3, 4);

bool write_csv(Plan *plan, Writer *writer, Error *error);
bool write_raw_csv(Plan *plan, Writer *writer, Error *error);
bool write_tsv(Plan *plan, Writer *writer, Error *error);
bool write_jsonl(Plan *plan, Writer *writer, Error *error);
bool write_aligned(Plan *plan, Writer *writer, Error *error);
bool write_xlsx(Plan *plan, Writer *writer, Error *error);
bool write_chart(Plan *plan, Writer *writer, Error *error);
bool write_explanation(Plan *plan, Writer *writer, Error *error);
