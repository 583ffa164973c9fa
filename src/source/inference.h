/* The forms of one read's columns, shared by its workers.
 *
 * 1. A worker converts by its own copy of a form, and comes here only with a cell that would change it.
 * 2. Once a change or a doubt voids values that were already made, the read is stale: it delivers no more, but goes on
 *    to the end so that one more read is enough. */
#pragma once

#include "source/form.h"

typedef struct Inference Inference;

/* Lives as long as the arena. */
Inference *inference_new(Arena *arena, const SourceSpec *spec, const SourceColumn *columns, size_t count);

const FormRules *inference_rules(const Inference *inference, size_t column);
ColumnForm inference_form(Inference *inference, size_t column);
bool inference_is_stale(const Inference *inference);
/* Whether some column's dates have yet to show if the day or the month comes first. */
bool inference_doubts_order(Inference *inference);

/* As form_fit, on the shared form, which is then copied to `form`. */
Fit inference_fit(Inference *inference, size_t column, CellSetting setting, Slice cell, ColumnForm *form,
                  int64_t *value);
/* Gives a column that has shown no value the type that its file states. */
void inference_suggest(Inference *inference, size_t column, Type type);
void inference_add_digits(Inference *inference, size_t column, int whole_digits);
/* `why` is the error if nothing settles it; it names the file and line. */
void inference_doubt(Inference *inference, size_t column, Fit fit, const Error *why);

/* After a sample. */
void inference_copy_forms(const Inference *inference, SourceColumn *columns);
/* After every row: settles the doubts, and copies the forms. */
SourceOutcome inference_finish(Inference *inference, SourceColumn *columns, Error *error);
