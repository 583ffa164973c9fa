/* The queries that the planner imagines for a cube. The seed is fixed, so the same rows give the same workload. */
#pragma once

#include "build/sample.h"

enum { PLANNED_ATTRIBUTES_MAX = 256, QUERY_ATTRIBUTES_MAX = 5 };

/* Of attributes. It includes those that follow from its members, as they add no rows to a cuboid. */
typedef struct {
    uint64_t words[PLANNED_ATTRIBUTES_MAX / 64];
} Set;

typedef struct {
    uint8_t named[QUERY_ATTRIBUTES_MAX];
    size_t named_count;
    Set attributes;    /* those that it names, and what follows from them */
    bool needs_states; /* it asks for a distinct count or a sketch */
    double weight;
    double log_cost; /* with the cuboids so far */
} Query;

typedef struct {
    const Stage *stage;
    Attribute *attributes; /* time comes first, from coarse to fine */
    size_t attribute_count;
    Sample *sample;
    Set *closures;         /* for each attribute: itself, and those that follow from it */
    double *cardinalities; /* for each attribute */
    Shape measures[2];     /* the aggregates of a cuboid without states, and with them */
    bool has_measures[2];  /* whether a query may need just these */
    Query *queries;
    size_t query_count;
    GRand *random;
} Workload;

/* It lives in the stage's arena. */
Workload *workload_make(const Stage *stage, Error *error);

/* A position, by chance. `totals` are running sums of weights. */
size_t workload_draw(const Workload *workload, const double *totals, size_t count);

static inline bool set_has(const Set *set, size_t member)
{
    return set->words[member / 64] >> member % 64 & 1;
}

static inline void set_add(Set *set, size_t member)
{
    set->words[member / 64] |= UINT64_C(1) << member % 64;
}

static inline Set set_unite(Set a, const Set *b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(a.words); i++)
        a.words[i] |= b->words[i];
    return a;
}

static inline bool set_covers(const Set *whole, const Set *part)
{
    Set both = set_unite(*whole, part);
    return memcmp(&both, whole, sizeof both) == 0;
}
