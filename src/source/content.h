/* A file's content: its bytes as listed, decompressed and in UTF-8. Errors do not name the file. */
#pragma once

#include "source/postgres.h"

/* Content may be this many times larger than its file, or CONTENT_LIMIT_FREE_BYTES, whichever is more. */
enum { CONTENT_LIMIT_RATIO = 2000, CONTENT_LIMIT_FREE_BYTES = 1 << 30 };

typedef struct Content Content;

Content *content_open(const Source *source, const SourceFile *file, Error *error);
void content_close(Content *content);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Content, content_close)

/* Reads on from the last call; fewer than `bytes` only at the end. One thread at a time. */
bool content_read(Content *content, char *data, size_t bytes, size_t *read_bytes, Error *error);
/* Fails if the content ends sooner. */
bool content_skip(Content *content, uint64_t bytes, Error *error);
/* How far the file itself has been read. */
uint64_t content_file_offset(const Content *content);

/* Whether it is the file's own bytes, which content_read_at can read from any thread. */
bool content_is_plain(const Content *content);
bool content_read_at(const Content *content, char *data, size_t bytes, uint64_t offset, Error *error);
/* The query that it comes from, or NULL. */
const PostgresCopy *content_copy(const Content *content);
/* Of the open file, or -1. */
int content_descriptor(const Content *content);

/* Fails if the file was rewritten since it was listed. It may have grown. */
bool content_check_unchanged(const Content *content, Error *error);
bool content_fail_changed(Error *error);
