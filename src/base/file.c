#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PRIVATE_FILE = 0600, PRIVATE_FOLDER = 0700, OPEN_FOLDERS_MAX = 16 };

File *file_open(const char *path, int flags, Error *error)
{
    int fd = open(path, flags | O_CLOEXEC, PRIVATE_FILE);
    if (fd < 0) {
        error_set_errno(error, "cannot open \"%s\"", path);
        return NULL;
    }
    File *file = g_new(File, 1);
    *file = (File){fd, g_strdup(path)};
    return file;
}

/* `prefix` and a random ending. */
static File *open_unique(const char *prefix, Error *error)
{
    g_autofree char *ending = g_uuid_string_random();
    g_autofree char *path = g_strconcat(prefix, ending, ".tmp", NULL);
    return file_open(path, O_RDWR | O_CREAT | O_EXCL, error);
}

File *file_open_scratch(const char *folder, Error *error)
{
    /* O_TMPFILE would be neater, but network filesystems lack it. */
    g_autofree char *prefix = g_strconcat(folder, "/scratch-", NULL);
    g_autoptr(File) file = open_unique(prefix, error);
    return file && file_remove(file->path, error) ? g_steal_pointer(&file) : NULL;
}

void file_close(File *file)
{
    if (!file)
        return;
    close(file->fd);
    g_free(file->path);
    g_free(file);
}

bool file_size(const File *file, uint64_t *bytes, Error *error)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return error_set_errno(error, "cannot read the size of \"%s\"", file->path);
    *bytes = (uint64_t)status.st_size;
    return true;
}

bool file_read(const File *file, void *data, size_t bytes, uint64_t offset, size_t *read_bytes, Error *error)
{
    for (*read_bytes = 0; *read_bytes < bytes;) {
        ssize_t done = pread(file->fd, (char *)data + *read_bytes, bytes - *read_bytes, (off_t)(offset + *read_bytes));
        if (done == 0)
            break;
        if (done > 0)
            *read_bytes += (size_t)done;
        else if (errno != EINTR)
            return error_set_errno(error, "cannot read \"%s\"", file->path);
    }
    return true;
}

bool file_write(const File *file, const void *data, size_t bytes, uint64_t offset, Error *error)
{
    for (size_t written = 0; written < bytes;) {
        ssize_t done = pwrite(file->fd, (const char *)data + written, bytes - written, (off_t)(offset + written));
        if (done >= 0)
            written += (size_t)done;
        else if (errno != EINTR)
            return error_set_errno(error, "cannot write \"%s\"", file->path);
    }
    return true;
}

bool file_truncate(const File *file, uint64_t bytes, Error *error)
{
    return ftruncate(file->fd, (off_t)bytes) == 0 || error_set_errno(error, "cannot resize \"%s\"", file->path);
}

void file_start_write_back(const File *file, uint64_t offset, uint64_t bytes)
{
    sync_file_range(file->fd, (off_t)offset, (off_t)bytes, SYNC_FILE_RANGE_WRITE);
}

bool file_sync(const File *file, Error *error)
{
    return fsync(file->fd) == 0 || error_set_errno(error, "cannot sync \"%s\"", file->path);
}

bool file_sync_folder(const char *path, Error *error)
{
    g_autoptr(File) folder = file_open(path, O_RDONLY | O_DIRECTORY, error);
    return folder && file_sync(folder, error);
}

static bool sync_parent(const char *path, Error *error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return file_sync_folder(parent, error);
}

char *file_load(const char *path, size_t limit_bytes, size_t *length, Error *error)
{
    /* Without O_NONBLOCK, a pipe in the file's place would hang the open. */
    g_autoptr(File) file = file_open(path, O_RDONLY | O_NONBLOCK, error);
    uint64_t bytes = 0;
    if (!file || !file_size(file, &bytes, error))
        return NULL;
    if (bytes > limit_bytes) {
        error_set(error, ERROR_LIMIT, "\"%s\" has %" PRIu64 " bytes; the limit is %zu", path, bytes, limit_bytes);
        return NULL;
    }
    g_autofree char *data = g_malloc(bytes + 1);
    size_t read_bytes = 0;
    if (!file_read(file, data, bytes, 0, &read_bytes, error))
        return NULL;
    data[read_bytes] = '\0';
    if (length)
        *length = read_bytes;
    return g_steal_pointer(&data);
}

bool file_save(const char *path, const void *data, size_t bytes, Error *error)
{
    g_autofree char *prefix = g_strconcat(path, "-", NULL);
    g_autoptr(File) file = open_unique(prefix, error);
    if (!file)
        return false;
    if (file_write(file, data, bytes, 0, error) && file_sync(file, error) && file_rename(file->path, path, error))
        return sync_parent(path, error);
    unlink(file->path);
    return false;
}

bool file_link(const char *from, const char *to, Error *error)
{
    if (link(from, to) == 0)
        return true;
    if (errno == EEXIST)
        return error_set(error, ERROR_EXISTS, "\"%s\" exists", to);
    return error_set_errno(error, "cannot link \"%s\" as \"%s\"", from, to);
}

bool file_rename(const char *from, const char *to, Error *error)
{
    return rename(from, to) == 0 || error_set_errno(error, "cannot rename \"%s\" to \"%s\"", from, to);
}

bool file_remove(const char *path, Error *error)
{
    return remove(path) == 0 || errno == ENOENT || error_set_errno(error, "cannot remove \"%s\"", path);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED)
{
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool file_remove_tree(const char *path, Error *error)
{
    return nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           error_set_errno(error, "cannot remove \"%s\"", path);
}

bool file_make_folders(const char *path, Error *error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    g_autofree char *parent = g_path_get_dirname(path);
    if (strcmp(parent, path) != 0 && !file_make_folders(parent, error))
        return false;
    if (mkdir(path, PRIVATE_FOLDER) != 0 && (errno != EEXIST || !g_file_test(path, G_FILE_TEST_IS_DIR)))
        return error_set_errno(error, "cannot make the folder \"%s\"", path);
    return file_sync_folder(parent, error);
}
