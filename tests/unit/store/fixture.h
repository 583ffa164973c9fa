#pragma once

#include "../support.h"

#include "store/folder.h"

/* The test's own folder, as one more process would see it. */
static inline Folder *new_folder(void)
{
    return arena_own(test_arena, folder_new(test_folder, NULL), (GDestroyNotify)folder_unref);
}
