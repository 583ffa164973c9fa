#include "store/dictionary_run.h"

#include "base/vector.h"
#include "store/bitpack.h"

#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>

enum {
    BUCKET_SLOTS = 15,
    BUCKET_MEAN_TEXTS = 12,
    PREFETCH_DISTANCE = 16,
    APPENDED_BYTES_MAX = 1 << 20, /* between two checks of the task */
    /* Texts also have a checksum for each group, which is the cheaper one to verify if this many are wanted. */
    GROUP_TEXTS = 256,
    GROUP_WANTED_MIN = 32
};

/* The text starts where the one before it ends. */
typedef struct {
    uint32_t end, check;
} Entry;

/* A slot is 0, or a text's place in the run plus 1 under as many bits of its hash as fit.
 * A text whose bucket is full goes to the next. */
typedef struct {
    uint32_t slots[BUCKET_SLOTS], check;
} Bucket;

static uint64_t aligned(uint64_t bytes)
{
    return (bytes + sizeof(Bucket) - 1) / sizeof(Bucket) * sizeof(Bucket);
}

static uint64_t entries_offset(const DataFacts *facts)
{
    return aligned(facts->dictionary.text_bytes);
}

static uint64_t groups_offset(const DataFacts *facts)
{
    return entries_offset(facts) + facts->dictionary.count * sizeof(Entry);
}

static uint64_t groups_bytes(const DataFacts *facts)
{
    return (facts->dictionary.count + GROUP_TEXTS - 1) / GROUP_TEXTS * sizeof(uint64_t);
}

static uint64_t buckets_offset(const DataFacts *facts)
{
    return aligned(groups_offset(facts) + groups_bytes(facts));
}

static const Entry *entries_of(const DictionaryRun *run)
{
    return (const Entry *)(run->body + entries_offset(&run->facts));
}

static const Bucket *buckets_of(const DictionaryRun *run)
{
    return (const Bucket *)(run->body + buckets_offset(&run->facts));
}

/* Takes in the place, so that sound bytes do not pass in another's. */
static uint32_t check_at(uint64_t hash, uint64_t place)
{
    return (uint32_t)hash ^ (uint32_t)place;
}

static uint32_t bucket_check(const Bucket *bucket, uint64_t place)
{
    return check_at(checksum_of(bucket->slots, sizeof bucket->slots), place);
}

static uint64_t home_bucket(const DataFacts *facts, uint64_t hash)
{
    return (hash >> 32) * facts->dictionary.bucket_count >> 32;
}

static uint64_t next_bucket(const DataFacts *facts, uint64_t place)
{
    return place + 1 < facts->dictionary.bucket_count ? place + 1 : 0;
}

static uint32_t place_mask(const DataFacts *facts)
{
    return (1U << bitpack_width(facts->dictionary.count)) - 1;
}

DictionaryRun *dictionary_run_open(const Folder *folder, const char *name, uint64_t first_code, Error *error)
{
    g_autoptr(DataFile) run = datafile_open(folder, name, DATA_DICTIONARY, error);
    if (!run)
        return NULL;
    const DataFacts *facts = &run->facts;
    if (facts->dictionary.first_code == first_code && facts->dictionary.count <= RUN_COUNT_MAX &&
        facts->dictionary.text_bytes <= RUN_TEXT_BYTES_MAX && facts->dictionary.bucket_count - 1 < RUN_COUNT_MAX &&
        buckets_offset(facts) + facts->dictionary.bucket_count * sizeof(Bucket) == run->body_bytes)
        return g_steal_pointer(&run);
    store_fail_damaged(run->path, "it does not continue its dictionary", error);
    return NULL;
}

void dictionary_run_prefetch_entry(const DictionaryRun *run, uint64_t code)
{
    __builtin_prefetch(entries_of(run) + (code - run->facts.dictionary.first_code));
}

void dictionary_run_prefetch_text(const DictionaryRun *run, uint64_t code)
{
    uint32_t end = entries_of(run)[code - run->facts.dictionary.first_code].end;
    __builtin_prefetch(run->body + MIN(end, run->facts.dictionary.text_bytes));
    __builtin_prefetch(run->body + MIN(end - MIN(end, 48), run->facts.dictionary.text_bytes));
}

bool dictionary_run_decode(const DictionaryRun *run, uint64_t code, Slice *text, Error *error)
{
    uint64_t place = code - run->facts.dictionary.first_code;
    const Entry *entry = entries_of(run) + place;
    uint32_t start = place ? entry[-1].end : 0, end = entry->end;
    bool is_sound = start <= end && end <= run->facts.dictionary.text_bytes;
    if (is_sound) {
        *text = (Slice){run->body + start, end - start};
        is_sound = check_at(text_hash(*text), place) == entry->check;
    }
    return is_sound || store_fail_damaged(run->path, "a text fails its checksum", error);
}

