#include "source/cell.h"

const char cell_padding[65];

bool cell_is_any_word(Slice cell, const char *const *words)
{
    for (; *words; words++) {
        if (cell_is_word(cell, *words))
            return true;
    }
    return false;
}

static char *fold(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
}

bool cell_names_match(const char *a, const char *b)
{
    if (g_ascii_strcasecmp(a, b) == 0)
        return true;
    if (g_str_is_ascii(a) || g_str_is_ascii(b))
        return false;
    g_autofree char *folded_a = fold(a);
    g_autofree char *folded_b = fold(b);
    return strcmp(folded_a, folded_b) == 0;
}
