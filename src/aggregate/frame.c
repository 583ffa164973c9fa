#include "aggregate/frame.h"

#include "base/format.h"

enum { ONE_THREAD_BATCHES_MAX = 8 };

Frame *frame_new(const Operands *operands, Arena *scratch, size_t count, Error *error)
{
    Frame *frame = ARENA_ARRAY(scratch, Frame, 1);
    *frame = (Frame){
        .operands = operands,
        .scratch = scratch,
        .error = error,
        .count = count,
        .codes = ARENA_NEW(scratch, Codes, operands->count),
        .digits = ARENA_NEW(scratch, const uint32_t *, operands->count),
        .vectors = ARENA_NEW(scratch, Vector, operands->count),
    };
    return frame;
}

Frame *frame_of_block(const Operands *operands, Arena *scratch, const Table *table, size_t block, Error *error)
{
    Frame *frame = frame_new(operands, scratch, table_block_rows(table, block), error);
    frame->table = table;
    frame->block = block;
    return frame;
}

static uint32_t *list_rows(Arena *scratch, const uint8_t *mask, size_t count)
{
    uint32_t *rows = ARENA_ARRAY(scratch, uint32_t, count + 8);
    mask_to_rows(mask, count, rows);
    return rows;
}

const uint32_t *frame_rows(Frame *frame)
{
    if (frame->mask && !frame->rows)
        frame->rows = list_rows(frame->scratch, frame->mask, frame->whole->count);
    return frame->rows;
}

Frame *frame_select(Frame *frame, const uint8_t *mask)
{
    size_t count = mask_count(mask, frame->count);
    if (count == frame->count)
        return frame;
    Frame *some = frame_of_block(frame->operands, frame->scratch, frame->table, frame->block, frame->error);
    some->count = count;
    some->whole = frame->whole ? frame->whole : frame;
    if (!frame->whole) {
        some->mask = mask;
        return some;
    }
    uint32_t *rows = list_rows(frame->scratch, mask, frame->count);
    digits_gather(frame_rows(frame), rows, count, rows);
    some->rows = rows;
    return some;
}

static bool codes_by_digits(Frame *frame, const Operand *operand, Codes *codes)
{
    const uint32_t *digits = frame_digits(frame, operand);
    if (digits)
        *codes = codes_from_digits(frame->scratch, digits, frame->count, &operand->bounds);
    return digits != NULL;
}

static bool stored_codes(Frame *frame, const Operand *operand, Codes *codes)
{
    if (!frame->whole)
        return codes_read(frame->table, frame->block, operand->column, frame->scratch, codes, frame->error);
    /* Digits are half as wide, so the rows that are left out cost half as much. */
    if (operand_has_digits(operand))
        return codes_by_digits(frame, operand, codes);
    const Codes *all = frame_codes(frame->whole, operand);
    if (all)
        *codes = codes_gather(frame->scratch, *all, frame_rows(frame), frame->count);
    return all != NULL;
}

static bool row_codes(Frame *frame, const Operand *operand, Codes *codes)
{
    Codes *keys = ARENA_ARRAY(frame->scratch, Codes, operand->input_count);
    for (size_t i = 0; i < operand->input_count; i++) {
        const Codes *key = frame_codes(frame, operand->inputs[i]);
        if (!key)
            return false;
        keys[i] = *key;
    }
    return prober_find(operand->prober, keys, frame->count, frame->scratch, codes, frame->error);
}

static bool attribute_codes(Frame *frame, const Operand *operand, Codes *codes)
{
    const Codes *rows = frame_codes(frame, operand->parent);
    if (!rows)
        return false;
    if (operand->column != JOIN_MATCHED)
        return prober_read(operand->parent->prober, operand->column, *rows, frame->count, frame->scratch, codes,
                           frame->error);
    *codes = (Codes){ARENA_ARRAY(frame->scratch, int64_t, frame->count), rows->nulls};
    for (size_t row = 0; row < frame->count; row++)
        codes->values[row] = !(rows->nulls && rows->nulls[row]);
    return true;
}

static bool mapped_codes(Frame *frame, const Operand *operand, Codes *codes)
{
    const uint32_t *digits = frame_digits(frame, operand->parent);
    if (digits)
        *codes = codes_gather(frame->scratch, operand->map, digits, frame->count);
    return digits != NULL;
}

static bool input_codes(Frame *frame, const Operand *operand, Codes *codes)
{
    const Codes *input = frame_codes(frame, operand->inputs[0]);
    if (!input)
        return false;
    *codes = (Codes){ARENA_ARRAY(frame->scratch, int64_t, frame->count), NULL};
    for (size_t row = 0; row < frame->count; row++)
        codes->values[row] = input->nulls && input->nulls[row] ? -1 : input->values[row];
    return true;
}

bool narrow_numbers(const Vector *vector, size_t count, Arena *arena, int64_t **numbers, Error *error)
{
    *numbers = vector->wide ? ARENA_ARRAY(arena, int64_t, count) : vector->integers;
    for (size_t row = 0; vector->wide && row < count; row++) {
        (*numbers)[row] = (int64_t)vector->wides[row];
        if ((*numbers)[row] != vector->wides[row]) {
            char text[FORMAT_MAX];
            Slice shown = format_value(text, vector_get(vector, row));
            error_set(error, ERROR_UNSUPPORTED, "%.*s has too many digits to be grouped by or counted as distinct",
                      SLICE_SHOWN(shown));
            return error_hint(error, "round it to 18 digits, or cast it to text");
        }
    }
    return true;
}

