#include "store/textset.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    SLOTS_MIN = 64,
    CHUNK_BYTES_MIN = 4 << 10,
    /* From this size on a chunk has its own pages, so that a file's pages can take their place. */
    MAPPED_CHUNK_BYTES = 2 << 20,
    RESIDENT_BYTES_MAX = 64 << 20,
    READABLE_BYTES = 64,
    STAGE_TEXTS = 64,
    COUNT_MAX = INT32_MAX,
    TEXT_BYTES_MAX = 1 << 30,
};

typedef struct {
    uint32_t hash, number_plus_one;
} Slot;

typedef struct __attribute__((packed)) {
    uint32_t length;
    char data[];
} Record;

typedef struct {
    char *data;
    size_t bytes;
    bool is_in_file;
} Chunk;

struct TextSet {
    const Folder *folder;
    Task *task;
    Budget *budget; /* the task's */
    Slot *slots;
    size_t slot_count, count;
    const Record **records; /* with room for as many as the slots may hold */
    GArray *chunks;
    char *free_space;
    size_t free_bytes, resident_bytes;
    File *file;
    uint64_t file_bytes;
};

TextSet *textset_new(const Folder *folder, Task *task)
{
    TextSet *set = g_new(TextSet, 1);
    *set = (TextSet){.folder = folder,
                     .task = task,
                     .budget = task_budget(task),
                     .chunks = g_array_new(false, false, sizeof(Chunk))};
    return set;
}

static void free_chunk(const TextSet *set, const Chunk *chunk)
{
    if (chunk->bytes < MAPPED_CHUNK_BYTES) {
        memory_free(chunk->data);
        return;
    }
    munmap(chunk->data, chunk->bytes);
    if (!chunk->is_in_file)
        budget_release(set->budget, chunk->bytes);
}

void textset_free(TextSet *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->chunks->len; i++)
        free_chunk(set, &g_array_index(set->chunks, Chunk, i));
    g_array_unref(set->chunks);
    file_close(set->file);
    memory_free((void *)set->records);
    memory_free(set->slots);
    g_free(set);
}

size_t textset_count(const TextSet *set)
{
    return set->count;
}

Slice textset_get(const TextSet *set, size_t number)
{
    const Record *record = set->records[number];
    return (Slice){record->data, record->length};
}

/* The first slot from `place` on that is free or has this hash. */
static size_t probe(const TextSet *set, size_t place, uint32_t hash)
{
    for (;; place++) {
        const Slot *slot = &set->slots[place &= set->slot_count - 1];
        if (slot->hash == hash || !slot->number_plus_one)
            return place;
    }
}

/* The text's slot, or the free one where it belongs. */
static Slot *find_slot(const TextSet *set, Slice text, uint32_t hash)
{
    for (size_t place = probe(set, hash, hash);; place = probe(set, place + 1, hash)) {
        Slot *slot = &set->slots[place];
        if (!slot->number_plus_one || slice_equal(textset_get(set, slot->number_plus_one - 1), text))
            return slot;
    }
}

/* A text is three cache misses away. Each loop starts one of them for every text, so that they overlap. */
static void find_in_stages(const TextSet *set, const Slice *texts, const uint64_t *hashes, size_t count,
                           int64_t *numbers)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&set->slots[hashes[i] & (set->slot_count - 1)]);
    for (size_t i = 0; i < count; i++) {
        uint32_t hash = (uint32_t)hashes[i];
        numbers[i] = (int64_t)set->slots[probe(set, hash, hash)].number_plus_one - 1;
        __builtin_prefetch(&set->records[MAX(numbers[i], 0)]);
    }
    for (size_t i = 0; i < count; i++) {
        const Record *record = set->records[MAX(numbers[i], 0)];
        __builtin_prefetch(record);
        __builtin_prefetch(record->data + MIN(texts[i].length, READABLE_BYTES));
    }
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= 0 && !slice_equal(textset_get(set, (size_t)numbers[i]), texts[i]))
            numbers[i] = (int64_t)find_slot(set, texts[i], (uint32_t)hashes[i])->number_plus_one - 1;
}

void textset_find(const TextSet *set, const Slice *texts, const uint64_t *hashes, size_t count, int64_t *numbers)
{
    if (set->count == 0) {
        memset(numbers, -1, count * sizeof *numbers);
        return;
    }
    for (size_t i = 0; i < count; i += STAGE_TEXTS)
        find_in_stages(set, texts + i, hashes + i, MIN(count - i, STAGE_TEXTS), numbers + i);
}

static size_t capacity_of(size_t slot_count)
{
    return slot_count / 8 * 5;
}

