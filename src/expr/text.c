/* Functions of text. Lengths and positions count characters, from 1. */
#include "base/cpu.h"
#include "base/number.h"
#include "expr/function.h"

static char *text_alloc(const Batch *batch, size_t bytes)
{
    if (bytes <= TEXT_RESULT_MAX)
        return arena_try_alloc(batch->scratch, bytes, batch->error);
    error_set(batch->error, ERROR_LIMIT, "a function's text would be longer than %d MiB", TEXT_RESULT_MAX >> 20);
    return NULL;
}

static char *start_text(const Batch *batch, size_t bytes, Value *result)
{
    char *out = text_alloc(batch, bytes);
    result->text = (Slice){out, bytes};
    return out;
}

static char *append(char *out, Slice text)
{
    return text.length ? mempcpy(out, text.data, text.length) : out;
}

bool text_copy(const Batch *batch, Slice text, Value *result)
{
    char *out = start_text(batch, text.length, result);
    return out && append(out, text);
}

/* No text is as long as this range, so sums of two such numbers are safe. */
static int64_t clamped(Value number)
{
    return (int64_t)CLAMP(number.integer, -INT32_MAX, INT32_MAX);
}

VECTORIZED static int64_t count_characters(Slice text)
{
    int64_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += (signed char)text.data[i] >= -0x40; /* all but continuation bytes */
    return count;
}

static Slice first_characters(Slice text, int64_t count)
{
    size_t length = 0;
    for (; count > 0 && length < text.length; count--)
        length = (size_t)(utf8_next(text.data + length, text.data + text.length) - text.data);
    return (Slice){text.data, length};
}

static Slice skip_bytes(Slice text, size_t bytes)
{
    return bytes ? (Slice){text.data + bytes, text.length - bytes} : text;
}

static Slice skip_characters(Slice text, int64_t count)
{
    return skip_bytes(text, first_characters(text, count).length);
}

/* The bytes before the first `part`, or SIZE_MAX. */
static size_t find(Slice text, Slice part)
{
    if (part.length == 0 || part.length > text.length)
        return part.length ? SIZE_MAX : 0;
    const char *found = memmem(text.data, text.length, part.data, part.length);
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

static int64_t position_of(Slice text, Slice part)
{
    size_t before = find(text, part);
    return before == SIZE_MAX ? 0 : count_characters((Slice){text.data, before}) + 1;
}

ROW(length_row)
{
    result->integer = count_characters(args[0].text);
    return true;
}

ROW(octet_length_row)
{
    result->integer = args[0].text.length;
    return true;
}

/* Swaps the case of the 26 letters from `first`. False if the text is not all ASCII. */
VECTORIZED static bool change_ascii_case(Slice text, unsigned char first, char *restrict out)
{
    unsigned char bits = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bits |= byte;
        out[i] = (char)(byte ^ ((unsigned char)(byte - first) < 26 ? 0x20 : 0));
    }
    return bits < 0x80;
}

/* `pattern` says whether a word's first letter and its others become capitals. */
static bool change_case(const Batch *batch, Slice text, const char pattern[2], Value *result)
{
    char *out = start_text(batch, 2 * text.length, result);
    if (!out)
        return false;
    result->text.length = text.length;
    if (pattern[0] == pattern[1] && change_ascii_case(text, (unsigned char)(pattern[0] ^ 0x20), out))
        return true;
    bool in_word = false;
    for (Slice letter; text.length; text = skip_bytes(text, letter.length)) {
        letter = first_characters(text, 1);
        bool is_capital = pattern[in_word] == 'A';
        if (letter.length == 1) {
            *out++ = is_capital ? g_ascii_toupper(*letter.data) : g_ascii_tolower(*letter.data);
            in_word = g_ascii_isalnum(*letter.data);
            continue;
        }
        gunichar code = g_utf8_get_char_validated(letter.data, (gssize)letter.length);
        if (g_unichar_validate(code))
            out += g_unichar_to_utf8(is_capital ? g_unichar_toupper(code) : g_unichar_tolower(code), out);
        in_word = g_unichar_isalnum(code);
    }
    result->text.length = (size_t)(out - result->text.data);
    return true;
}

