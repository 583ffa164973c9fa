/* Structs as bytes, from a table with a row for each member.
 *
 * Members are stored by position, so add rows only at the end; one that older bytes lack reads as zero.
 * Enums are stored as numbers, so add their values only at the end too. */
#pragma once

#include "base/memory.h"

typedef struct RecordType RecordType;

typedef enum {
    MEMBER_NUMBER, /* any integer, bool, enum or double of up to 8 bytes */
    MEMBER_TEXT,   /* const char *, or NULL */
    MEMBER_TEXTS,  /* const char *const *, ended by NULL. A NULL list reads back as an empty one */
    MEMBER_FILES,  /* the same, of data files that a commit must keep */
    MEMBER_STRUCT,
    MEMBER_LIST, /* a pointer to structs, and a size_t that counts them */
} MemberKind;

typedef struct {
    MemberKind kind;
    size_t offset, bytes;
    const RecordType *type;
    size_t count_offset;
} RecordMember;

struct RecordType {
    size_t bytes;
    const RecordMember *members;
    size_t member_count;
};

/* clang-format off */
#define RECORD_NUMBER(Struct, member) {MEMBER_NUMBER, offsetof(Struct, member), sizeof(((Struct *)0)->member), NULL, 0}
#define RECORD_TEXT(Struct, member) {MEMBER_TEXT, offsetof(Struct, member), 0, NULL, 0}
#define RECORD_TEXTS(Struct, member) {MEMBER_TEXTS, offsetof(Struct, member), 0, NULL, 0}
#define RECORD_FILES(Struct, member) {MEMBER_FILES, offsetof(Struct, member), 0, NULL, 0}
#define RECORD_STRUCT(Struct, member, type) {MEMBER_STRUCT, offsetof(Struct, member), 0, &(type), 0}
#define RECORD_LIST(Struct, member, count, type) \
    {MEMBER_LIST, offsetof(Struct, member), 0, &(type), offsetof(Struct, count)}
#define RECORD_TYPE(Struct, ...) \
    {sizeof(Struct), (const RecordMember[]){__VA_ARGS__}, \
     sizeof((const RecordMember[]){__VA_ARGS__}) / sizeof(RecordMember)}
/* clang-format on */

Slice record_encode(Arena *arena, const RecordType *type, const void *record);
/* Everything is copied into the arena, and lists can be grown with ARENA_PUSH. */
void *record_decode(Arena *arena, const RecordType *type, Slice bytes, Error *error);
/* Every MEMBER_FILES name in it, ended by NULL. */
const char *const *record_files(Arena *arena, const RecordType *type, const void *record);
