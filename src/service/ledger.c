#include "service/ledger.h"

#include <errno.h>
#include <xxhash.h>

enum { LEDGER_MAX_BYTES = 64 << 20, STAMP_BYTES = 17 };

/* Writes what follows a line's text: a tab and the checksum. */
static char *stamp_of(char stamp[STAMP_BYTES + 1], const char *text, size_t bytes)
{
    g_snprintf(stamp, STAMP_BYTES + 1, "\t%016" G_GINT64_MODIFIER "x", XXH3_64bits(text, bytes));
    return stamp;
}

static bool is_sound(const char *line, size_t bytes)
{
    char stamp[STAMP_BYTES + 1];
    return bytes > STAMP_BYTES &&
           memcmp(line + bytes - STAMP_BYTES, stamp_of(stamp, line, bytes - STAMP_BYTES), STAMP_BYTES) == 0;
}

bool ledger_append(const File *file, const char *line, Error *error)
{
    char stamp[STAMP_BYTES + 1];
    g_autofree char *stamped = g_strconcat(line, stamp_of(stamp, line, strlen(line)), "\n", NULL);
    uint64_t end;
    if (!file_size(file, &end, error))
        return false;
    if (file_write(file, stamped, strlen(stamped), end, error))
        return true;
    Error ignored;
    file_truncate(file, end, &ignored);
    return false;
}

char **ledger_load(const char *path, Error *error)
{
    size_t bytes = 0;
    g_autofree char *text = file_load(path, LEDGER_MAX_BYTES, &bytes, error);
    if (!text)
        return error->system_errno == ENOENT || error->system_errno == ENOTDIR ? g_new0(char *, 1) : NULL;
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    char *line = text;
    for (char *end; (end = memchr(line, '\n', (size_t)(text + bytes - line))); line = end + 1) {
        *(is_sound(line, (size_t)(end - line)) ? end - STAMP_BYTES : line) = '\0';
        g_strv_builder_add(lines, line);
    }
    /* What is left is still being written, unless it is a whole line with a damaged line end. */
    if (line < text + bytes && is_sound(line, (size_t)(text + bytes - line) - 1))
        g_strv_builder_add(lines, "");
    return g_strv_builder_end(lines);
}

bool ledger_verify(const char *path, Error *error)
{
    g_auto(GStrv) lines = ledger_load(path, error);
    for (size_t i = 0; lines && lines[i]; i++) {
        if (!*lines[i]) {
            error_set(error, ERROR_DAMAGED, "the stored file is damaged: this line fails its checksum");
            error_hint(error, "remove the file; no result depends on it");
            return error_place(error, path, i + 1);
        }
    }
    return lines != NULL;
}