static bool computed_codes(Frame *frame, const Operand *operand, Codes *codes)
{
    const Vector *vector = frame_vector(frame, operand);
    if (!vector)
        return false;
    codes->nulls = vector->nulls;
    if (operand->type.kind != TYPE_TEXT && operand->type.kind != TYPE_FLOAT)
        return narrow_numbers(vector, frame->count, frame->scratch, &codes->values, frame->error);
    if (operand->type.kind == TYPE_FLOAT) {
        codes->values = codes_of_floats(frame->scratch, vector->reals, frame->count);
        return true;
    }
    codes->values = ARENA_ARRAY(frame->scratch, int64_t, frame->count);
    return dictionary_intern(operand->dictionary, vector->texts, vector->nulls, frame->count, codes->values,
                             frame->error);
}

const Codes *frame_codes(Frame *frame, const Operand *operand)
{
    static bool (*const makers[])(Frame *, const Operand *, Codes *) = {
        [OPERAND_STORED] = stored_codes,     [OPERAND_ROW] = row_codes,       [OPERAND_ATTRIBUTE] = attribute_codes,
        [OPERAND_COMPUTED] = computed_codes, [OPERAND_MAPPED] = mapped_codes, [OPERAND_CLASS] = codes_by_digits,
        [OPERAND_CODE] = input_codes,
    };
    Codes *known = &frame->codes[operand->id], made;
    if (known->values)
        return known;
    if (frame->digits[operand->id])
        made = codes_from_digits(frame->scratch, frame->digits[operand->id], frame->count, &operand->bounds);
    else if (!makers[operand->kind](frame, operand, &made))
        return NULL;
    *known = made;
    return known;
}

const uint32_t *frame_digits(Frame *frame, const Operand *operand)
{
    if (frame->digits[operand->id])
        return frame->digits[operand->id];
    uint32_t *digits = ARENA_ARRAY(frame->scratch, uint32_t, frame->count + 64);
    if (operand->kind == OPERAND_CLASS) {
        const uint32_t *finer = frame_digits(frame, operand->parent);
        if (!finer)
            return NULL;
        digits_map(operand->classes, finer, frame->count, digits);
    } else if (operand->kind != OPERAND_STORED || frame->codes[operand->id].values) {
        const Codes *codes = frame_codes(frame, operand);
        if (!codes)
            return NULL;
        codes_to_digits(*codes, frame->count, &operand->bounds, digits);
    } else if (frame->whole) {
        const uint32_t *all = frame_digits(frame->whole, operand);
        if (!all)
            return NULL;
        digits_gather(all, frame_rows(frame), frame->count, digits);
    } else if (!table_read_digits(frame->table, frame->block, operand->column, &operand->bounds, digits,
                                  frame->error)) {
        return NULL;
    }
    return frame->digits[operand->id] = digits;
}

static bool evaluate(Frame *frame, const Operand *operand, Vector *vector)
{
    for (size_t i = 0; i < operand->input_count; i++)
        if (!frame_vector(frame, operand->inputs[i]))
            return false;
    return expr_evaluate(operand->expr, frame->vectors, frame->count, frame->scratch, vector, frame->error);
}

static bool decode(Frame *frame, const Operand *operand, Vector *vector)
{
    const Codes *codes = frame_codes(frame, operand);
    if (!codes)
        return false;
    *vector = (Vector){.type = operand->type, .integers = codes->values, .nulls = codes->nulls};
    if (operand->type.kind == TYPE_TEXT) {
        vector->texts = ARENA_ARRAY(frame->scratch, Slice, frame->count);
        return dictionary_decode(operand->dictionary, codes->values, codes->nulls, frame->count, vector->texts,
                                 frame->error);
    }
    if (operand->type.kind == TYPE_FLOAT)
        vector->reals = codes_to_floats(frame->scratch, codes->values, frame->count);
    return true;
}

const Vector *frame_vector(Frame *frame, const Operand *operand)
{
    Vector *known = &frame->vectors[operand->id], made;
    if (known->data)
        return known;
    bool evaluates =
        operand->kind == OPERAND_COMPUTED && !frame->codes[operand->id].values && !frame->digits[operand->id];
    if (!(evaluates ? evaluate(frame, operand, &made) : decode(frame, operand, &made)))
        return NULL;
    *known = made;
    return known;
}

typedef struct {
    const Operands *operands;
    const Operand *source;
    DigitVisitor visitor;
    Arena **scratches;
} Enumeration;

static bool visit_digits(void *context, size_t batch, unsigned worker, Error *error)
{
    const Enumeration *enumeration = context;
    Arena *scratch = enumeration->scratches[worker];
    arena_reset(scratch);
    size_t first = batch * BATCH_ROWS, count = MIN(BATCH_ROWS, enumeration->source->digit_count - first);
    Frame *frame = frame_new(enumeration->operands, scratch, count, error);
    uint32_t *digits = ARENA_ARRAY(scratch, uint32_t, count);
    integers_count_up(count, 1, (uint32_t)first, digits);
    frame->digits[enumeration->source->id] = digits;
    return enumeration->visitor.visit(enumeration->visitor.context, frame, first);
}

bool frames_of_digits(const Operands *operands, const Operand *source, DigitVisitor visitor, Error *error)
{
    g_autoptr(Arena) arena = arena_new(operands->task);
    size_t batch_count = (source->digit_count + BATCH_ROWS - 1) / BATCH_ROWS;
    unsigned workers =
        visitor.is_thread_safe && batch_count > ONE_THREAD_BATCHES_MAX ? task_threads(operands->task) : 1;
    Enumeration enumeration = {operands, source, visitor, ARENA_ARRAY(arena, Arena *, workers)};
    for (unsigned worker = 0; worker < workers; worker++)
        enumeration.scratches[worker] = arena_new_in(arena);
    return task_parallel_on(operands->task, workers, batch_count, visit_digits, &enumeration, error);
}
