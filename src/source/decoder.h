/* What turns a file's bytes into UTF-8 text: decompressors, and iconv. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum { DECODER_MAGIC_BYTES = 6, DECODER_OUTPUT_MIN = 16 };

typedef struct {
    Slice input;
    char *output;
    size_t room_bytes;
    bool is_midway; /* the input may not end here */
} DecoderStep;

typedef struct {
    const char *name;
    /* NULL if it cannot start. */
    void *(*start)(const char *encoding);
    /* Moves `input` and `output` on. False if the input is not what it decodes. Needs DECODER_OUTPUT_MIN of room. */
    bool (*step)(void *state, DecoderStep *step);
    void (*end)(void *state);
} Decoder;

/* Sets `decoder` to NULL if `magic`, the first bytes, shows no compression. Fails for packings that we cannot read. */
bool decoder_find(Slice magic, const Decoder **decoder, Error *error);

/* The encoding that a byte-order mark names, else `declared`. NULL for UTF-8. */
const char *decoder_encoding(Slice magic, const char *declared);
extern const Decoder decoder_iconv;
