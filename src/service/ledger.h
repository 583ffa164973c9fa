/* A file of the engine's that grows by lines of text, each with its checksum. It has one writer at a time. */
#pragma once

#include "base/file.h"

/* `line` is not empty, and has no line end. */
bool ledger_append(const File *file, const char *line, Error *error);

/* The lines, with an empty one for each that is damaged. None if the file is missing. */
char **ledger_load(const char *path, Error *error);

/* Fails if a line is damaged. */
bool ledger_verify(const char *path, Error *error);