static bool grow_slots(TextSet *set, Error *error)
{
    size_t slot_count = MAX(2 * set->slot_count, SLOTS_MIN);
    void *records = memory_resize(set->budget, (void *)set->records, capacity_of(slot_count) * sizeof(void *), error);
    if (!records)
        return false;
    set->records = records;
    AUTO_MEMORY Slot *slots = memory_alloc(set->budget, slot_count * sizeof *slots, error);
    if (!slots)
        return false;
    for (size_t i = 0; i < set->slot_count; i++) {
        const Slot *old = &set->slots[i];
        if (!task_check_at(set->task, i, error))
            return false;
        if (!old->number_plus_one)
            continue;
        size_t place = old->hash & (slot_count - 1);
        while (slots[place].number_plus_one)
            place = (place + 1) & (slot_count - 1);
        slots[place] = *old;
    }
    memory_free(set->slots);
    set->slots = g_steal_pointer(&slots);
    set->slot_count = slot_count;
    return true;
}

/* The file's pages replace the chunk's in one step, so other threads go on reading the same bytes there. */
static bool move_to_file(TextSet *set, Chunk *chunk, Error *error)
{
    const char *path = folder_path(set->folder);
    if (!set->file && !(file_make_folders(path, error) && (set->file = file_open_scratch(path, error))))
        return false;
    if (!file_write(set->file, chunk->data, chunk->bytes, set->file_bytes, error))
        return false;
    void *pages = mmap(NULL, chunk->bytes, PROT_READ, MAP_SHARED, set->file->fd, (off_t)set->file_bytes);
    if (pages == MAP_FAILED)
        return error_set_errno(error, "cannot map a scratch file in \"%s\"", path);
    if (mremap(pages, chunk->bytes, chunk->bytes, MREMAP_MAYMOVE | MREMAP_FIXED, chunk->data) == MAP_FAILED) {
        error_set_errno(error, "cannot map a scratch file in \"%s\"", path);
        munmap(pages, chunk->bytes);
        return false;
    }
    chunk->is_in_file = true;
    set->file_bytes += chunk->bytes;
    set->resident_bytes -= chunk->bytes;
    budget_release(set->budget, chunk->bytes);
    return true;
}

static char *map_chunk(Budget *budget, size_t bytes, Error *error)
{
    if (!budget_charge(budget, bytes, error))
        return NULL;
    char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        error_set_errno(error, "cannot map memory for texts");
        budget_release(budget, bytes);
        return NULL;
    }
    madvise(data, bytes, MADV_HUGEPAGE);
    return data;
}

static bool add_chunk(TextSet *set, size_t needed_bytes, Error *error)
{
    Chunk *last = set->chunks->len ? &g_array_index(set->chunks, Chunk, set->chunks->len - 1) : NULL;
    bool is_crowded = set->resident_bytes > MIN(budget_free_bytes(set->budget) / 16, RESIDENT_BYTES_MAX);
    set->free_bytes = 0;
    if (is_crowded && set->folder && last && last->bytes >= MAPPED_CHUNK_BYTES && !last->is_in_file &&
        !move_to_file(set, last, error))
        return false;
    Chunk chunk = {.bytes = last ? MIN(2 * last->bytes, MAPPED_CHUNK_BYTES) : CHUNK_BYTES_MIN};
    while (chunk.bytes < needed_bytes + READABLE_BYTES)
        chunk.bytes *= 2;
    chunk.data = (chunk.bytes < MAPPED_CHUNK_BYTES ? memory_alloc(set->budget, chunk.bytes, error)
                                                   : map_chunk(set->budget, chunk.bytes, error));
    if (!chunk.data)
        return false;
    g_array_append_val(set->chunks, chunk);
    set->free_space = chunk.data;
    set->free_bytes = chunk.bytes - READABLE_BYTES;
    set->resident_bytes += chunk.bytes;
    return true;
}

static bool add_record(TextSet *set, Slice text, Error *error)
{
    size_t bytes = sizeof(Record) + text.length;
    if (set->count == COUNT_MAX || text.length > TEXT_BYTES_MAX)
        return error_set(error, ERROR_LIMIT, "a column may hold %d different texts of up to 1 GiB", COUNT_MAX);
    if (bytes > set->free_bytes && !add_chunk(set, bytes, error))
        return false;
    Record *record = (Record *)set->free_space;
    record->length = (uint32_t)text.length;
    if (text.length)
        memcpy(record->data, text.data, text.length);
    set->free_space += bytes;
    set->free_bytes -= bytes;
    set->records[set->count++] = record;
    return true;
}

bool textset_add(TextSet *set, Slice text, uint64_t hash, int64_t *number, Error *error)
{
    if (set->count == capacity_of(set->slot_count) && !grow_slots(set, error))
        return false;
    Slot *slot = find_slot(set, text, (uint32_t)hash);
    if (!slot->number_plus_one) {
        if (!add_record(set, text, error))
            return false;
        *slot = (Slot){(uint32_t)hash, (uint32_t)set->count};
    }
    *number = slot->number_plus_one - 1;
    return true;
}
