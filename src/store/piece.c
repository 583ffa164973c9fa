#include "store/piece.h"

#include "base/cpu.h"
#include "base/number.h"
#include "store/bitpack.h"

enum { ROOM = BATCH_ROWS + PIECE_SLACK, STRIDE_SAMPLES = 16, RUNS_SAMPLE_ROWS = 512 };

static uint64_t distance(int64_t from, int64_t to)
{
    return (uint64_t)to - (uint64_t)from;
}

VECTORIZED static void replace_nulls(const Cells *cells, size_t count, int64_t filler, int64_t *restrict codes)
{
    const int64_t *given = cells->codes;
    const uint8_t *nulls = cells->nulls;
    for (size_t row = 0; row < count; row++) {
        int64_t code = given[row];
        codes[row] = nulls[row] ? filler : code;
    }
}

/* Divides by multiplying with the inverse modulo 2^64, which gives a huge result for whatever is no multiple. */
VECTORIZED static bool divide_exactly(const int64_t *codes, size_t count, Bounds bounds, int64_t *restrict steps)
{
    unsigned twos = (unsigned)__builtin_ctzll(bounds.stride);
    uint64_t odd = bounds.stride >> twos, inverse = odd, largest = 0;
    for (int round = 0; round < 5; round++)
        inverse *= 2 - odd * inverse;
    for (size_t row = 0; row < count; row++) {
        uint64_t product = distance(bounds.min, codes[row]) * inverse;
        uint64_t step = product >> twos | product << 1 << (63 - twos);
        steps[row] = (int64_t)step;
        largest = MAX(largest, step);
    }
    return largest <= distance(bounds.min, bounds.max) / bounds.stride;
}

static uint64_t shared_stride(const int64_t *codes, size_t count, size_t hop, Bounds bounds)
{
    uint64_t stride = distance(bounds.min, bounds.max);
    for (size_t row = 0; row < count && stride > 1; row += hop)
        stride = greatest_common_divisor(stride, distance(bounds.min, codes[row]) % stride);
    return MAX(stride, 1);
}

/* Sets the stride, and if that is above 1, the steps. */
static void find_stride(const int64_t *codes, size_t count, Bounds *bounds, int64_t *steps)
{
    bounds->stride = shared_stride(codes, count, count / STRIDE_SAMPLES + 1, *bounds);
    if (bounds->stride == 1 || divide_exactly(codes, count, *bounds, steps))
        return;
    bounds->stride = shared_stride(codes, count, 1, *bounds);
    if (bounds->stride > 1)
        divide_exactly(codes, count, *bounds, steps);
}

VECTORIZED static void take_bits(const int64_t *codes, size_t count, int64_t base, unsigned shift,
                                 uint32_t *restrict numbers)
{
    for (size_t row = 0; row < count; row++)
        numbers[row] = (uint32_t)(distance(base, codes[row]) >> shift);
}

VECTORIZED static bool is_counting(const uint32_t *steps, uint32_t count)
{
    uint32_t differences = 0;
    for (uint32_t row = 0; row < count; row++)
        differences |= steps[row] ^ row;
    return !differences;
}

/* Runs are a little slower to read, so they must halve the size. */
VECTORIZED static bool runs_pay(const uint32_t *steps, size_t count, unsigned width)
{
    size_t sampled = MIN(count, RUNS_SAMPLE_ROWS);
    uint32_t run_count = 1;
    for (size_t row = 1; row < sampled; row++)
        run_count += steps[row] != steps[row - 1];
    return 2 * (sampled + (size_t)run_count * width) < sampled * width;
}

