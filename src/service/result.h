/* Making results. */
#pragma once

#include "base/file.h"
#include "service/service.h"

/* Gathers bytes in memory, and moves them to a scratch file if they grow. Start from `{.store = ...}`. */
typedef struct {
    const CuboidfsStore *store;
    char *data;
    size_t capacity;
    File *file;
    uint64_t length;
} ResultWriter;

/* `writer` is a ResultWriter; it fits an Output. */
bool result_write(void *writer, const void *data, size_t bytes, Error *error);
/* Takes the writer's content. */
const CuboidfsResult *result_finish(ResultWriter *writer, int64_t changed_us);
void result_writer_clear(ResultWriter *writer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultWriter, result_writer_clear)

/* Takes the content of a generated file. If the user last saw the same there, returns that result in its place, so
 * that the file's mtime stays. `folder` may be NULL. */
const CuboidfsResult *result_steady(const CuboidfsRequest *request, const char *folder, const char *name,
                                    const CuboidfsResult *result);

/* A result that is as new as this moment. */
const CuboidfsResult *result_of_text(const char *text, size_t length);
/* The same, of one line. */
const CuboidfsResult *result_of_error(const char *prefix, const Error *error);
