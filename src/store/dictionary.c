#include "store/dictionary.h"

#include "store/dictionary_run.h"
#include "store/text_order.h"
#include "store/textset.h"
#include "store/uniques.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    /* Up to this size, the stored texts are verified once and kept in memory. */
    KEPT_COUNT_MAX = 1 << 16,
    KEPT_BYTES_MAX = 2 << 20,
    /* Digests are kept once this many are asked for in one call. */
    KEPT_DIGESTS_ROWS_MIN = 256,
    PREFETCH_DISTANCE = 8,
    /* A run is merged into the new one unless it is this many times as large. */
    RUN_GROWTH = 3,
};

struct Dictionary {
    atomic_uint references;
    Folder *folder;
    Dictionary *base; /* whose runs these are, if they are not its own */
    GPtrArray *runs;
    const char **files;
    size_t stored_count;
    uint64_t stored_bytes;
    _Atomic(void *) kept_texts, sorted_codes, digests[DIGEST_KIND_COUNT]; /* made when first needed */

    /* For a writable one. */
    Task *task;
    pthread_rwlock_t lock; /* guards `added` */
    TextSet *added;
    atomic_size_t added_count;
};

static const DictionaryRun *run_at(const Dictionary *dictionary, size_t index)
{
    return dictionary->runs->pdata[index];
}

static Dictionary *dictionary_of_runs(Folder *folder, GPtrArray *runs)
{
    Dictionary *dictionary = g_new0(Dictionary, 1);
    dictionary->references = 1;
    dictionary->folder = folder ? folder_ref(folder) : NULL;
    dictionary->runs = runs;
    dictionary->files = g_new0(const char *, runs->len + 1);
    for (size_t i = 0; i < runs->len; i++) {
        const DictionaryRun *run = run_at(dictionary, i);
        dictionary->files[i] = run->name;
        dictionary->stored_count += run->facts.dictionary.count;
        dictionary->stored_bytes += run->facts.dictionary.text_bytes;
    }
    dictionary->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return dictionary;
}

static GPtrArray *new_runs(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)datafile_close);
}

static uint64_t end_code_of(const GPtrArray *runs)
{
    const DictionaryRun *last = runs->len ? runs->pdata[runs->len - 1] : NULL;
    return last ? last->facts.dictionary.first_code + last->facts.dictionary.count : 0;
}

static bool add_run(GPtrArray *runs, DictionaryRun *run)
{
    if (run)
        g_ptr_array_add(runs, run);
    return run;
}

Dictionary *dictionary_open(Folder *folder, const char *const *files, Error *error)
{
    g_autoptr(GPtrArray) runs = new_runs();
    for (; *files; files++)
        if (!add_run(runs, dictionary_run_open(folder, *files, end_code_of(runs), error)))
            return NULL;
    return dictionary_of_runs(folder, g_steal_pointer(&runs));
}

Dictionary *dictionary_new(Dictionary *base, Folder *folder, Task *task)
{
    g_assert(!base || !dictionary_is_writable(base));
    Dictionary *dictionary = dictionary_of_runs(folder, base ? g_ptr_array_ref(base->runs) : new_runs());
    dictionary->base = base ? dictionary_ref(base) : NULL;
    dictionary->task = task;
    dictionary->added = textset_new(folder, task);
    return dictionary;
}

Dictionary *dictionary_ref(Dictionary *dictionary)
{
    dictionary->references++;
    return dictionary;
}

void dictionary_unref(Dictionary *dictionary)
{
    if (!dictionary || --dictionary->references > 0)
        return;
    textset_free(dictionary->added);
    pthread_rwlock_destroy(&dictionary->lock);
    for (size_t kind = 0; kind < DIGEST_KIND_COUNT; kind++)
        memory_free(dictionary->digests[kind]);
    memory_free(dictionary->sorted_codes);
    memory_free(dictionary->kept_texts);
    g_free((void *)dictionary->files);
    g_ptr_array_unref(dictionary->runs);
    dictionary_unref(dictionary->base);
    folder_unref(dictionary->folder);
    g_free(dictionary);
}

bool dictionary_is_writable(const Dictionary *dictionary)
{
    return dictionary->added;
}

size_t dictionary_count(const Dictionary *dictionary)
{
    return dictionary->stored_count + dictionary->added_count;
}

size_t dictionary_stored_count(const Dictionary *dictionary)
{
    return dictionary->stored_count;
}

const char *const *dictionary_files(const Dictionary *dictionary)
{
    return dictionary->files;
}

