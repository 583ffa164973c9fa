/* What every stored data file has: a unique name, a body, and a trailer with the version and checksums.
 * Private to this folder. docs/store-format.md gives the bytes. */
#pragma once

#include "store/folder.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored numbers are read in place");

enum { STORE_VERSION = 1 };

typedef enum { DATA_TABLE = 1, DATA_DICTIONARY } DataKind;

/* Numbers whose meaning depends on the kind. They are kept in the trailer. */
typedef union {
    struct {
        uint64_t summary_offset, summary_checksum, column_count, block_count;
    } table;
    struct {
        uint64_t first_code, count, text_bytes, bucket_count;
    } dictionary;
} DataFacts;

uint64_t checksum_of(const void *data, size_t bytes);

/* These two return false. The first also marks the file, so that VERIFY_SUSPECTS looks at it. */
bool store_fail_damaged(const char *path, const char *what, Error *error);
bool store_fail_newer(const char *path, uint32_t version, Error *error);

/* A name that was never used before; g_free it. */
char *store_new_name(const char *ending);
/* Also true of a scratch file whose maker died before it could unlink it. */
bool datafile_has_own_name(const char *name);

/* A finished file, mapped. At least 64 readable bytes follow the body. */
typedef struct {
    char *path;
    const char *name; /* empty for a scratch file */
    const char *body;
    uint64_t body_bytes, file_bytes;
    DataFacts facts;
} DataFile;

DataFile *datafile_open(const Folder *folder, const char *name, DataKind kind, Error *error);
void datafile_close(DataFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DataFile, datafile_close)

/* Has the kernel start reading the whole file into its cache. */
void datafile_read_ahead(const DataFile *file);

/* A range of the body, if it exists and has this checksum. The 64 bytes after it are readable. */
const char *datafile_read(const DataFile *file, uint64_t offset, uint64_t bytes, uint64_t checksum, Error *error);

/* Reads the whole file. */
bool datafile_verify(const Folder *folder, const char *name, Task *task, Error *error);

/* Appends to a new file. One thread at a time, except for datawriter_catch_up. */
typedef struct DataWriter DataWriter;

DataWriter *datawriter_new(const Folder *folder, DataKind kind, bool scratch, Budget *budget, Error *error);
/* Removes the file unless it was finished. */
void datawriter_free(DataWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DataWriter, datawriter_free)

uint64_t datawriter_offset(const DataWriter *writer);
bool datawriter_append(DataWriter *writer, const void *data, size_t bytes, Error *error);
/* Appends zeros up to a multiple of `bytes`, which is at most 64. */
bool datawriter_align(DataWriter *writer, size_t bytes, Error *error);
/* Does the slow part of earlier appends, which would else fall to a later one. For after a lock is let go. */
bool datawriter_catch_up(DataWriter *writer, Error *error);
DataFile *datawriter_finish(DataWriter *writer, DataFacts facts, Error *error);
