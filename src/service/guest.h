/* What editors other than the owner may write.
 *
 * The daemon writes every file as the owner, so the store records which text a guest left in each file, until a
 * version comes into force. That text is valid only if it leaves access and servers as the last valid version has
 * them, and the same goes for whatever remains of it in a version of the owner's. Source paths that it adds are
 * recorded for good, and are read only from server.source_roots. */
#pragma once

#include "base/file.h"
#include "service/catalog.h"

/* Until `hold` is closed, no guest's edit is under way in any process. It is NULL for a store that has no data. */
bool guests_hold_off(const CuboidfsStore *store, File **hold, Error *error);

/* Call these four while guests are held off. */
bool guest_has_written(const Document *document);
bool guest_judge_settings(const Document *document, const char *text, Error *error);
bool guest_judge_definition(Entry *entry, const char *text, const Definition *definition, Error *error);
/* The file's text has passed, and is the last valid version now. */
void guest_forget(const Document *document);

/* Sets the site's confined paths and roots. */
bool guest_confine(const Entry *entry, const Settings *settings, Arena *arena, BuildSite *site, Error *error);

/* server.source_roots, absolute and with links resolved. */
const char *const *guest_roots(const CuboidfsStore *store, const Settings *settings, Arena *arena);

GuestEdit *guest_edit_begin(Entry *entry, Error *error);
void guest_edit_end(GuestEdit *edit);
