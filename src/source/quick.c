#include "source/quick.h"

#include "base/cpu.h"
#include "source/cell.h"

#include <float.h>
#include <math.h>

#ifdef HAVE_AVX2_KERNELS
#include <immintrin.h>
#endif

enum { EPOCH_DIGITS = 16 }; /* in microseconds: until the year 2286 */

static const uint64_t powers[FORM_DIGITS_MAX + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

/* The top bit of the first byte that is over 9; later ones may be wrong. */
static inline uint64_t find_non_digit(uint64_t digits)
{
    return ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
}

/* Eight digits, the first in the low byte. */
static inline uint64_t value_of_digits(uint64_t digits)
{
    digits = (digits * 2561 >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * 6553601 >> 16) & UINT64_C(0x0000ffff0000ffff);
    return digits * UINT64_C(42949672960001) >> 32;
}

/* Appends the digits at `at` to `units`, eight at a time, and returns their end. */
static inline const char *take_digits(const char *at, const char *end, uint64_t *units)
{
    for (size_t count = 8; count == 8; at += count) {
        uint64_t digits = cell_word(at) ^ EACH_BYTE('0');
        uint64_t stop = find_non_digit(digits);
        count = MIN(stop ? (size_t)__builtin_ctzll(stop) / 8 : 8, (size_t)(end - at));
        if (count == 0)
            break;
        *units = *units * powers[count] + value_of_digits(digits << (64 - 8 * count));
    }
    return at;
}

typedef struct {
    int64_t units;
    int whole_digits, scale;
} PlainNumber;

/* As -1234.5, or -$1,234.5 where the form has shown such marks. */
static inline __attribute__((always_inline)) bool read_plain(Slice cell, char mark, gunichar currency,
                                                             PlainNumber *number)
{
    const char *end = cell.data + cell.length;
    bool is_negative = *cell.data == '-';
    const char *start = cell.data + is_negative;
    start += currency == '$' && *start == '$';
    if (start >= end)
        return false;
    uint64_t units = 0;
    const char *at = take_digits(start, end, &units);
    number->whole_digits = (int)(at - start);
    number->scale = 0;
    bool is_fraction = *start == '0';
    if (at == start || (is_fraction && at - start > 1))
        return false;
    if (at < end && *at != mark && mark && at - start <= 3 && !is_fraction) {
        while (end - at >= 4 && *at == (mark == '.' ? ',' : '.')) {
            if (take_digits(at + 1, end, &units) != at + 4)
                return false;
            at += 4;
            number->whole_digits += 3;
        }
    }
    if (at + 1 < end && *at == mark && mark) {
        start = at + 1;
        at = take_digits(start, end, &units);
        number->scale = (int)(at - start);
    }
    number->units = (int64_t)(is_negative ? -units : units);
    return at == end && number->whole_digits + number->scale <= FORM_DIGITS_MAX + is_fraction;
}

/* The bytes below it move up. */
static inline uint64_t without_byte(uint64_t word, int place)
{
    uint64_t below = (UINT64_C(1) << 8 * place) - 1;
    return (word & ~below << 8) | (word & below) << 8;
}

/* As 1234.50 or 1,234.50, in one word and with all its decimals. Their lengths vary, so no branch depends on that. */
static inline bool read_amount(Slice cell, char mark, int scale, int64_t *units)
{
    int whole_bytes = (int)cell.length - scale - 1, mark_place = 7 - scale, group_place = MAX(mark_place - 3, 0);
    if (cell.length > 8 || whole_bytes < 1)
        return false;
    uint64_t digits = (cell_word(cell.data) ^ EACH_BYTE('0')) << (64 - 8 * cell.length);
    bool has_mark = (uint8_t)(digits >> 8 * mark_place) == (mark ^ '0');
    digits = without_byte(digits, mark_place);
    bool is_grouped = (whole_bytes > 4) & ((uint8_t)(digits >> 8 * group_place) == ((mark == '.' ? ',' : '.') ^ '0'));
    digits ^= (digits ^ without_byte(digits, group_place)) & -(uint64_t)is_grouped;
    *units = (int64_t)value_of_digits(digits);
    return has_mark & !find_non_digit(digits) & ((*cell.data != '0') | (whole_bytes == 1));
}

static size_t read_exact(const ColumnForm *form, char mark, const Slice *cells, size_t count, int64_t *values)
{
    int scale = form->type.scale;
    int digits = FORM_DIGITS_MAX;
    if (form->epoch_unit_us) {
        scale = form->epoch_unit_us == SECOND_US ? 6 : 3;
        digits = EPOCH_DIGITS;
    }
    bool has_amounts = mark && scale > 0 && !form->epoch_unit_us;
    for (size_t i = 0; i < count; i++) {
        PlainNumber number;
        if (has_amounts && read_amount(cells[i], mark, scale, &values[i]))
            continue;
        if (!read_plain(cells[i], mark, form->currency, &number) || number.scale > scale ||
            number.whole_digits + scale > digits)
            return i;
        values[i] = number.units * (int64_t)powers[scale - number.scale];
    }
    return count;
}

/* Both sides of each division are exact, so its result is the nearest. Going through a long double rounds twice, which
 * goes wrong only from exactly halfway between two doubles. */
static inline bool divide_to_float(PlainNumber number, double *real)
{
    if (number.whole_digits + number.scale <= FLOAT_DIGITS) {
        *real = (double)number.units / (double)(int64_t)powers[number.scale];
        return true;
    }
    long double power = (long double)(int64_t)powers[number.scale];
    long double quotient = (long double)number.units / power;
    *real = (double)quotient;
    long double mirrored = 2 * quotient - *real;
    bool is_halfway = mirrored != *real && (double)mirrored == mirrored;
    return LDBL_MANT_DIG >= 64 && number.scale && !is_halfway && fabsl(quotient - *real) * power <= 0.5L;
}

static size_t read_floats(const ColumnForm *form, char mark, const Slice *cells, size_t count, int64_t *values)
{
    for (size_t i = 0; i < count; i++) {
        PlainNumber number;
        double real;
        if (!read_plain(cells[i], mark, form->currency, &number) || !divide_to_float(number, &real))
            return i;
        memcpy(&values[i], &real, sizeof real);
    }
    return count;
}

#ifdef HAVE_AVX2_KERNELS
/* Four cells of one to eight digits, with no leading zero. */
TARGET_AVX2 static inline bool read_four_ints(const Slice *cells, int64_t *values)
{
    __m256i pairs = _mm256_unpackhi_epi64(_mm256_loadu_si256((const __m256i *)cells),
                                          _mm256_loadu_si256((const __m256i *)cells + 1));
    __m256i more_digits = _mm256_permute4x64_epi64(pairs, 0xd8) - 1;
    __m256i text = _mm256_set_epi64x((int64_t)cell_word(cells[3].data), (int64_t)cell_word(cells[2].data),
                                     (int64_t)cell_word(cells[1].data), (int64_t)cell_word(cells[0].data)) ^
                   _mm256_set1_epi8('0');
    __m256i digits = _mm256_sllv_epi64(text, 56 - (more_digits << 3));
    __m256i starts_with_zero = (text & 0xff) == 0;
    __m256i flaws = _mm256_subs_epu8(digits, _mm256_set1_epi8(9)) | (more_digits & (starts_with_zero | ~7LL));
    __m256i hundreds = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x010a));
    __m256i halves = _mm256_madd_epi16(hundreds, _mm256_set1_epi32(0x00010064));
    _mm256_storeu_si256((__m256i *)values,
                        _mm256_mul_epu32(halves, _mm256_set1_epi64x(10000)) + _mm256_srli_epi64(halves, 32));
    return _mm256_testz_si256(flaws, flaws);
}

