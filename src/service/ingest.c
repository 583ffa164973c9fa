/* Writers of a cube's `ingest`. */
#include "build/ingest.h"

#include "service/access.h"
#include "service/follower.h"
#include "service/journal.h"

struct CuboidfsIngest {
    Entry *entry;
    IngestWriter *writer;
    uid_t uid;
};

CuboidfsIngest *cuboidfs_ingest_open(CuboidfsRequest *request, const char *cube, CuboidfsError *error)
{
    g_autoptr(View) view = store_check_writable(request->store, error)
                               ? access_view(request, cube, CUBOIDFS_BUILD, VIEW_NOW, error)
                               : NULL;
    IngestWriter *writer = view ? ingest_open(view->entry->ingest_path, error) : NULL;
    if (writer)
        return g_memdup2(&(CuboidfsIngest){view->entry, writer, request->uid}, sizeof(CuboidfsIngest));
    request_fail(request, error);
    return NULL;
}

static bool conclude(const CuboidfsIngest *ingest, bool is_done, const Error *error)
{
    if (!is_done)
        journal_note(ingest->entry->store, ingest->entry->name, error);
    follower_notify(ingest->entry);
    return is_done;
}

bool cuboidfs_ingest_write(CuboidfsIngest *ingest, const void *data, size_t bytes, CuboidfsError *error)
{
    CuboidfsRequest request = {.store = ingest->entry->store, .uid = ingest->uid};
    if (request_is_guest(&request) && !cuboidfs_permits(&request, ingest->entry->name, CUBOIDFS_BUILD, error))
        return request_fail(&request, error);
    ingest->entry->store->counters.ingested_bytes += bytes;
    return conclude(ingest, ingest_write(ingest->writer, (Slice){data, bytes}, error), error);
}

bool cuboidfs_ingest_sync(CuboidfsIngest *ingest, CuboidfsError *error)
{
    return conclude(ingest, ingest_sync(ingest->writer, false, error), error);
}

static void end(CuboidfsIngest *ingest, bool takes_open_line)
{
    Error error;
    conclude(ingest, ingest_sync(ingest->writer, takes_open_line, &error), &error);
    ingest_free(ingest->writer);
    g_free(ingest);
}

void cuboidfs_ingest_close(CuboidfsIngest *ingest)
{
    end(ingest, true);
}

void cuboidfs_ingest_abandon(CuboidfsIngest *ingest)
{
    end(ingest, false);
}
