/* Reading a source: its files, their columns, and their rows as batches of typed values.
 *
 * A build lists the files, asks which of them it already knows (source_match), guesses the types of its columns from
 * a sample (source_guess), and reads (source_read), which verifies the guess on every row. */
#pragma once

#include "base/task.h"
#include "base/vector.h"
#include "base/zone.h"
#include "config/definition.h"
#include "config/settings.h"

typedef struct {
    const SourceSpec *spec;
    const char *folder;       /* where relative paths start */
    const char *const *roots; /* files must really lie below one of these, ended by NULL; NULL allows any */
    SettingPairs settings;    /* source-conf.* */
    Task *task;
    /* Others read the rest of the rows, so source_read widens forms but settles nothing that is in doubt. */
    bool is_split;
    bool keeps_totals; /* a last row of totals is read as any other */
} Source;

/* A file as it was when listed. Bytes added since are left for the next build; any other change is an error. */
typedef struct {
    const char *name; /* as users see it: relative to Source.folder if it lies below it */
    const char *path; /* NULL for a database query, which must be read to know whether it changed */
    uint64_t bytes, device, inode;
    int64_t modified_ns, changed_ns;
} SourceFile;

/* The files that the source's path names (a file, a folder with its subfolders, or a glob), in order of name.
 * Finding none is no error. A PostgreSQL query is one file. */
bool source_list(const Source *source, Arena *arena, SourceFile **files, size_t *count, Error *error);

typedef struct {
    const char **names; /* in the first file's order; then those that only later files have */
    size_t count;
    char delimiter;      /* of the first file; a comma if it has none */
    bool is_partial;     /* rows that were not looked at may have more fields, as in JSON Lines */
    bool allows_missing; /* for events: columns that it lacks are NULL in CSV lines, which are otherwise rejected */
} SourceLayout;

/* Looks at the start of the first and the last few files; with `every_row`, at all that may hold another name. */
bool source_describe(const Source *source, Arena *arena, const SourceFile *files, size_t file_count, bool every_row,
                     SourceLayout *layout, Error *error);

/* The start of some decompressed content, which is how a file is known. Plain numbers, to be stored.
 * Two are the same content if `bytes` and `hash` are equal. Folders named key=value count as content. */
typedef struct {
    uint64_t bytes;
    uint64_t lines; /* line ends among those bytes */
    uint64_t head_hash, hash;
} SourcePrefix;

typedef struct {
    bool is_prefix; /* the file starts with it */
    bool is_whole;  /* and holds nothing else */
} SourceMatch;

/* Fills matches[i] for known[i], hashing each in full but all in one pass. A file that starts like none of them
 * costs one small read. A prefix of no bytes matches any file. */
bool source_match(const Source *source, const SourceFile *file, const SourcePrefix *known, size_t count,
                  SourceMatch *matches, Error *error);

/* The file starts with `open`. If LF or CRLF comes next, `closed` becomes the prefix that ends with it. */
bool source_close_line(const Source *source, const SourceFile *file, SourcePrefix open, SourcePrefix *closed,
                       Error *error);

typedef enum { DATE_ORDER_UNKNOWN, DATE_ORDER_DAY_FIRST, DATE_ORDER_MONTH_FIRST } DateOrder;

/* What a column holds and how it is written. Each build records it for the next, so that it never drifts.
 * Start from zeros, with a declared `type` and `epoch_unit_us` if there are any. */
typedef struct {
    Type type;             /* TYPE_NULL while every cell has been NULL: vectors then have that type and only NULLs */
    int64_t epoch_unit_us; /* for a timestamp written as a number: SECOND_US or 1000; else 0 */
    bool has_instants;     /* some times had an offset or were epochs, so the values are UTC even with no zone */
    bool has_local_times;  /* some had neither */
    char decimal_mark;     /* '.' or ','; 0 while no value has shown it */
    DateOrder date_order;
    gunichar currency;    /* the one sign that its numbers may carry, or the bytes of a name such as CHF; or 0 */
    uint8_t whole_digits; /* how far the scale can still grow in 64 bits */
    bool is_provisional;  /* it changed for the last cell of a line that may be half written */
} ColumnForm;

enum { COLUMN_FORM_TEXT_MAX = 96 };

/* As one line of words, for the manifest. Returns `text`. */
const char *column_form_print(const ColumnForm *form, char text[COLUMN_FORM_TEXT_MAX]);
bool column_form_parse(const char *text, ColumnForm *form, Error *error);
bool column_form_equal(const ColumnForm *a, const ColumnForm *b);

