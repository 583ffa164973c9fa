/* What the CSV splitter and the search for a file's header share. */
#pragma once

#include "source/input.h"

/* The cell's text, without its quotes. One that only starts with a quoted word, as "Weird Al" Yankovic, stays as is. */
Slice csv_unquote(Arena *arena, Slice cell);
/* The record's cell, still quoted; NULL past its end. */
Slice csv_cell(const Scan *scan, size_t record, size_t field);
/* Whether its cells hold nothing but spaces and empty quotes. */
bool csv_is_blank(Slice record, char delimiter);
/* Whether each of its cells that spans lines is quoted from end to end. */
bool csv_is_well_quoted(const Scan *scan, size_t record);

/* Refuses a row of the file's last chunk that holds the totals of those above it. */
void csv_refuse_totals(const Input *input, const Chunk *chunk, Strip *strip);

/* Finds the delimiter and the header of a file. */
bool csv_open(Input *input, Error *error);
