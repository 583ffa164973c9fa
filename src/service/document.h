/* An editable file, and which version of it is in force.
 *
 * 1. A valid version is in force at once, and is kept in the store as the last valid one.
 * 2. While the file is invalid, the last valid version is in force.
 * 3. Editors leave a file missing, empty or half written for a moment. Such a state is held back at first, and is
 *    kept only once the writer has closed the file, or the file has stayed away. */
#pragma once

#include "service/service.h"

typedef struct Document Document;

/* Whether `text`, which is empty for a missing file, may come into force. */
typedef bool DocumentJudge(void *context, const Document *document, const char *text, Error *error);

/* One thread at a time, apart from document_notice. */
struct Document {
    CuboidfsStore *store;
    char *name; /* relative to the store */
    char *path, *kept_path;
    DocumentJudge *judge;
    void *context;

    char *seen;   /* NULL if the file is missing */
    char *kept;   /* the last valid version, or NULL */
    Error *fault; /* why `seen` is invalid, or NULL */
    bool has_read_kept;
    bool needs_retry;    /* the fault came from a file operation, and not from the text */
    bool awaits_keeping; /* `seen` is new and valid */
    bool awaits_saving;  /* `kept` is not in the store yet, as on a full disk */
    int64_t doubted_since_us;

    _Atomic uint64_t event_count;
    _Atomic int64_t written_us; /* when a writer that still has it open last wrote; else 0 */
};

typedef enum {
    DOCUMENT_SETTLED,
    DOCUMENT_UNSETTLED, /* in force, but refresh it again soon so that it is kept */
    /* A save seems to be under way, and the earlier version is still in force. */
    DOCUMENT_AWAY,
    DOCUMENT_WRITING,
} DocumentState;

void document_open(Document *document, CuboidfsStore *store, const char *name, DocumentJudge *judge, void *context);
void document_close(Document *document);

/* Takes an event of the file's folder. Returns whether it concerned this file. */
bool document_notice(Document *document, const char *name, uint32_t mask);

/* Reads the file. Sets `changed` if the text in force or the fault may differ now. */
DocumentState document_refresh(Document *document, bool *changed);

/* Makes the file durable as it is now, where the disk allows. Not every editor does. */
void document_sync(const Document *document);

/* NULL if no version is in force. */
const char *document_text(const Document *document);

/* A small file of text. Sets NULL if it is missing. */
bool text_file_load(const char *path, char **text, Error *error);
/* Makes its folder if need be. NULL removes the file. */
bool text_file_save(const char *path, const char *text, Error *error);