/* `bounds` gets where each of the group's texts starts, and where the last ends. */
static bool verify_group(const DictionaryRun *run, uint64_t group, uint32_t *bounds)
{
    const DataFacts *facts = &run->facts;
    const Entry *entries = entries_of(run) + group * GROUP_TEXTS;
    size_t count = MIN(facts->dictionary.count - group * GROUP_TEXTS, GROUP_TEXTS);
    bool is_ordered = true;
    bounds[0] = group ? entries[-1].end : 0;
    for (size_t i = 0; i < count; i++) {
        bounds[i + 1] = entries[i].end;
        is_ordered &= bounds[i] <= bounds[i + 1];
    }
    const uint64_t *checksums = (const uint64_t *)(run->body + groups_offset(facts));
    return is_ordered && bounds[count] <= facts->dictionary.text_bytes &&
           checksums[group] == checksum_of(run->body + bounds[0], bounds[count] - bounds[0]) +
                                   checksum_of(entries, count * sizeof *entries);
}

bool dictionary_run_decode_close(const DictionaryRun *run, const int64_t *codes, size_t count, Slice *texts,
                                 size_t *decoded_count, Error *error)
{
    uint64_t group = ((uint64_t)*codes - run->facts.dictionary.first_code) / GROUP_TEXTS;
    uint64_t first_code = run->facts.dictionary.first_code + group * GROUP_TEXTS;
    uint64_t held = MIN(run->facts.dictionary.count - group * GROUP_TEXTS, GROUP_TEXTS);
    if (count < GROUP_WANTED_MIN || (uint64_t)codes[GROUP_WANTED_MIN - 1] - first_code >= held ||
        (uint64_t)codes[GROUP_WANTED_MIN / 2] - first_code >= held || (uint64_t)codes[1] - first_code >= held) {
        *decoded_count = 1;
        return dictionary_run_decode(run, (uint64_t)*codes, texts, error);
    }
    uint32_t bounds[GROUP_TEXTS + 1];
    bool is_sound = verify_group(run, group, bounds);
    size_t row = 0;
    for (uint64_t place; is_sound && row < count && (place = (uint64_t)codes[row] - first_code) < held; row++)
        texts[row] = (Slice){run->body + bounds[place], bounds[place + 1] - bounds[place]};
    *decoded_count = row;
    return is_sound || store_fail_damaged(run->path, "some texts fail their checksum", error);
}

void dictionary_run_prefetch_bucket(const DictionaryRun *run, uint64_t hash)
{
    __builtin_prefetch(buckets_of(run) + home_bucket(&run->facts, hash));
}

static bool read_bucket(const DictionaryRun *run, uint64_t place, Bucket *bucket, Error *error)
{
    *bucket = buckets_of(run)[place];
    return bucket->check == bucket_check(bucket, place) ||
           store_fail_damaged(run->path, "its hash table fails its checksum", error);
}

bool dictionary_run_find(const DictionaryRun *run, Slice text, uint64_t hash, int64_t *code, Error *error)
{
    const DataFacts *facts = &run->facts;
    uint32_t tag = (uint32_t)hash & ~place_mask(facts);
    uint64_t place = home_bucket(facts, hash);
    for (uint64_t tried = 0; tried < facts->dictionary.bucket_count; tried++, place = next_bucket(facts, place)) {
        Bucket bucket;
        if (!read_bucket(run, place, &bucket, error))
            return false;
        for (size_t i = 0; i < BUCKET_SLOTS; i++) {
            uint32_t text_place = (bucket.slots[i] ^ tag) - 1;
            Slice stored = {0};
            if (text_place >= facts->dictionary.count)
                continue;
            if (!dictionary_run_decode(run, facts->dictionary.first_code + text_place, &stored, error))
                return false;
            if (slice_equal(stored, text)) {
                *code = (int64_t)(facts->dictionary.first_code + text_place);
                return true;
            }
        }
        if (!bucket.slots[BUCKET_SLOTS - 1])
            break;
    }
    return true;
}

typedef struct {
    DataWriter *output;
    DataFacts facts;
    Entry *entries;
    uint64_t *group_checksums;
    Bucket *buckets; /* until they are sealed, `check` counts the slots in use */
    uint32_t place_mask;
} RunWriter;

static void place_text(RunWriter *writer, uint64_t hash, uint64_t text_place)
{
    uint64_t place = home_bucket(&writer->facts, hash);
    while (writer->buckets[place].check == BUCKET_SLOTS)
        place = next_bucket(&writer->facts, place);
    Bucket *bucket = &writer->buckets[place];
    bucket->slots[bucket->check++] = ((uint32_t)hash & ~writer->place_mask) | (uint32_t)(text_place + 1);
}

