#include "source/stated.h"

#include "base/format.h"
#include "source/cell.h"
#include "source/form.h"

#include <math.h>

static bool is_in_calendar(TypeKind kind, int64_t value)
{
    if (kind == TYPE_DATE)
        return value >= TIME_MIN_US / DAY_US && value < TIME_END_US / DAY_US;
    return value >= TIME_MIN_US && value < TIME_END_US;
}

static bool is_time(Type type)
{
    return type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP;
}

bool stated_copy(const Stated *stated, size_t count, const ColumnForm *form, int64_t *values)
{
    if (!type_equal(stated->type, form->type))
        return false;
    bool fits = true;
    memcpy(values, stated->values, count * sizeof *values);
    for (uint64_t rows = stated->null_rows; rows; rows &= rows - 1)
        values[__builtin_ctzll(rows)] = 0;
    if (is_time(form->type)) {
        fits = stated->is_instant ? form->has_instants : form->has_local_times;
        for (size_t row = 0; fits && row < count; row++)
            fits = is_in_calendar(form->type.kind, values[row]);
    }
    for (size_t row = 0; fits && form->type.kind == TYPE_FLOAT && row < count; row++) {
        double real;
        memcpy(&real, &values[row], sizeof real);
        fits = isfinite(real);
        values[row] = real == 0 ? 0 : values[row]; /* not -0 */
    }
    return fits;
}

static Slice spell(Arena *arena, const Stated *stated, size_t row)
{
    Vector vector = {.type = stated->type, .data = (void *)stated->values};
    Value value = vector_get(&vector, row);
    char text[FORMAT_MAX];
    if (value.type.kind == TYPE_FLOAT && isnan(value.real))
        return slice_of(arena_strdup(arena, "NaN"));
    if (value.type.kind == TYPE_FLOAT ? isinf(value.real)
                                      : is_time(value.type) && !is_in_calendar(value.type.kind, stated->values[row]))
        return slice_of(arena_strdup(arena, "Infinity"));
    Slice spelled = format_value(text, value);
    char *cell = memcpy(arena_alloc(arena, spelled.length + 1), spelled.data, spelled.length);
    cell[spelled.length] = 'Z';
    return (Slice){cell, spelled.length + stated->is_instant};
}

void stated_spell(Arena *arena, const Stated *stated, size_t count, Slice *cells)
{
    for (size_t row = 0; row < count; row++)
        cells[row] = stated->null_rows >> row & 1 ? CELL_NULL : spell(arena, stated, row);
}