TARGET_AVX2 static size_t read_ints_avx2(const ColumnForm *form, char mark, const Slice *cells, size_t count,
                                         int64_t *values)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        if (G_LIKELY(read_four_ints(cells + i, values + i)))
            continue;
        size_t done = read_exact(form, mark, cells + i, 4, values + i);
        if (done < 4)
            return i + done;
    }
    return i + read_exact(form, mark, cells + i, count - i, values + i);
}
#else
#define read_ints_avx2 read_exact
#endif

size_t quick_numbers(const ColumnForm *form, char mark, const Slice *cells, size_t count, int64_t *values)
{
    if (form->type.kind == TYPE_FLOAT)
        return read_floats(form, mark, cells, count, values);
    if (form->type.kind == TYPE_INT && cpu_has_avx2())
        return read_ints_avx2(form, mark, cells, count, values);
    return read_exact(form, mark, cells, count, values);
}

size_t quick_bools(const Slice *cells, size_t count, int64_t *values)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t lower = cell_word(cells[i].data) | EACH_BYTE(0x20);
        bool is_true = (cells[i].length == 4) & ((lower ^ cell_word("true\0\0\0")) << 32 == 0);
        bool is_false = (cells[i].length == 5) & ((lower ^ cell_word("false\0\0")) << 24 == 0);
        if (!(is_true | is_false))
            return i;
        values[i] = is_true;
    }
    return count;
}