typedef enum {
    FORM_OPEN,     /* inferred by this build: it may become anything that its values need */
    FORM_RECORDED, /* from an earlier build: numbers may widen and TYPE_NULL may become anything; no other change */
    FORM_DECLARED, /* the type never changes */
} FormOrigin;

typedef enum {
    DEMAND_NONE,
    DEMAND_NUMBER,   /* what is summed: never text, and an int while every cell is NULL */
    DEMAND_TIME,     /* a date or a timestamp */
    DEMAND_NOT_TEXT, /* a number or a time, whichever its first such value is */
} ColumnDemand;

typedef struct {
    const char *name; /* matches in any letter case */
    ColumnForm form;  /* updated by source_guess and by reading; record it after a read that is SOURCE_DONE */
    FormOrigin origin;
    ColumnDemand demand;
    /* The definition does not name it, so it fails no build: it is NULL in a file that lacks it, and text if its dates
     * or numbers stay ambiguous. */
    bool is_spare;
    /* Where times without an offset were written: timestamps then come in UTC. With NULL they come as written, those
     * with an offset in UTC, and a column with both kinds is an error that names `zone`. Dates never shift. */
    const Zone *zone;
} SourceColumn;

/* Widens each form to fit a sample of the files. */
bool source_guess(const Source *source, const SourceFile *files, size_t file_count, SourceColumn *columns,
                  size_t column_count, Error *error);

/* Rows of one part, in order. All of it lasts only for the call, and the receiver may overwrite the values. */
typedef struct {
    Vector *columns; /* of each form's type, never wide. Text has 64 readable bytes after it */
    size_t count;    /* 1 to BATCH_ROWS */
    const int64_t *lines;
    size_t part;       /* its index; with lines[0], this orders the batches */
    unsigned worker;   /* below task_threads; no two calls run at once with the same */
    bool is_open_line; /* the one row after the part's last line end */
} SourceBatch;

typedef struct {
    size_t part;
    uint64_t line;
    const char *cause;
    Slice text; /* the start of the row, as valid UTF-8 */
    bool is_open_line;
} SourceReject;

typedef struct {
    SourceColumn *columns;
    size_t column_count;
    /* Called on the workers, several at once and in any order, unless `in_order`. */
    bool (*take)(void *context, const SourceBatch *batch, Error *error);
    /* One call at a time. Bad rows come here under bad_rows = reject, and so does a half-written last line. */
    bool (*reject)(void *context, const SourceReject *reject, Error *error);
    void *context;
    bool in_order;                /* everything runs on the calling thread */
    _Atomic uint64_t *read_bytes; /* if not NULL, grows by SourceFile.bytes for each file as it is read */
} SourceReceiver;

typedef struct {
    const SourceFile *file;
    SourcePrefix from; /* zeros, or a `closed` that source_match found in this file: only later rows are read */
    uint64_t end;      /* 0, or where to stop in a file that has cuts: at the end of a record */

    /* Filled by source_read. */
    SourcePrefix closed; /* through the last line end: where to resume if the file grows */
    SourcePrefix whole;  /* longer than `closed` if the last line is open */
} SourcePart;

typedef enum {
    SOURCE_FAILED,
    SOURCE_DONE,
    /* Some forms had to change and now fit every row: drop the batches and rejects of this call, and call again. */
    SOURCE_AGAIN,
} SourceOutcome;

/* Reads the parts in parallel, within files and across them; so pass many small files in one call. */
SourceOutcome source_read(const Source *source, SourcePart *parts, size_t part_count, const SourceReceiver *receiver,
                          Error *error);

/* After source_read, which lets a file grow: fails if one that is longer now no longer starts with what was read. */
bool source_check_growth(const Source *source, const SourcePart *parts, size_t part_count, Error *error);

/* Appends line ends about `stretch_bytes` apart, which may be within quotes. Only plain text has any. */
bool source_guess_cuts(const Source *source, const SourcePart *part, uint64_t stretch_bytes, Arena *arena,
                       uint64_t **cuts, size_t *count, Error *error);
/* Without reading cells, finds the bytes and lines of `closed` for a part that ends at a cut.
 * They are those of `from` if no record ends in it. */
bool source_measure(const Source *source, SourcePart *part, Error *error);

/* Lines written to `ingest`, or Kafka's messages: JSON objects, or CSV in the order of `layout`. */
typedef struct {
    const char *name; /* for errors */
    Slice text;       /* whole lines, each ended by LF */
    uint64_t first_line;
    const SourceLayout *layout;
} SourceEvents;

/* Reads in order, as part 0. Every bad row is rejected, whatever bad_rows says. */
SourceOutcome source_read_events(const Source *source, const SourceEvents *events, const SourceReceiver *receiver,
                                 Error *error);