ROW(upper_row)
{
    return change_case(batch, args[0].text, "AA", result);
}

ROW(lower_row)
{
    return change_case(batch, args[0].text, "aa", result);
}

ROW(initcap_row)
{
    return change_case(batch, args[0].text, "Aa", result);
}

ROW(substring_row)
{
    int64_t start = clamped(args[1]) - 1;
    int64_t length = call->arg_count > 2 ? clamped(args[2]) : INT64_MAX / 2;
    if (start < -1 || length < 0) {
        error_set(batch->error, ERROR_INVALID, "substring takes no negative start or length");
        return error_hint(batch->error, "right(text, n) gives the last characters");
    }
    result->text = first_characters(skip_characters(args[0].text, start), length + MIN(start, 0));
    return true;
}

/* substring(s from 'pattern') */
static const Expr *bind_substring(Binder *binder, Expr *call, const Expr **args)
{
    if (call->arg_count == 2 && expr_is_text_literal(args[1]) && !expr_is_null(args[1]) &&
        !number_parse(args[1]->value.text, &(Value){0}))
        return CALL(binder, "substring matching", args[0], args[1]);
    return bind_operands(binder, call->name, "si?i", args, call->arg_count) ? call : NULL;
}

ROW(left_row)
{
    int64_t count = clamped(args[1]);
    result->text = first_characters(args[0].text, count < 0 ? count_characters(args[0].text) + count : count);
    return true;
}

ROW(right_row)
{
    int64_t count = clamped(args[1]);
    result->text = skip_characters(args[0].text, count < 0 ? -count : count_characters(args[0].text) - count);
    return true;
}

static Slice trimmed_characters(const Expr *call, const Value *args)
{
    return call->arg_count > 1 ? args[1].text : slice_of(" ");
}

static Slice trim_start(Slice text, Slice characters)
{
    while (text.length && find(characters, first_characters(text, 1)) != SIZE_MAX)
        text = skip_characters(text, 1);
    return text;
}

static Slice trim_end(Slice text, Slice characters)
{
    while (text.length) {
        size_t last = text.length - 1;
        while (last && utf8_continues(text.data[last]))
            last--;
        if (find(characters, skip_bytes(text, last)) == SIZE_MAX)
            break;
        text.length = last;
    }
    return text;
}

ROW(ltrim_row)
{
    result->text = trim_start(args[0].text, trimmed_characters(call, args));
    return true;
}

ROW(rtrim_row)
{
    result->text = trim_end(args[0].text, trimmed_characters(call, args));
    return true;
}

ROW(trim_row)
{
    Slice characters = trimmed_characters(call, args);
    result->text = trim_end(trim_start(args[0].text, characters), characters);
    return true;
}

ROW(join_row)
{
    char *out = start_text(batch, args[0].text.length + args[1].text.length, result);
    return out && append(append(out, args[0].text), args[1].text);
}

/* As in PostgreSQL, NULLs are passed over. */
static const Expr *bind_concat(Binder *binder, Expr *call, const Expr **args)
{
    const Expr *empty = expr_string(binder->arena, slice_of(""));
    const Expr *joined = CALL(binder, "coalesce", args[0], empty);
    for (size_t i = 1; i < call->arg_count; i++)
        joined = CALL(binder, "||", joined, CALL(binder, "coalesce", args[i], empty));
    return joined;
}

ROW(replace_row)
{
    Slice old = args[1].text;
    size_t count = 0;
    for (Slice rest = args[0].text; old.length && find(rest, old) != SIZE_MAX; count++)
        rest = skip_bytes(rest, find(rest, old) + old.length);
    char *out = start_text(batch, args[0].text.length - count * old.length + count * args[2].text.length, result);
    if (!out)
        return false;
    Slice rest = args[0].text;
    for (; count; count--) {
        size_t before = find(rest, old);
        out = append(append(out, (Slice){rest.data, before}), args[2].text);
        rest = skip_bytes(rest, before + old.length);
    }
    append(out, rest);
    return true;
}

