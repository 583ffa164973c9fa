/* One cube's stored files and their commits.
 *
 * 1. A data file never changes once it is finished, and its name is never used again.
 * 2. A commit syncs the new files, links a manifest as generation N+1, which fails if that exists, and syncs the
 *    folder. So a crash leaves the old generation or the new one.
 * 3. A file is removed only when no generation that is the newest, or pinned by any process, lists it. */
#pragma once

#include "base/task.h"

typedef struct Folder Folder;

/* Touches nothing on disk. Tables and dictionaries that are opened from it count their caches against `budget`. */
Folder *folder_new(const char *path, Budget *budget);
Folder *folder_ref(Folder *folder);
void folder_unref(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_unref)
const char *folder_path(const Folder *folder);
/* Each commit makes one new name in this subfolder, which the first folder_lock makes. */
const char *folder_generations_path(const Folder *folder);
Budget *folder_budget(const Folder *folder);

/* A committed state. Its files stay until it is freed. */
typedef struct Generation Generation;

/* Pins the newest generation; sets NULL if nothing was ever committed. */
bool folder_pin(Folder *folder, Generation **generation, Error *error);
void generation_free(Generation *generation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Generation, generation_free)
/* The bytes that were given to folder_commit, followed by a NUL. */
Slice generation_content(const Generation *generation);
/* Whether any process has committed since. At most two system calls. */
bool generation_is_outdated(const Generation *generation);

/* Makes this Folder the only writer, waiting for any other; then fences a paused one and clears its leftovers. */
bool folder_lock(Folder *folder, Task *task, Error *error);
/* For one who holds an outside lock: the next folder_lock need not wait for a paused writer. */
bool folder_break_lock(Folder *folder, Error *error);
/* Removes every file that rule 3 allows, uncommitted ones included, and lets the next writer in. */
void folder_unlock(Folder *folder);

/* Needs the lock. A folder for the writer's own use, which goes when it unlocks or is fenced. */
const char *folder_desk_path(const Folder *folder);

/* Needs the lock. `files` is every data file that the new generation uses, ended by NULL. */
bool folder_commit(Folder *folder, Slice content, const char *const *files, Error *error);

/* Needs the lock. Does the slow part of a commit of these files ahead of it, and holds up no deputy. */
bool folder_sync_files(Folder *folder, const char *const *files, Error *error);
/* Removes what rule 3 allows, unless a writer is at work. A deputy removes only files that deputies made. */
void folder_sweep(Folder *folder);
/* The same folder for a second thread, which commits under the lock of `writer` and must end before that unlocks.
 * The writer must keep pinned whichever generation it still reads. */
Folder *folder_new_deputy(Folder *writer);
/* What the names of the data files that are made through it start with. */
const char *folder_name_prefix(const Folder *folder);

typedef enum {
    VERIFY_SUSPECTS, /* only files that were changed since their commit, or in which any reader has met damage */
    VERIFY_ALL,
} VerifyDepth;

/* `name` is a data file, or NULL for one of the manifest's two copies, which any commit mends. */
typedef void DamageReport(void *context, const char *name, const Error *damage);

/* Reads the newest generation's files and reports each that is damaged or missing. That is no failure, but a
 * manifest that cannot be read is an ERROR_DAMAGED. */
bool folder_verify(Folder *folder, VerifyDepth depth, Task *task, DamageReport *report, void *context, Error *error);
