/* Small texts that the engine keeps for itself, below a first line with their checksum. */
#pragma once

#include "base/error.h"

/* Sets NULL if the file is missing. */
bool sealed_load(const char *path, char **text, Error *error);
/* As text_file_save. */
bool sealed_save(const char *path, const char *text, Error *error);
