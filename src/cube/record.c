/* A number is a varint. A text is its length plus one, or 0 for NULL, and its bytes. A list is its count and its
 * items. A struct is the count of its members and the members. */
#include "cube/record.h"

#define MEMBER_AT(Type, record, offset) (*(Type *)((char *)(record) + (offset)))

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

static size_t count_texts(const char *const *texts)
{
    return texts ? g_strv_length((char **)texts) : 0;
}

static void put_number(GString *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(out, (char)(number | 0x80));
    g_string_append_c(out, (char)number);
}

static void put_text(GString *out, const char *text)
{
    put_number(out, text ? strlen(text) + 1 : 0);
    g_string_append(out, text ? text : "");
}

static void put_texts(GString *out, const char *const *texts, GPtrArray *files)
{
    size_t count = count_texts(texts);
    put_number(out, count);
    for (size_t i = 0; i < count; i++) {
        put_text(out, texts[i]);
        if (files)
            g_ptr_array_add(files, (char *)texts[i]);
    }
}

static void put_struct(GString *out, const RecordType *type, const void *record, GPtrArray *files);

static void put_member(GString *out, const RecordMember *member, const void *record, GPtrArray *files)
{
    const void *at = (const char *)record + member->offset;
    uint64_t number = 0;
    switch (member->kind) {
    case MEMBER_NUMBER:
        memcpy(&number, at, member->bytes);
        put_number(out, number);
        break;
    case MEMBER_TEXT:
        put_text(out, *(const char *const *)at);
        break;
    case MEMBER_TEXTS:
    case MEMBER_FILES:
        put_texts(out, *(const char *const *const *)at, member->kind == MEMBER_FILES ? files : NULL);
        break;
    case MEMBER_STRUCT:
        put_struct(out, member->type, at, files);
        break;
    case MEMBER_LIST:
        number = MEMBER_AT(size_t, record, member->count_offset);
        put_number(out, number);
        for (size_t i = 0; i < number; i++)
            put_struct(out, member->type, *(const char *const *)at + i * member->type->bytes, files);
        break;
    }
}

static void put_struct(GString *out, const RecordType *type, const void *record, GPtrArray *files)
{
    put_number(out, type->member_count);
    for (size_t i = 0; i < type->member_count; i++)
        put_member(out, &type->members[i], record, files);
}

Slice record_encode(Arena *arena, const RecordType *type, const void *record)
{
    g_autoptr(GString) out = g_string_new(NULL);
    put_struct(out, type, record, NULL);
    return (Slice){arena_copy(arena, out->str, out->len), out->len};
}

const char *const *record_files(Arena *arena, const RecordType *type, const void *record)
{
    g_autoptr(GString) unused = g_string_new(NULL);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    put_struct(unused, type, record, files);
    g_ptr_array_add(files, NULL);
    return arena_copy(arena, (const void *)files->pdata, files->len * sizeof(char *));
}

/* After a fault, everything reads as zero. */
typedef struct {
    Arena *arena;
    const uint8_t *at, *end;
    bool is_damaged, is_newer;
} Decoder;

static uint64_t take_number(Decoder *decoder)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && decoder->at < decoder->end && !decoder->is_damaged; shift += 7) {
        uint8_t byte = *decoder->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    decoder->is_damaged = true;
    return 0;
}

/* Of things that each take a byte or more, but for `spare` of them. */
static size_t take_count(Decoder *decoder, size_t spare)
{
    uint64_t count = take_number(decoder);
    decoder->is_damaged |= count > (size_t)(decoder->end - decoder->at) + spare;
    return decoder->is_damaged ? 0 : count;
}

static const char *take_text(Decoder *decoder)
{
    size_t size = take_count(decoder, 1);
    if (size == 0)
        return NULL;
    Slice text = {(const char *)decoder->at, size - 1};
    decoder->at += text.length;
    return arena_string(decoder->arena, text);
}

static const char *const *take_texts(Decoder *decoder)
{
    size_t count = take_count(decoder, 0);
    const char **texts = ARENA_NEW(decoder->arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        texts[i] = take_text(decoder);
    return texts;
}

static void take_struct(Decoder *decoder, const RecordType *type, void *record);

static void take_list(Decoder *decoder, const RecordMember *member, void *record)
{
    size_t count = take_count(decoder, 0), item_bytes = member->type->bytes;
    char *items = NULL;
    for (size_t i = 0; i < count && !decoder->is_damaged; i++) {
        items = arena_grow_array(decoder->arena, items, i, item_bytes);
        memset(items + i * item_bytes, 0, item_bytes);
        take_struct(decoder, member->type, items + i * item_bytes);
    }
    MEMBER_AT(char *, record, member->offset) = items;
    MEMBER_AT(size_t, record, member->count_offset) = count;
}

static void take_member(Decoder *decoder, const RecordMember *member, void *record)
{
    void *at = (char *)record + member->offset;
    uint64_t number = 0;
    switch (member->kind) {
    case MEMBER_NUMBER:
        number = take_number(decoder);
        memcpy(at, &number, member->bytes);
        break;
    case MEMBER_TEXT:
        *(const char **)at = take_text(decoder);
        break;
    case MEMBER_TEXTS:
    case MEMBER_FILES:
        *(const char *const **)at = take_texts(decoder);
        break;
    case MEMBER_STRUCT:
        take_struct(decoder, member->type, at);
        break;
    case MEMBER_LIST:
        take_list(decoder, member, record);
        break;
    }
}

static void take_struct(Decoder *decoder, const RecordType *type, void *record)
{
    size_t count = take_count(decoder, 0);
    if (count > type->member_count)
        decoder->is_newer = decoder->is_damaged = true;
    /* Members that the bytes lack are read from a zero, so that lists are empty and never NULL. */
    for (size_t i = 0; i < type->member_count && !decoder->is_damaged; i++) {
        static const uint8_t zero = 0;
        Decoder absent = {.arena = decoder->arena, .at = &zero, .end = &zero + 1};
        take_member(i < count ? decoder : &absent, &type->members[i], record);
    }
}

void *record_decode(Arena *arena, const RecordType *type, Slice bytes, Error *error)
{
    const uint8_t *start = (const uint8_t *)bytes.data;
    Decoder decoder = {.arena = arena, .at = start, .end = start + bytes.length};
    void *record = arena_zalloc(arena, type->bytes);
    take_struct(&decoder, type, record);
    if (!decoder.is_damaged && decoder.at == decoder.end)
        return record;
    if (decoder.is_newer) {
        error_set(error, ERROR_UNSUPPORTED, "this store was written by a newer version of cuboidfs");
        error_hint(error, "upgrade cuboidfs");
    } else {
        error_set(error, ERROR_DAMAGED, "the manifest cannot be read");
    }
    return NULL;
}