/* The lock and the caches may change under a const pointer. */
static Dictionary *changeable(const Dictionary *dictionary)
{
    return (Dictionary *)dictionary;
}

static const DictionaryRun *run_of(const Dictionary *dictionary, uint64_t code)
{
    size_t index = 0;
    while (index + 1 < dictionary->runs->len && run_at(dictionary, index + 1)->facts.dictionary.first_code <= code)
        index++;
    return run_at(dictionary, index);
}

/* Copies every stored text to memory; that holds a Slice for each, then their bytes. */
static Slice *copy_texts(const Dictionary *dictionary, Error *error)
{
    size_t count = dictionary->stored_count;
    AUTO_MEMORY Slice *texts =
        memory_alloc(folder_budget(dictionary->folder), count * sizeof(Slice) + dictionary->stored_bytes, error);
    if (!texts)
        return NULL;
    char *bytes = (char *)(texts + count);
    for (size_t code = 0; code < count; code++) {
        Slice text = {0};
        if (!dictionary_run_decode(run_of(dictionary, code), code, &text, error))
            return NULL;
        texts[code] = (Slice){bytes, text.length};
        bytes = mempcpy(bytes, text.data, text.length);
    }
    return g_steal_pointer(&texts);
}

/* Sets NULL if there are too many. */
static bool find_kept_texts(const Dictionary *dictionary, const Slice **texts, Error *error)
{
    Dictionary *owner = changeable(dictionary->base ? dictionary->base : dictionary);
    *texts = atomic_load_explicit(&owner->kept_texts, memory_order_acquire);
    if (*texts || !owner->stored_count || owner->stored_count > KEPT_COUNT_MAX || owner->stored_bytes > KEPT_BYTES_MAX)
        return true;
    Slice *copied = copy_texts(owner, error);
    *texts = copied ? memory_publish(&owner->kept_texts, copied) : NULL;
    return copied;
}

static void prefetch(const Dictionary *dictionary, const int64_t *codes, size_t count)
{
    uint64_t near = (uint64_t)codes[MIN(PREFETCH_DISTANCE, count - 1)],
             far = (uint64_t)codes[MIN(2 * PREFETCH_DISTANCE, count - 1)];
    if (far < dictionary->stored_count)
        dictionary_run_prefetch_entry(run_of(dictionary, far), far);
    if (near < dictionary->stored_count)
        dictionary_run_prefetch_text(run_of(dictionary, near), near);
}

static bool decode_all(const Dictionary *dictionary, const Slice *kept, const int64_t *codes, const uint8_t *nulls,
                       size_t count, Slice *texts, Error *error)
{
    static const char nothing[64];
    uint64_t kept_count = kept ? dictionary->stored_count : 0;
    for (size_t row = 0; row < count;) {
        uint64_t code = (uint64_t)codes[row];
        size_t done = 1;
        if (code < kept_count) {
            texts[row] = kept[code];
        } else if (code < dictionary->stored_count) {
            prefetch(dictionary, codes + row, count - row);
            if (!dictionary_run_decode_close(run_of(dictionary, code), codes + row, count - row, texts + row, &done,
                                             error))
                return false;
        } else if (code < dictionary_count(dictionary)) {
            texts[row] = textset_get(dictionary->added, code - dictionary->stored_count);
        } else if (!nulls || !nulls[row]) {
            return error_set(error, ERROR_DAMAGED, "the stored code %" G_GUINT64_FORMAT " has no text", code);
        }
        row += done;
    }
    for (size_t row = 0; nulls && row < count; row++)
        texts[row] = nulls[row] ? (Slice){nothing, 0} : texts[row];
    return true;
}

static void lock_to_read(const Dictionary *dictionary)
{
    if (dictionary->added)
        pthread_rwlock_rdlock(&changeable(dictionary)->lock);
}

static void unlock(const Dictionary *dictionary)
{
    if (dictionary->added)
        pthread_rwlock_unlock(&changeable(dictionary)->lock);
}

bool dictionary_decode(const Dictionary *dictionary, const int64_t *codes, const uint8_t *nulls, size_t count,
                       Slice *texts, Error *error)
{
    const Slice *kept;
    if (!find_kept_texts(dictionary, &kept, error))
        return false;
    lock_to_read(dictionary);
    bool is_decoded = decode_all(dictionary, kept, codes, nulls, count, texts, error);
    unlock(dictionary);
    return is_decoded;
}

