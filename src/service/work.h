/* What runs now, so that it can be listed, cancelled and waited for. */
#pragma once

#include "service/service.h"

typedef enum {
    WORK_QUERY,
    WORK_JOB,
    WORK_STREAM,    /* takes in rows that were accepted already, so it may still start during a shutdown */
    WORK_LISTENING, /* only waits for news, or tidies up, so a shutdown cancels it at once */
} WorkKind;

/* Set the first five members, which must last until work_end. */
typedef struct {
    WorkKind kind;
    Task *task;               /* or NULL, if it ends by itself in a shutdown */
    CuboidfsRequest *request; /* for a query */
    const char *cube;         /* NULL for SQL */
    const char *text;

    uint64_t id;
    int64_t started_us; /* an instant */
    GList link;
} Work;

/* Fails if the store is shutting down or the request is cancelled. */
bool work_begin(CuboidfsStore *store, Work *work, Error *error);
/* The same, and runs it on a detached thread, which must end the work. */
bool work_start_thread(CuboidfsStore *store, Work *work, void *(*run)(void *), void *argument, Error *error);
/* The store may be gone as soon as this returns, unless the caller holds a request or other work. */
void work_end(CuboidfsStore *store, Work *work);

/* The same for a thread of its own: frees the task first, which must not outlive the store. */
void work_end_with_task(CuboidfsStore *store, Work *work);

typedef struct {
    const char *id; /* such as "q12"; NULL ends a list */
    const char *cube, *text;
    uid_t uid;
    int64_t started_us;
} RunningQuery;

const RunningQuery *queries_list(CuboidfsStore *store, Arena *arena);
void query_cancel(CuboidfsStore *store, const char *id);

/* Cancels everything, and waits for as long as that takes. */
void works_end_all(CuboidfsStore *store);
