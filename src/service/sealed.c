#include "service/sealed.h"

#include "config/ini.h"
#include "service/document.h"

#include <errno.h>
#include <xxhash.h>

#define SEAL_START "# cuboidfs checksum "

enum { SEAL_BYTES = sizeof SEAL_START + 16 };

static char *seal(const char *text)
{
    return g_strdup_printf(SEAL_START "%016" G_GINT64_MODIFIER "x\n%s", XXH3_64bits(text, strlen(text)), text);
}

bool sealed_save(const char *path, const char *text, Error *error)
{
    g_autofree char *sealed = text ? seal(text) : NULL;
    return text_file_save(path, sealed, error);
}

bool sealed_load(const char *path, char **text, Error *error)
{
    size_t bytes;
    g_autofree char *stored = file_load(path, INI_FILE_MAX_BYTES + SEAL_BYTES, &bytes, error);
    *text = NULL;
    if (!stored)
        return error->system_errno == ENOENT || error->system_errno == ENOTDIR;
    const char *rest = stored + MIN(bytes, SEAL_BYTES);
    g_autofree char *right = seal(rest);
    if (strlen(stored) == bytes && g_str_equal(stored, right)) {
        *text = g_strdup(rest);
        return true;
    }
    error_set(error, ERROR_DAMAGED, "the stored file \"%s\" is damaged: it fails its checksum", path);
    return error_hint(error, "restore it from a backup, or remove it");
}