static bool find_in_run(const DictionaryRun *run, const Slice *texts, const uint64_t *hashes, size_t count,
                        int64_t *codes, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        dictionary_run_prefetch_bucket(run, hashes[MIN(i + PREFETCH_DISTANCE, count - 1)]);
        if (codes[i] < 0 && !dictionary_run_find(run, texts[i], hashes[i], &codes[i], error))
            return false;
    }
    return true;
}

/* At most BATCH_ROWS texts. Also gives their hashes. */
static bool find_batch(const Dictionary *dictionary, const Slice *texts, size_t count, uint64_t *hashes, int64_t *codes,
                       Error *error)
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = text_hash(texts[i]);
        codes[i] = -1;
    }
    if (dictionary->added) {
        lock_to_read(dictionary);
        textset_find(dictionary->added, texts, hashes, count, codes);
        unlock(dictionary);
        for (size_t i = 0; i < count && dictionary->stored_count; i++)
            codes[i] += codes[i] < 0 ? 0 : (int64_t)dictionary->stored_count;
    }
    for (size_t i = 0; i < dictionary->runs->len; i++)
        if (!find_in_run(run_at(dictionary, i), texts, hashes, count, codes, error))
            return false;
    return true;
}

bool dictionary_find(const Dictionary *dictionary, const Slice *texts, size_t count, int64_t *codes, Error *error)
{
    uint64_t hashes[BATCH_ROWS];
    for (size_t first = 0; first < count; first += BATCH_ROWS)
        if (!find_batch(dictionary, texts + first, MIN(count - first, BATCH_ROWS), hashes, codes + first, error))
            return false;
    return true;
}

