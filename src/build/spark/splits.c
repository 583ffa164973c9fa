/* Where a record ends, and on which line, is known only from the start of its file. So cuts are first guessed to be at
 * line ends; then tasks measure each stretch as if its start were right. A stretch whose last record ends elsewhere,
 * because the line end was in quotes, moves the start of the next one, which is measured again. */
#include "build/spark/splits.h"

#include "build/spark/round.h"

#include <sys/stat.h>

/* clang-format off */
static const RecordType prefix_record = RECORD_TYPE(SourcePrefix,
    RECORD_NUMBER(SourcePrefix, bytes),
    RECORD_NUMBER(SourcePrefix, lines),
    RECORD_NUMBER(SourcePrefix, head_hash),
    RECORD_NUMBER(SourcePrefix, hash),
);

static const RecordType stretch_record = RECORD_TYPE(Stretch,
    RECORD_TEXT(Stretch, file.name),
    RECORD_TEXT(Stretch, file.path),
    RECORD_NUMBER(Stretch, file.bytes),
    RECORD_NUMBER(Stretch, file.inode),
    RECORD_NUMBER(Stretch, file.modified_ns),
    RECORD_STRUCT(Stretch, part.from, prefix_record),
    RECORD_NUMBER(Stretch, part.end),
    RECORD_STRUCT(Stretch, part.closed, prefix_record),
    RECORD_STRUCT(Stretch, part.whole, prefix_record),
    RECORD_NUMBER(Stretch, source),
    RECORD_NUMBER(Stretch, part_index),
);

const RecordType split_record = RECORD_TYPE(Split, RECORD_LIST(Split, stretches, stretch_count, stretch_record));
/* clang-format on */

/* Each host has its own number for a shared filesystem. A file that is gone fails when it is opened. */
SourcePart stretch_part(Stretch *stretch)
{
    struct stat status;
    if (stat(stretch->file.path, &status) == 0)
        stretch->file.device = status.st_dev;
    return (SourcePart){&stretch->file, stretch->part.from, .end = stretch->part.end};
}

static bool measure(const Build *build, void *order, size_t index, void *result, Error *error)
{
    Source source = build_source(build, &build->definition->source);
    SourcePart part = stretch_part(&((Split *)order)->stretches[index]);
    if (!source_measure(&source, &part, error))
        return false;
    *(SourcePrefix *)result = part.closed;
    return true;
}

const SparkStep spark_measure_step = {"measure", &split_record, &prefix_record, .run = measure};

static uint64_t split_bytes(const Load *load)
{
    return load->build->request->settings->spark.split_bytes;
}

/* Every stretch counts its lines on from those of its part, until number_lines. */
static bool guess_cuts(const Load *load, size_t index, Arena *arena, Split *all, Error *error)
{
    const SourcePart *part = &load->parts[index];
    uint64_t *cuts = NULL;
    size_t cut_count = 0;
    if (!source_guess_cuts(load->source, part, split_bytes(load), arena, &cuts, &cut_count, error))
        return false;
    for (size_t i = 0; i <= cut_count; i++) {
        SourcePart own = {.from = {.bytes = i ? cuts[i - 1] : part->from.bytes, .lines = part->from.lines},
                          .end = i < cut_count ? cuts[i] : 0};
        ARENA_PUSH(arena, all->stretches, all->stretch_count,
                   (Stretch){*part->file, own, load->part_sources[index], index});
    }
    return true;
}

/* Measures the stretches that are due, which are then those whose start has moved. A part's last is never due. */
static bool measure_due(const Load *load, Arena *arena, Split all, bool *is_due, bool *has_moved, Error *error)
{
    Split order = {0};
    for (size_t i = 0; i < all.stretch_count; i++) {
        if (is_due[i])
            ARENA_PUSH(arena, order.stretches, order.stretch_count, all.stretches[i]);
    }
    void **results = ARENA_NEW(arena, void *, order.stretch_count);
    if (!spark_round(load->spark, &spark_measure_step, &order, order.stretch_count, arena, results, error))
        return false;
    for (size_t i = 0; i < all.stretch_count; i++) {
        SourcePart *part = &all.stretches[i].part;
        if (is_due[i])
            part->closed = *(SourcePrefix *)*results++;
        const SourcePart *before = i && !is_due[i - 1] ? &all.stretches[i - 1].part : NULL;
        bool moves = before && before->end && before->closed.bytes != part->from.bytes;
        if (moves)
            part->from.bytes = before->closed.bytes;
        is_due[i] = moves && part->end;
        *has_moved |= moves;
    }
    return true;
}

static bool settle_cuts(const Load *load, Arena *arena, Split all, Error *error)
{
    bool *is_due = ARENA_NEW(arena, bool, all.stretch_count);
    for (size_t i = 0; i < all.stretch_count; i++)
        is_due[i] = all.stretches[i].part.end;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        if (!measure_due(load, arena, all, is_due, &has_moved, error))
            return false;
    }
    return true;
}

static void number_lines(const Load *load, Split all)
{
    for (size_t i = 0; i < all.stretch_count; i++) {
        SourcePart *part = &all.stretches[i].part;
        if (!part->end)
            continue;
        uint64_t own_lines = part->closed.lines - load->parts[all.stretches[i].part_index].from.lines;
        all.stretches[i + 1].part.from.lines = part->from.lines + own_lines;
    }
}

bool splits_plan(const Load *load, Arena *arena, Split **splits, size_t *count, Error *error)
{
    Split all = {0};
    for (size_t i = 0; i < load->part_count; i++) {
        if (!guess_cuts(load, i, arena, &all, error))
            return false;
    }
    if (!settle_cuts(load, arena, all, error))
        return false;
    number_lines(load, all);
    uint64_t bytes = 0;
    for (Stretch *stretch = all.stretches; stretch < all.stretches + all.stretch_count; stretch++) {
        SourcePart *part = &stretch->part;
        if (part->end && part->closed.bytes == part->from.bytes)
            continue;
        part->end = part->closed.bytes;
        uint64_t end = part->end ? part->end : stretch->file.bytes;
        uint64_t own_bytes = end > part->from.bytes ? end - part->from.bytes : end; /* it may be compressed */
        if (!*count || bytes + own_bytes > split_bytes(load)) {
            ARENA_PUSH(arena, *splits, *count, (Split){0});
            bytes = 0;
        }
        Split *split = &(*splits)[*count - 1];
        ARENA_PUSH(arena, split->stretches, split->stretch_count, *stretch);
        bytes += own_bytes;
    }
    return true;
}

bool splits_record(const Load *load, const Split *splits, size_t count, Error *error)
{
    for (size_t i = 0; i < load->part_count; i++)
        load->parts[i].closed = load->parts[i].from;
    for (const Split *split = splits; split < splits + count; split++) {
        for (const Stretch *stretch = split->stretches; stretch < split->stretches + split->stretch_count; stretch++) {
            SourcePart *part = &load->parts[stretch->part_index];
            SourcePrefix before = part->closed;
            if (before.bytes != stretch->part.from.bytes || before.lines != stretch->part.from.lines) {
                error_set(error, ERROR_INVALID, "the file was rewritten while it was read");
                error_hint(error, "build again once it has been written");
                return error_place(error, stretch->file.name, 0);
            }
            part->closed = stretch->part.closed;
            part->whole = stretch->part.whole;
            part->closed.hash += before.hash;
            part->whole.hash += before.hash;
        }
    }
    return true;
}