ROW(overlay_row)
{
    int64_t start = clamped(args[2]) - 1;
    Slice head = first_characters(args[0].text, start);
    Slice tail = skip_characters(args[0].text,
                                 start + (call->arg_count > 3 ? clamped(args[3]) : count_characters(args[1].text)));
    char *out = start_text(batch, head.length + args[1].text.length + tail.length, result);
    return out && append(append(append(out, head), args[1].text), tail);
}

ROW(strpos_row)
{
    result->integer = position_of(args[0].text, args[1].text);
    return true;
}

ROW(locate_row)
{
    int64_t skipped = call->arg_count > 2 ? MAX(clamped(args[2]) - 1, 0) : 0;
    int64_t position = position_of(skip_characters(args[1].text, skipped), args[0].text);
    result->integer = position ? position + skipped : 0;
    return true;
}

ROW(contains_row)
{
    result->integer = find(args[0].text, args[1].text) != SIZE_MAX;
    return true;
}

ROW(starts_with_row)
{
    result->integer =
        slice_equal((Slice){args[0].text.data, MIN(args[0].text.length, args[1].text.length)}, args[1].text);
    return true;
}

ROW(ends_with_row)
{
    size_t before = args[0].text.length - MIN(args[0].text.length, args[1].text.length);
    result->integer = slice_equal(skip_bytes(args[0].text, before), args[1].text);
    return true;
}

static char *append_repeated(char *out, Slice text, size_t count)
{
    for (size_t i = 0; text.length && i < count; i++)
        out = append(out, text);
    return out;
}

ROW(repeat_row)
{
    size_t count = (size_t)MAX(clamped(args[1]), 0);
    char *out = start_text(batch, count * args[0].text.length, result);
    return out && append_repeated(out, args[0].text, count);
}

static bool pad(const Expr *call, const Batch *batch, const Value *args, bool at_start, Value *result)
{
    Slice text = first_characters(args[0].text, clamped(args[1]));
    Slice filler = call->arg_count > 2 ? args[2].text : slice_of(" ");
    int64_t missing = MAX(clamped(args[1]) - count_characters(text), 0);
    int64_t filler_characters = MAX(count_characters(filler), 1);
    size_t repeats = (size_t)(missing / filler_characters);
    Slice rest = first_characters(filler, missing % filler_characters);
    char *out = start_text(batch, text.length + repeats * filler.length + rest.length, result);
    if (!out)
        return false;
    out = append(append_repeated(at_start ? out : append(out, text), filler, repeats), rest);
    return !at_start || append(out, text);
}

ROW(lpad_row)
{
    return pad(call, batch, args, true, result);
}

ROW(rpad_row)
{
    return pad(call, batch, args, false, result);
}

ROW(reverse_row)
{
    char *out = start_text(batch, args[0].text.length, result);
    for (Slice rest = args[0].text; out && rest.length;) {
        Slice letter = first_characters(rest, 1);
        rest = skip_bytes(rest, letter.length);
        append(out + rest.length, letter);
    }
    return out;
}

/* Takes the text up to the next separator off `rest`. False if that was the last part. */
static bool take_part(Slice *rest, Slice separator, Slice *part)
{
    size_t before = separator.length ? find(*rest, separator) : SIZE_MAX;
    *part = (Slice){rest->data, MIN(before, rest->length)};
    *rest = skip_bytes(*rest, before == SIZE_MAX ? rest->length : before + separator.length);
    return before != SIZE_MAX;
}

ROW(split_part_row)
{
    int64_t wanted = clamped(args[2]);
    Slice part;
    if (wanted < 0) {
        wanted += 2;
        for (Slice rest = args[0].text; take_part(&rest, args[1].text, &part);)
            wanted++;
    }
    Slice rest = args[0].text;
    while (wanted > 1 && take_part(&rest, args[1].text, &part))
        wanted--;
    if (wanted == 1)
        take_part(&rest, args[1].text, &result->text);
    return true;
}