static bool intern_batch(Dictionary *dictionary, const Slice *texts, size_t count, int64_t *codes, Error *error)
{
    uint64_t hashes[BATCH_ROWS];
    uint16_t absent[BATCH_ROWS];
    size_t absent_count = 0;
    if (!find_batch(dictionary, texts, count, hashes, codes, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        absent[absent_count] = (uint16_t)i;
        absent_count += codes[i] < 0;
    }
    if (absent_count == 0)
        return true;
    if (!dictionary->added)
        return error_set(error, ERROR_UNSUPPORTED, "cannot add a text to a stored dictionary");
    bool is_added = true;
    pthread_rwlock_wrlock(&dictionary->lock);
    for (const uint16_t *i = absent; is_added && i < absent + absent_count; i++) {
        is_added = textset_add(dictionary->added, texts[*i], hashes[*i], &codes[*i], error);
        codes[*i] += (int64_t)dictionary->stored_count;
    }
    dictionary->added_count = textset_count(dictionary->added);
    unlock(dictionary);
    return is_added;
}

/* Looks up only the rows that are neither NULL nor a known repeat. */
static bool intern_uniques(Dictionary *dictionary, const Slice *texts, const uint8_t *nulls, size_t count,
                           int64_t *codes, Error *error)
{
    Slice uniques[BATCH_ROWS];
    int64_t unique_codes[BATCH_ROWS + 1];
    size_t unique_count =
        uniques_find(texts, nulls, count, dictionary_count(dictionary) <= UNIQUES_SPOTTED_MAX, uniques, codes);
    if (!intern_batch(dictionary, uniques, unique_count, unique_codes, error))
        return false;
    unique_codes[BATCH_ROWS] = 0;
    for (size_t row = 0; row < count; row++)
        codes[row] = unique_codes[codes[row]];
    return true;
}

bool dictionary_intern(Dictionary *dictionary, const Slice *texts, const uint8_t *nulls, size_t count, int64_t *codes,
                       Error *error)
{
    for (size_t first = 0; first < count; first += BATCH_ROWS) {
        size_t part = MIN(count - first, BATCH_ROWS);
        if (!(nulls || dictionary_count(dictionary) <= UNIQUES_SPOTTED_MAX
                  ? intern_uniques(dictionary, texts + first, nulls ? nulls + first : NULL, part, codes + first, error)
                  : intern_batch(dictionary, texts + first, part, codes + first, error)))
            return false;
    }
    return true;
}

static uint64_t digest_of(Slice text, DigestKind kind)
{
    uint64_t head = 0;
    if (kind == DIGEST_HASH)
        return text_hash(text);
    memcpy(&head, text.data, MIN(text.length, sizeof head));
    return GUINT64_FROM_BE(head);
}

/* For each stored text, 0 until it is known. NULL if they are not kept, or there is no room for them. */
static _Atomic uint64_t *find_kept_digests(const Dictionary *dictionary, DigestKind kind, size_t row_count)
{
    void *kept = dictionary->digests[kind];
    if (kept || row_count < KEPT_DIGESTS_ROWS_MIN || !dictionary->stored_count)
        return kept;
    Budget *budget = folder_budget((dictionary->base ? dictionary->base : dictionary)->folder);
    size_t bytes = dictionary->stored_count * sizeof(uint64_t);
    Error ignored;
    void *made = !budget || bytes < budget_free_bytes(budget) / 16 ? memory_alloc(budget, bytes, &ignored) : NULL;
    return made ? memory_publish(&changeable(dictionary)->digests[kind], made) : NULL;
}

bool dictionary_digest(const Dictionary *dictionary, DigestKind kind, const int64_t *codes, size_t count,
                       uint64_t *digests, Error *error)
{
    _Atomic uint64_t *kept = find_kept_digests(dictionary, kind, count);
    uint64_t kept_count = kept ? dictionary->stored_count : 0;
    int64_t unknown[BATCH_ROWS];
    Slice texts[BATCH_ROWS];
    size_t unknown_count = 0;
    for (size_t row = 0; row < count; row++)
        digests[row] =
            (uint64_t)codes[row] < kept_count ? atomic_load_explicit(&kept[codes[row]], memory_order_relaxed) : 0;
    for (size_t row = 0; row < count; row++) {
        unknown[unknown_count] = codes[row];
        unknown_count += digests[row] == 0;
    }
    if (!dictionary_decode(dictionary, unknown, NULL, unknown_count, texts, error))
        return false;
    for (size_t row = 0, i = 0; i < unknown_count; row++) {
        if (digests[row])
            continue;
        digests[row] = digest_of(texts[i++], kind);
        if ((uint64_t)codes[row] < kept_count)
            atomic_store_explicit(&kept[codes[row]], digests[row], memory_order_relaxed);
    }
    return true;
}

static bool decode_range(const void *dictionary, uint64_t first_code, size_t count, Slice *texts, Error *error)
{
    int64_t codes[BATCH_ROWS];
    for (size_t i = 0; i < count; i++)
        codes[i] = (int64_t)(first_code + i);
    return dictionary_decode(dictionary, codes, NULL, count, texts, error);
}

const uint32_t *dictionary_sorted_codes(const Dictionary *dictionary, Task *task, Error *error)
{
    void *sorted = dictionary->sorted_codes;
    if (sorted)
        return sorted;
    size_t count = dictionary_count(dictionary);
    Budget *budget = dictionary->folder ? folder_budget(dictionary->folder) : NULL;
    AUTO_MEMORY Slice *texts = memory_alloc(budget, count * sizeof *texts, error);
    if (!texts)
        return NULL;
    for (size_t first = 0; first < count; first += BATCH_ROWS)
        if (!task_check(task, error) ||
            !decode_range(dictionary, first, MIN(count - first, BATCH_ROWS), texts + first, error))
            return NULL;
    sorted = text_order(texts, count, budget, task, error);
    return sorted ? memory_publish(&changeable(dictionary)->sorted_codes, sorted) : NULL;
}

/* Each text is rewritten only when its run grows by a third, and there are few runs. */
static size_t count_runs_to_keep(const Dictionary *dictionary)
{
    size_t kept = dictionary->runs->len;
    for (uint64_t merged = dictionary->added_count; kept > 0; kept--) {
        const DataFacts *facts = &run_at(dictionary, kept - 1)->facts;
        if (facts->dictionary.count > RUN_GROWTH * merged || facts->dictionary.text_bytes > RUN_TEXT_BYTES_MAX / 2)
            break;
        merged += facts->dictionary.count;
    }
    return kept;
}

Dictionary *dictionary_save(Dictionary *dictionary, Error *error)
{
    Folder *folder = dictionary->folder;
    g_autoptr(GPtrArray) runs = new_runs();
    for (size_t i = 0, kept = count_runs_to_keep(dictionary); i < kept; i++)
        if (!add_run(runs, dictionary_run_open(folder, dictionary->files[i], end_code_of(runs), error)))
            return NULL;
    for (size_t count = dictionary_count(dictionary); end_code_of(runs) < count;)
        if (!add_run(runs, dictionary_run_write(folder, end_code_of(runs), count, decode_range, dictionary,
                                                dictionary->task, error)))
            return NULL;
    return dictionary_of_runs(folder, g_steal_pointer(&runs));
}
