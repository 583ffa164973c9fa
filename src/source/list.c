/* From a source's path to its files. */
#include "source/source.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

typedef struct {
    const Source *source;
    Arena *arena;
    const char *folder; /* the source's, made absolute */
    SourceFile *files;
    size_t count;
} Listing;

/* The folders above the one being walked, to stop at a link that leads back. */
typedef struct Ancestor {
    const struct Ancestor *parent;
    dev_t device;
    ino_t inode;
} Ancestor;

static bool expand(Listing *listing, const char *path, char *const *steps, const Ancestor *above, Error *error);

/* What follows `folder` in `path`, or NULL if it does not lie below it. */
static const char *below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/* Other cubes' rows, a repository's history, saved queries and the files that may hold passwords, with editors' backups
 * of them. */
static bool is_private(const char *below_root)
{
    return *below_root == '.' || strstr(below_root, "/.") || strstr(below_root, "config.ini") ||
           strstr(below_root, "override.ini") || strstr(below_root, "cube.ini") ||
           (below(below_root, "queries") && strstr(below_root, ".sql"));
}

/* A mount of the store may stand inside it, and answers the daemon as it would the mounting user. */
static bool is_in_fuse_below(const char *root, const char *path, const struct stat *listed)
{
    struct stat status;
    struct statfs filesystem;
    return stat(root, &status) != 0 || (status.st_dev != listed->st_dev &&
                                        (statfs(path, &filesystem) != 0 || filesystem.f_type == FUSE_SUPER_MAGIC));
}

/* The real path must lead to the very file that was listed, or a link could be swapped between the two looks. */
static bool is_within_roots(const char *const *roots, const char *path, const struct stat *listed)
{
    g_autofree char *real = realpath(path, NULL);
    struct stat status;
    if (!real || lstat(real, &status) != 0 || status.st_dev != listed->st_dev || status.st_ino != listed->st_ino)
        return false;
    for (; *roots; roots++) {
        g_autofree char *root = realpath(*roots, NULL);
        const char *rest = root ? below(real, root) : NULL;
        if (rest ? !is_private(rest) && !is_in_fuse_below(root, real, listed) : g_strcmp0(real, root) == 0)
            return true;
    }
    return false;
}

static int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static bool check_roots(const Listing *listing, const char *path, const struct stat *status, Error *error)
{
    if (!listing->source->roots || is_within_roots(listing->source->roots, path, status))
        return true;
    error_set(error, ERROR_DENIED, "the source \"%s\" leads outside the folders that may be read",
              listing->source->spec->path);
    return error_hint(error, "ask whoever mounted the store to add its folder to server.source_roots");
}

/* Outside the roots a wildcard or a missing name is refused like a file, or the errors would tell which names exist. */
static bool check_folder(const Listing *listing, const char *path, Error *error)
{
    struct stat status = {0};
    if (listing->source->roots)
        (void)stat(path, &status);
    return check_roots(listing, path, &status, error);
}

static bool add_file(Listing *listing, const char *path, const struct stat *status, Error *error)
{
    if (!check_roots(listing, path, status, error))
        return false;
    path = arena_strdup(listing->arena, path);
    const char *name = below(path, listing->folder);
    ARENA_PUSH(listing->arena, listing->files, listing->count,
               (SourceFile){name ? name : path, path, (uint64_t)status->st_size, status->st_dev, status->st_ino,
                            nanoseconds_of(status->st_mtim), nanoseconds_of(status->st_ctim)});
    return true;
}

/* Editors' backups and locks, and the markers of Hadoop and Spark (_SUCCESS, _temporary), hold no rows of their own.
 * A marker has no ending, as _2024.csv does. */