static uint64_t group_checksum(const Slice *texts, const Entry *entries, size_t count)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (size_t i = 0; i < count; i++)
        XXH3_64bits_update(&state, texts[i].data, texts[i].length);
    return XXH3_64bits_digest(&state) + checksum_of(entries, count * sizeof *entries);
}

/* `first_place` starts a group. */
static bool append_texts(RunWriter *writer, const Slice *texts, size_t count, uint64_t first_place, Error *error)
{
    uint64_t hashes[BATCH_ROWS];
    for (size_t i = 0; i < count; i++) {
        if (!datawriter_append(writer->output, texts[i].data, texts[i].length, error))
            return false;
        hashes[i] = text_hash(texts[i]);
        writer->entries[first_place + i] =
            (Entry){(uint32_t)datawriter_offset(writer->output), check_at(hashes[i], first_place + i)};
    }
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(&writer->buckets[home_bucket(&writer->facts, hashes[i + PREFETCH_DISTANCE])]);
        place_text(writer, hashes[i], first_place + i);
    }
    for (size_t i = 0; i < count; i += GROUP_TEXTS)
        writer->group_checksums[(first_place + i) / GROUP_TEXTS] =
            group_checksum(texts + i, writer->entries + first_place + i, MIN(count - i, GROUP_TEXTS));
    return true;
}

static bool append_array(const RunWriter *writer, const void *items, size_t bytes, Task *task, Error *error)
{
    for (size_t done = 0; done < bytes; done += APPENDED_BYTES_MAX)
        if (!task_check(task, error) || !datawriter_append(writer->output, (const char *)items + done,
                                                           MIN(bytes - done, APPENDED_BYTES_MAX), error))
            return false;
    return true;
}

static bool append_tables(RunWriter *writer, Task *task, Error *error)
{
    const DataFacts *facts = &writer->facts;
    for (uint64_t place = 0; place < facts->dictionary.bucket_count; place++) {
        if (!task_check_at(task, place, error))
            return false;
        writer->buckets[place].check = bucket_check(&writer->buckets[place], place);
    }
    return datawriter_align(writer->output, sizeof(Bucket), error) &&
           append_array(writer, writer->entries, facts->dictionary.count * sizeof(Entry), task, error) &&
           append_array(writer, writer->group_checksums, groups_bytes(facts), task, error) &&
           datawriter_align(writer->output, sizeof(Bucket), error) &&
           append_array(writer, writer->buckets, facts->dictionary.bucket_count * sizeof(Bucket), task, error);
}

/* Counts the texts that fit, and their bytes. */
static bool plan_run(DataFacts *facts, uint64_t end_code, TextSource *source, const void *context, Task *task,
                     Error *error)
{
    Slice texts[BATCH_ROWS];
    end_code = MIN(end_code, facts->dictionary.first_code + RUN_COUNT_MAX);
    for (uint64_t code = facts->dictionary.first_code; code < end_code; code += BATCH_ROWS) {
        size_t count = MIN(end_code - code, BATCH_ROWS);
        if (!task_check(task, error) || !source(context, code, count, texts, error))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (facts->dictionary.text_bytes + texts[i].length > RUN_TEXT_BYTES_MAX)
                return true;
            facts->dictionary.text_bytes += texts[i].length;
            facts->dictionary.count++;
        }
    }
    return true;
}

DictionaryRun *dictionary_run_write(const Folder *folder, uint64_t first_code, uint64_t end_code, TextSource *source,
                                    const void *context, Task *task, Error *error)
{
    DataFacts facts = {.dictionary.first_code = first_code};
    if (!plan_run(&facts, end_code, source, context, task, error))
        return NULL;
    uint64_t total = facts.dictionary.count;
    facts.dictionary.bucket_count = total / BUCKET_MEAN_TEXTS + 1;
    Budget *budget = task_budget(task);
    AUTO_MEMORY Entry *entries = memory_alloc(budget, total * sizeof(Entry) + groups_bytes(&facts), error);
    AUTO_MEMORY Bucket *buckets =
        entries ? memory_alloc(budget, facts.dictionary.bucket_count * sizeof(Bucket), error) : NULL;
    g_autoptr(DataWriter) output = buckets ? datawriter_new(folder, DATA_DICTIONARY, false, budget, error) : NULL;
    if (!output || !task_fault_in(task, buckets, facts.dictionary.bucket_count * sizeof(Bucket), error))
        return NULL;
    RunWriter writer = {output, facts, entries, (uint64_t *)(entries + total), buckets, place_mask(&facts)};
    Slice texts[BATCH_ROWS];
    for (uint64_t place = 0; place < total; place += BATCH_ROWS) {
        size_t count = MIN(total - place, BATCH_ROWS);
        if (!task_check(task, error) || !source(context, first_code + place, count, texts, error) ||
            !append_texts(&writer, texts, count, place, error))
            return NULL;
    }
    return append_tables(&writer, task, error) ? datawriter_finish(output, facts, error) : NULL;
}