/* The steps are `codes` less `base`. Returns the bytes written. */
static size_t encode_steps(const int64_t *codes, size_t count, int64_t base, Piece *piece, char *plain)
{
    uint32_t steps[ROOM], kept[ROOM];
    take_bits(codes, count, base, 0, steps);
    if (piece->width > 32) {
        size_t low_bytes = bitpack_pack(steps, count, 32, plain);
        take_bits(codes, count, base, 32, steps);
        return low_bytes + bitpack_pack(steps, count, piece->width - 32, plain + low_bytes);
    }
    if (count > 1 && steps[1] == 1 && is_counting(steps, (uint32_t)count)) {
        piece->encoding = ENCODING_COUNTING;
        return 0;
    }
    if (!runs_pay(steps, count, piece->width))
        return bitpack_pack(steps, count, piece->width, plain);
    piece->encoding = ENCODING_RUNS;
    size_t run_count = runs_collapse(steps, count, (uint8_t *)plain, kept);
    return bitmap_bytes(count) + bitpack_pack(kept, run_count, piece->width, plain + bitmap_bytes(count));
}

Bounds piece_encode(const Cells *cells, size_t count, Piece *piece, char plain[PIECE_CODES_BYTES_MAX])
{
    int64_t filled[BATCH_ROWS], steps[BATCH_ROWS];
    const int64_t *codes = cells->codes;
    *piece = (Piece){.encoding = ENCODING_NULLS, .has_nulls = cells->nulls && memchr(cells->nulls, 1, count)};
    if (cells->nulls && piece->has_nulls) {
        const uint8_t *first_code = memchr(cells->nulls, 0, count);
        if (!first_code)
            return (Bounds){INT64_MAX, INT64_MIN, 1, true};
        replace_nulls(cells, count, codes[first_code - cells->nulls], filled);
        codes = filled;
        bitmap_from_flags(cells->nulls, count, (uint8_t *)plain);
        piece->plain_bytes = (uint32_t)bitmap_bytes(count);
    }
    IntegerRange range = integers_range(codes, NULL, count);
    Bounds bounds = {range.min, range.max, 1, false};
    bounds.has_nulls = piece->has_nulls;
    find_stride(codes, count, &bounds, steps);
    piece->encoding = ENCODING_PACKED;
    piece->stride = bounds.stride;
    piece->width = (uint8_t)bitpack_width(distance(bounds.min, bounds.max) / bounds.stride);
    bool is_divided = bounds.stride > 1;
    if (piece->width)
        piece->plain_bytes += (uint32_t)encode_steps(is_divided ? steps : codes, count, is_divided ? 0 : bounds.min,
                                                     piece, plain + piece->plain_bytes);
    return bounds;
}

/* The bytes after the bitmap of NULLs. */
static bool find_steps(const PieceView *view, Slice *steps)
{
    size_t skipped = view->piece->has_nulls ? bitmap_bytes(view->count) : 0;
    *steps = (Slice){view->plain + skipped, view->piece->plain_bytes - skipped};
    return skipped <= view->piece->plain_bytes;
}

static bool decode_runs(Slice bytes, size_t count, unsigned width, Unpacking how, uint32_t *numbers)
{
    uint32_t kept[ROOM];
    const uint8_t *ends = (const uint8_t *)bytes.data;
    if (bytes.length < bitmap_bytes(count))
        return false;
    size_t run_count = bitmap_count(ends, count);
    if (bytes.length != bitmap_bytes(count) + bitpack_bytes(run_count, width))
        return false;
    bitpack_unpack(bytes.data + bitmap_bytes(count), run_count, width, how, kept);
    runs_expand(kept, ends, count, numbers);
    return true;
}

/* Gives each step times `factor` plus `offset`, for steps of up to 32 bits. */
static bool decode_narrow(const PieceView *view, uint32_t factor, uint32_t offset, uint32_t *numbers)
{
    const Piece *piece = view->piece;
    Unpacking how = {factor, offset, view->ahead};
    Slice bytes;
    if (!find_steps(view, &bytes) || piece->width > 32)
        return false;
    if (piece->encoding == ENCODING_RUNS)
        return decode_runs(bytes, view->count, piece->width, how, numbers);
    if (piece->encoding == ENCODING_COUNTING || (piece->encoding == ENCODING_PACKED && piece->width == 0)) {
        integers_count_up(view->count, piece->width ? factor : 0, offset, numbers);
        return true;
    }
    if (piece->encoding != ENCODING_PACKED || bytes.length != bitpack_bytes(view->count, piece->width))
        return false;
    bitpack_unpack(bytes.data, view->count, piece->width, how, numbers);
    return true;
}