static bool is_litter(const char *name, const char *pattern)
{
    bool is_marker = name[0] == '_' && pattern[0] != '_' && !strpbrk(name, "=.");
    bool is_autosave = name[0] == '#' && g_str_has_suffix(name, "#");
    return is_marker || is_autosave || g_str_has_prefix(name, "~$") || g_str_has_suffix(name, "~") ||
           strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static bool expand_entry(Listing *listing, const char *folder, const char *name, char *const *steps,
                         const Ancestor *above, Error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return task_check(listing->source->task, error) && expand(listing, path, steps, above, error);
}

static bool expand_matches(Listing *listing, const char *path, const char *pattern, char *const *steps,
                           const Ancestor *above, Error *error)
{
    if (!check_folder(listing, path, error))
        return false;
    DIR *folder = opendir(path);
    if (!folder)
        return error_set_errno(error, "cannot list \"%s\"", path);
    bool ok = true;
    for (struct dirent *entry = readdir(folder); ok && entry; entry = readdir(folder)) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0 && !is_litter(entry->d_name, pattern))
            ok = expand_entry(listing, path, entry->d_name, steps, above, error);
    }
    closedir(folder);
    return ok;
}

/* A name that exists as written is no pattern, so that a folder may be called "data [old]". */
static bool is_pattern(const char *folder, const char *step)
{
    g_autofree char *path = g_build_filename(folder, step, NULL);
    return strpbrk(step, "*?[") && !g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool expand_folder(Listing *listing, const char *path, char *const *steps, const Ancestor *here, Error *error)
{
    if (!*steps)
        return expand_matches(listing, path, "*", steps, here, error);
    if (strcmp(*steps, "**") == 0)
        return expand(listing, path, steps + 1, here->parent, error) &&
               expand_matches(listing, path, "*", steps, here, error);
    if (is_pattern(path, *steps))
        return expand_matches(listing, path, *steps, steps + 1, here, error);
    return expand_entry(listing, path, *steps, steps + 1, NULL, error);
}

static bool end_without_file(const Listing *listing, const char *path, int failure, Error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (!check_folder(listing, folder, error))
        return false;
    errno = failure;
    return !failure || failure == ENOENT || failure == ENOTDIR || error_set_errno(error, "cannot read \"%s\"", path);
}

/* Adds what `steps`, the rest of the pattern, name below `path`. */
static bool expand(Listing *listing, const char *path, char *const *steps, const Ancestor *above, Error *error)
{
    struct stat status;
    int failure = stat(path, &status) == 0 ? 0 : errno;
    if (!failure && S_ISREG(status.st_mode) && !*steps)
        return add_file(listing, path, &status, error);
    if (failure || !S_ISDIR(status.st_mode))
        return end_without_file(listing, path, failure, error);
    for (const Ancestor *ancestor = above; ancestor; ancestor = ancestor->parent) {
        if (ancestor->device == status.st_dev && ancestor->inode == status.st_ino)
            return true;
    }
    return expand_folder(listing, path, steps, &(Ancestor){above, status.st_dev, status.st_ino}, error);
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const SourceFile *)a)->name, ((const SourceFile *)b)->name);
}

/* `**` can reach a file in several ways. */
static void sort_without_repeats(Listing *listing)
{
    if (listing->count < 2)
        return;
    qsort(listing->files, listing->count, sizeof(SourceFile), compare_files);
    size_t kept = 1;
    for (size_t i = 1; i < listing->count; i++) {
        if (compare_files(&listing->files[i], &listing->files[kept - 1]) != 0)
            listing->files[kept++] = listing->files[i];
    }
    listing->count = kept;
}

bool source_list(const Source *source, Arena *arena, SourceFile **files, size_t *count, Error *error)
{
    g_autofree char *folder = g_canonicalize_filename(source->folder, NULL);
    Listing listing = {.source = source, .arena = arena, .folder = folder};
    if (source->spec->postgres) {
        ARENA_PUSH(arena, listing.files, listing.count, (SourceFile){.name = "postgres"});
    } else if (source->spec->path) {
        g_autofree char *pattern = g_canonicalize_filename(source->spec->path, folder);
        g_auto(GStrv) steps = g_strsplit(pattern + 1, "/", -1);
        if (!expand(&listing, "/", steps, NULL, error))
            return false;
    }
    sort_without_repeats(&listing);
    *files = listing.files;
    *count = listing.count;
    return true;
}