/* The text before the nth separator or, if n is negative, after the nth from the end. */
ROW(substring_index_row)
{
    int64_t wanted = clamped(args[2]), count = 0;
    Slice text = args[0].text, rest = text, part = {0};
    while (wanted < 0 && take_part(&rest, args[1].text, &part))
        count++;
    rest = text;
    bool has_more = true;
    for (int64_t left = wanted < 0 ? count + 1 + wanted : wanted; left > 0 && has_more; left--)
        has_more = take_part(&rest, args[1].text, &part);
    if (wanted && args[1].text.length)
        result->text =
            wanted < 0 ? rest : (Slice){text.data, text.length - rest.length - (has_more ? args[1].text.length : 0)};
    return true;
}

/* A character with no counterpart is dropped. */
ROW(translate_row)
{
    char *out = start_text(batch, 4 * args[0].text.length, result);
    for (Slice rest = args[0].text; out && rest.length; rest = skip_characters(rest, 1)) {
        Slice letter = first_characters(rest, 1);
        int64_t position = position_of(args[1].text, letter);
        out = append(out, position ? first_characters(skip_characters(args[2].text, position - 1), 1) : letter);
    }
    result->text.length = out ? (size_t)(out - result->text.data) : 0;
    return out;
}

ROW(md5_row)
{
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_MD5, (const guchar *)args[0].text.data, args[0].text.length);
    return text_copy(batch, slice_of(digest), result);
}

ROW(ascii_row)
{
    gunichar code = args[0].text.length ? g_utf8_get_char_validated(args[0].text.data, (gssize)args[0].text.length) : 0;
    result->integer = g_unichar_validate(code) ? code : 0;
    return true;
}

ROW(chr_row)
{
    int64_t code = clamped(args[0]);
    if (code <= 0 || !g_unichar_validate((gunichar)code))
        return error_set(batch->error, ERROR_INVALID, "no character has the code %" G_GINT64_FORMAT, code);
    char *out = start_text(batch, (size_t)g_unichar_to_utf8((gunichar)code, NULL), result);
    return out && g_unichar_to_utf8((gunichar)code, out);
}

const Function text_functions[] = {
    {"||", "ss", 's', .row = join_row},
    {"ascii", "s", 'i', .row = ascii_row},
    {"chr", "i", 's', .row = chr_row},
    {"concat", "s*", .bind = bind_concat},
    {"contains", "ss", 'b', .row = contains_row},
    {"ends_with", "ss", 'b', .row = ends_with_row},
    {"initcap", "s", 's', .row = initcap_row},
    {"left", "si", 's', .row = left_row},
    {"length", "s", 'i', .row = length_row},
    {"locate", "ss?i", 'i', .row = locate_row},
    {"lower", "s", 's', .row = lower_row},
    {"lpad", "si?s", 's', .row = lpad_row},
    {"ltrim", "s?s", 's', .row = ltrim_row},
    {"md5", "s", 's', .row = md5_row},
    {"octet_length", "s", 'i', .row = octet_length_row},
    {"overlay", "ssi?i", 's', .row = overlay_row},
    {"repeat", "si", 's', .row = repeat_row},
    {"replace", "sss", 's', .row = replace_row},
    {"reverse", "s", 's', .row = reverse_row},
    {"right", "si", 's', .row = right_row},
    {"rpad", "si?s", 's', .row = rpad_row},
    {"rtrim", "s?s", 's', .row = rtrim_row},
    {"split_part", "ssi", 's', .row = split_part_row},
    {"starts_with", "ss", 'b', .row = starts_with_row},
    {"strpos", "ss", 'i', .row = strpos_row},
    {"substring", "sa?i", 's', bind_substring, .row = substring_row},
    {"substring_index", "ssi", 's', .row = substring_index_row},
    {"translate", "sss", 's', .row = translate_row},
    {"trim", "s?s", 's', .row = trim_row},
    {"upper", "s", 's', .row = upper_row},
    {0},
};
