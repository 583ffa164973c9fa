/* Hashing keys that are machine words, for tables in memory. */
#pragma once

#include <stdint.h>

/* Every bit of the result depends on every bit of both. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    uint64_t folded = ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xbf58476d1ce4e5b9;
    return folded ^ folded >> 32;
}