/* HH:MM:SS, in one word. */
static inline bool read_clock(const char *at, int64_t *clock_us)
{
    uint64_t digits = cell_word(at) ^ UINT64_C(0x30303a30303a3030);
    if (find_non_digit(digits) | (digits & UINT64_C(0x0000ff0000ff0000)))
        return false;
    uint64_t pairs = digits * 10 + (digits >> 8);
    int64_t hour = (uint8_t)pairs;
    int64_t minute = (uint8_t)(pairs >> 24);
    int64_t second = (uint8_t)(pairs >> 48);
    *clock_us = (hour * 3600 + minute * 60 + second) * SECOND_US;
    return hour < 24 && minute < 60 && second < 60;
}

/* The last one that was read: rows mostly come in order of time. */
typedef struct {
    uint64_t digits, day_digits;
    int64_t days;
} IsoDate;

/* YYYY-MM-DD. */
static inline bool read_iso_date(const char *at, IsoDate *last)
{
    uint64_t digits = cell_word(at) ^ UINT64_C(0x2d30302d30303030);
    uint64_t day_digits = (cell_word(at + 8) ^ EACH_BYTE('0')) & 0xffff;
    if (digits == last->digits && day_digits == last->day_digits)
        return true;
    if (find_non_digit(digits) | find_non_digit(day_digits) | (digits & UINT64_C(0xff0000ff00000000)))
        return false;
    uint64_t pairs = digits * 10 + (digits >> 8);
    CivilDate date = {(uint8_t)pairs * 100 + (uint8_t)(pairs >> 16), (uint8_t)(pairs >> 40),
                      (uint8_t)day_digits * 10 + (int)(day_digits >> 8)};
    if (!spelling_is_date(date))
        return false;
    *last = (IsoDate){digits, day_digits, calendar_days(date)};
    return true;
}

static inline bool read_iso_time(Slice cell, IsoDate *date, SpelledTime *time)
{
    int64_t clock_us = 0;
    bool is_utc = cell.length == 20 && cell.data[19] == 'Z';
    bool has_clock = (cell.length == 19 || is_utc) && (cell.data[10] == ' ' || cell.data[10] == 'T');
    if (!(has_clock ? read_clock(cell.data + 11, &clock_us) : cell.length == 10) || !read_iso_date(cell.data, date))
        return false;
    *time = (SpelledTime){.time_us = date->days * DAY_US + clock_us, .has_clock = has_clock, .has_offset = is_utc};
    return true;
}

/* Likewise, in any other spelling. */
typedef struct {
    Slice text;
    SpelledTime time;
} SpelledDate;

static inline bool read_spelled_time(Slice cell, DateOrder order, SpelledDate *last, SpelledTime *time)
{
    size_t length = last->text.length;
    /* A digit after it would make another date, and is no start of a clock. */
    if (length && cell.length >= length && memcmp(cell.data, last->text.data, length) == 0) {
        *time = last->time;
        if (spelling_add_clock((Slice){cell.data + length, cell.length - length}, time))
            return true;
    }
    Slice rest = cell;
    if (!spelling_take_date(&rest, order, time))
        return false;
    *last = (SpelledDate){{cell.data, cell.length - rest.length}, *time};
    return spelling_add_clock(rest, time);
}

size_t quick_times(const ColumnForm *form, const Slice *cells, size_t count, int64_t *values)
{
    bool is_date = form->type.kind == TYPE_DATE;
    IsoDate date = {.day_digits = UINT64_MAX};
    SpelledDate spelled = {0};
    if (!form->has_instants && !form->has_local_times)
        return 0;
    for (size_t i = 0; i < count; i++) {
        SpelledTime time;
        if (!read_iso_time(cells[i], &date, &time) && !read_spelled_time(cells[i], form->date_order, &spelled, &time))
            return i;
        if (time.has_offset != form->has_instants || time.is_doubtful ||
            (time.order && time.order != form->date_order) || (is_date && time.has_clock))
            return i;
        values[i] = is_date ? time.time_us / DAY_US : time.time_us;
    }
    return count;
}
