/* Block compression, from one table of codecs. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* These numbers are stored in files. */
typedef enum { CODEC_NONE, CODEC_LZ4, CODEC_ZSTD, CODEC_GZIP, CODEC_SNAPPY, CODEC_COUNT } Codec;

/* As settings spell it, in any letter case: "none", "lz4". The error lists the choices. */
bool codec_parse(const char *name, Codec *codec, Error *error);

/* The room that codec_compress needs for an input of this size, with any codec. */
size_t codec_bound_bytes(size_t input_bytes);
/* Returns the compressed size, or 0 if the codec could not take the input. `codec` is not CODEC_NONE. */
size_t codec_compress(Codec codec, Slice input, void *output);
/* False unless `input` is valid and gives exactly `output_bytes`. `codec` is not CODEC_NONE. */
bool codec_decompress(Codec codec, Slice input, void *output, size_t output_bytes);
