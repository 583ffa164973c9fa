/* The names of the source's columns, and which of them the definition uses. */
#pragma once

#include "build/survey.h"
#include "cube/needs.h"

typedef struct {
    Names names;
    Needs needs;
} Header;

/* Also records the order of the columns in the state, for CSV lines that are streamed. */
bool header_find(Build *build, const Survey *survey, const Names *lookups, Header *header, Error *error);

/* For a fact's or a lookup's file. Returns false. */
bool header_refuse_empty(const SourceFile *file, Error *error);
