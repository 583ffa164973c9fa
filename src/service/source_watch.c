#include "service/source_watch.h"

#include "build/context.h"
#include "service/job.h"

#include <xxhash.h>

/* Globs and folders may reach anywhere, on any filesystem, so they are polled. */
#define POLL_US (SECOND_US / 3)
/* A log may never come to rest. */
#define RESTLESS_US (5 * SECOND_US)

/* Looking takes at most about this share of a core. */
enum { POLL_SHARE = 50 };

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, hash);
}

static uint64_t mix_files(uint64_t hash, const BuildSite *site, const SourceSpec *spec, Task *task)
{
    Error ignored;
    g_autoptr(Arena) arena = arena_new(task);
    SourceFile *files = NULL;
    size_t count = 0;
    Source source = site_source(site, spec, task);
    if (!spec->path || !source_list(&source, arena, &files, &count, &ignored))
        return hash;
    for (size_t i = 0; i < count; i++) {
        uint64_t facts[] = {files[i].bytes, files[i].inode, (uint64_t)files[i].changed_ns};
        hash = XXH3_64bits_withSeed(facts, sizeof facts, mix_text(hash, files[i].name));
    }
    return hash;
}

/* 0 if there is nothing that a build could read. */
static uint64_t fingerprint(const View *view)
{
    Error ignored;
    g_autoptr(Task) task = task_new(&(TaskOptions){.parent_budget = view->entry->store->budget, .threads = 1});
    g_autoptr(Arena) arena = arena_new(NULL);
    const Definition *definition = view_check_valid(view, &ignored) ? view_definition(view, arena, &ignored) : NULL;
    if (!definition)
        return 0;
    uint64_t hash = mix_files(0, &view->site, &definition->source, task);
    for (size_t i = 0; i < definition->lookup_count; i++)
        hash = mix_files(hash, &view->site, &definition->lookups[i].source, task);
    return hash ? mix_text(mix_text(hash, view->texts[FILE_DEFINITION]), view->texts[FILE_SETTINGS]) : 0;
}

static bool is_due(SourceWatch *watch, const View *view)
{
    int64_t now_us = g_get_monotonic_time();
    uint64_t earlier = watch->seen;
    watch->seen = fingerprint(view);
    watch->next_us = now_us + MAX(POLL_US, (g_get_monotonic_time() - now_us) * POLL_SHARE);
    if (earlier == watch->tried)
        watch->changed_us = now_us;
    return watch->seen && watch->seen != watch->tried &&
           (watch->seen == earlier || now_us - watch->changed_us >= RESTLESS_US);
}

void source_watch_check(SourceWatch *watch, Entry *entry)
{
    if (g_get_monotonic_time() < watch->next_us)
        return;
    g_autoptr(View) view = entry_view(entry, VIEW_SAVED);
    if (!is_due(watch, view) || jobs_are_active(entry->store->jobs, entry->name))
        return;
    watch->tried = watch->seen;
    /* A changed definition alone waits for its author's `build`. */
    if (view->cube && !build_is_stale(&view->site, view->cube, view->cube->definition))
        return;
    Error ignored;
    CuboidfsRequest request = {.store = entry->store, .uid = entry->store->owner};
    job_run(&request, g_steal_pointer(&view), &(JobOrder){.kind = job_kind("build"), .nowait = true}, &ignored);
}