VECTORIZED static void widen(const uint32_t *steps, size_t count, int64_t min, uint64_t stride, int64_t *restrict codes)
{
    if (stride == 1)
        for (size_t row = 0; row < count; row++)
            codes[row] = (int64_t)((uint64_t)min + steps[row]);
    else
        for (size_t row = 0; row < count; row++)
            codes[row] = (int64_t)((uint64_t)min + steps[row] * stride);
}

VECTORIZED static void join_halves(const uint32_t *lows, const uint32_t *highs, size_t count, int64_t min,
                                   uint64_t stride, int64_t *restrict codes)
{
    for (size_t row = 0; row < count; row++)
        codes[row] = (int64_t)((uint64_t)min + ((uint64_t)highs[row] << 32 | lows[row]) * stride);
}

static bool decode_wide(const PieceView *view, int64_t *codes)
{
    uint32_t lows[ROOM], highs[ROOM];
    unsigned high_width = view->piece->width - 32;
    size_t low_bytes = bitpack_bytes(view->count, 32);
    Slice bytes;
    if (!find_steps(view, &bytes) || view->piece->encoding != ENCODING_PACKED || high_width > 32 ||
        bytes.length != low_bytes + bitpack_bytes(view->count, high_width))
        return false;
    bitpack_unpack(bytes.data, view->count, 32, (Unpacking){1, 0, view->ahead}, lows);
    bitpack_unpack(bytes.data + low_bytes, view->count, high_width, (Unpacking){.factor = 1}, highs);
    join_halves(lows, highs, view->count, view->min, view->piece->stride, codes);
    return true;
}

VECTORIZED static void clear_nulls(const uint8_t *nulls, size_t count, int64_t *restrict codes)
{
    for (size_t row = 0; row < count; row++)
        codes[row] &= (int64_t)nulls[row] - 1;
}

bool piece_decode_codes(const PieceView *view, int64_t *codes, uint8_t *nulls)
{
    const Piece *piece = view->piece;
    uint32_t steps[ROOM];
    if (piece->encoding == ENCODING_NULLS) {
        memset(codes, 0, view->count * sizeof *codes);
        memset(nulls, 1, view->count);
        return piece->has_nulls;
    }
    if (!(piece->width > 32 ? decode_wide(view, codes) : decode_narrow(view, 1, 0, steps)))
        return false;
    if (piece->width <= 32)
        widen(steps, view->count, view->min, piece->stride, codes);
    if (piece->has_nulls) {
        bitmap_to_flags((const uint8_t *)view->plain, view->count, nulls);
        clear_nulls(nulls, view->count, codes);
    }
    return true;
}

VECTORIZED static void mark_nulls(const uint8_t *nulls, size_t count, uint32_t null_digit, uint32_t *restrict digits)
{
    for (size_t row = 0; row < count; row++)
        digits[row] = nulls[row] ? null_digit : digits[row];
}

static uint32_t null_digit_of(const Bounds *bounds)
{
    return bounds->min > bounds->max ? 0 : (uint32_t)(distance(bounds->min, bounds->max) / bounds->stride + 1);
}

bool piece_decode_digits(const PieceView *view, const Bounds *bounds, uint32_t *digits)
{
    const Piece *piece = view->piece;
    if (piece->encoding == ENCODING_NULLS) {
        integers_count_up(view->count, 0, null_digit_of(bounds), digits);
        return true;
    }
    uint32_t first_digit = (uint32_t)(distance(bounds->min, view->min) / bounds->stride);
    if (!decode_narrow(view, (uint32_t)(piece->stride / bounds->stride), first_digit, digits))
        return false;
    if (piece->has_nulls) {
        uint8_t nulls[ROOM];
        bitmap_to_flags((const uint8_t *)view->plain, view->count, nulls);
        mark_nulls(nulls, view->count, null_digit_of(bounds), digits);
    }
    return true;
}
