/* Time zones. A Zone is immutable, shared, and lives as long as the process; equal names give the same pointer. */
#pragma once

#include "base/calendar.h"
#include "base/error.h"

typedef struct Zone Zone;

/* An IANA name, "UTC", or a fixed offset east of Greenwich: "GMT+8", "+05:30". */
const Zone *zone_find(const char *name, Error *error);
const Zone *zone_utc(void);
const Zone *zone_host(void);
const char *zone_name(const Zone *zone);

/* A stretch of instants with one offset. */
typedef struct {
    int64_t start_us, end_us; /* the end is excluded */
    int64_t offset_us;
} ZoneSpan;

ZoneSpan zone_span(const Zone *zone, int64_t instant_us);

/* These work on arrays, and `results` may be the input. */
void zone_to_local(const Zone *zone, const int64_t *instants_us, size_t count, int64_t *results);
/* As PostgreSQL: a skipped time takes the offset before the change, a repeated one the offset after it. */
void zone_to_utc(const Zone *zone, const int64_t *locals_us, size_t count, int64_t *results);
/* The first instant of the unbroken stretch of instants that shares each one's local bucket.
 * Below GRAIN_DAY a change of offset also starts a stretch, so the hour that clocks repeat is two. */
void zone_floor(const Zone *zone, Grain grain, const int64_t *instants_us, size_t count, int64_t *results);

/* The host's IANA names that start with `prefix`, in order, whatever their case. NULL if there are none. */
const char *const *zone_names(const char *prefix, size_t *count);
