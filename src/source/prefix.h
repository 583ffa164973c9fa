/* The hash of a prefix is the sum of its blocks' hashes, each mixed with its place. So threads can hash blocks in any
 * order, and a grown file's hash continues from the old one. The last block may be short; the first is the head. */
#pragma once

#include "source/content.h"

enum { PREFIX_BLOCK_BYTES = 4096 };

static inline uint64_t prefix_block_start(uint64_t offset)
{
    return offset - offset % PREFIX_BLOCK_BYTES;
}

/* What tells equal files in different partitions apart. */
uint64_t prefix_seed(const SourceFile *file);

/* `text` lies at `offset`, the start of a block. */
uint64_t prefix_hash(uint64_t seed, Slice text, uint64_t offset);
/* `text` starts the content and holds its first block, or all of the prefix. */
uint64_t prefix_head_hash(uint64_t seed, const char *text, uint64_t prefix_bytes);

/* All of a file whose content is plain. Lines are not counted. */
bool prefix_of_plain(Task *task, Content *content, const SourceFile *file, SourcePrefix *prefix, Error *error);
