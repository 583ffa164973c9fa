/* What builds have read, as rows for people. */
#pragma once

#include "cube/cube.h"

typedef enum { REPORT_SOURCES, REPORT_SEGMENTS, REPORT_REJECTS } ReportKind;

/* Ended by NULL. */
const char *const *report_header(ReportKind kind);

/* Gives the sink one text column for each name in the header. `cube` may be NULL, which has no rows. */
bool report_rows(ReportKind kind, const Cube *cube, Task *task, Sink sink, Error *error);

/* For `status`. */
typedef struct {
    uint64_t row_count, rejected_count, unmatched_count, vanished_count;
    uint64_t missed_count; /* offsets that Kafka dropped before they were read */
    bool has_newest;
    int64_t newest_us; /* the latest event time, as the time field holds it; midnight for a date */
} ReportTotals;

ReportTotals report_totals(const Cube *cube);
