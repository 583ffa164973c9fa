/* Making views, for the catalogue. */
#pragma once

#include "service/catalog.h"

/* Needs the entry's refresh lock. `top` is NULL for the top level itself, and `old` for an entry's first view.
 * Returns NULL if the new view would say what `old` does. */
View *view_renew(Entry *entry, const View *old, const View *top, bool files_changed);

View *view_ref(View *view);
