#include "store/manifest.h"

#include "store/datafile.h"

#include <fcntl.h>
#include <stdlib.h>

static const char MAGIC[8] = "cuboidfs";

/* A copy is this, the files, the content, and 1 to 8 zeros. */
typedef struct {
    char magic[8];
    uint64_t checksum; /* of the rest of the copy */
    uint64_t bytes;    /* of the whole copy */
    uint32_t version, file_count;
    uint64_t content_bytes;
} Header;

static uint64_t copy_bytes(uint64_t file_count, uint64_t content_bytes)
{
    return sizeof(Header) + file_count * sizeof(ListedFile) + content_bytes / 8 * 8 + 8;
}

static uint64_t copy_checksum(const Header *header)
{
    return checksum_of(&header->bytes, header->bytes - offsetof(Header, bytes));
}

static const Header *sound_copy(const char *data, size_t bytes)
{
    const Header *header = (const Header *)data;
    bool is_sound = bytes >= sizeof *header && memcmp(header->magic, MAGIC, sizeof MAGIC) == 0 &&
                    header->bytes >= sizeof *header && header->bytes <= bytes &&
                    header->checksum == copy_checksum(header);
    return is_sound ? header : NULL;
}

static bool is_well_formed(const Header *header)
{
    if (header->content_bytes > header->bytes || copy_bytes(header->file_count, header->content_bytes) != header->bytes)
        return false;
    const ListedFile *files = (const ListedFile *)(header + 1);
    for (size_t i = 0; i < header->file_count; i++)
        if (files[i].name[sizeof files->name - 1] || strchr(files[i].name, '/'))
            return false;
    return ((const char *)(files + header->file_count))[header->content_bytes] == 0;
}

bool manifest_read(const File *file, Manifest *manifest, Error *error)
{
    *manifest = (Manifest){0};
    uint64_t size;
    size_t bytes;
    AUTO_MEMORY char *data = file_size(file, &size, error) ? memory_alloc(NULL, size, error) : NULL;
    if (!data || !file_read(file, data, size, 0, &bytes, error))
        return false;
    size_t half = bytes / 16 * 8;
    const Header *first = sound_copy(data, bytes), *second = sound_copy(data + half, bytes - half);
    const Header *header = first ? first : second;
    if (header && header->version > STORE_VERSION)
        return store_fail_newer(file->path, header->version, error);
    if (!header || !is_well_formed(header))
        return store_fail_damaged(file->path, "both copies of the manifest fail their checksums", error);
    const ListedFile *files = (const ListedFile *)(header + 1);
    Slice content = {(const char *)(files + header->file_count), header->content_bytes};
    bool is_whole = first && second && bytes == 2 * header->bytes;
    *manifest = (Manifest){files, header->file_count, content, !is_whole, g_steal_pointer(&data)};
    return true;
}

void manifest_clear(Manifest *manifest)
{
    memory_free(manifest->memory);
    *manifest = (Manifest){0};
}

/* A ListedFile starts with its name. */
static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool manifest_write(const char *path, ListedFile *files, size_t file_count, Slice content, Error *error)
{
    size_t bytes = copy_bytes(file_count, content.length);
    AUTO_MEMORY Header *header = memory_alloc(NULL, bytes, error);
    if (!header)
        return false;
    *header = (Header){"", 0, bytes, STORE_VERSION, (uint32_t)file_count, content.length};
    memcpy(header->magic, MAGIC, sizeof MAGIC);
    qsort(files, file_count, sizeof *files, compare_names);
    char *after_files = mempcpy(header + 1, files, file_count * sizeof *files);
    if (content.length)
        memcpy(after_files, content.data, content.length);
    header->checksum = copy_checksum(header);
    g_autoptr(File) file = file_open(path, O_WRONLY | O_CREAT | O_EXCL, error);
    return file && file_write(file, header, bytes, 0, error) && file_write(file, header, bytes, bytes, error) &&
           file_sync(file, error);
}

const ListedFile *manifest_find(const Manifest *manifest, const char *name)
{
    if (manifest->file_count == 0)
        return NULL;
    return bsearch(name, manifest->files, manifest->file_count, sizeof *manifest->files, compare_names);
}
