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
