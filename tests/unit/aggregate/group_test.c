/* Random tables are grouped by the real operator and by a slow model that looks at one row at a time. */
#include "../support.h"

#include "aggregate/aggregate.h"
#include "base/format.h"

enum { FEW, SPREAD, TEXT, HUGE, REAL, KEY, TIME, STORED_COUNT, SIZE = STORED_COUNT, COLOUR, FIELD_COUNT };
enum { KEY_COUNT = 60, TREES_MAX = 12 };

typedef struct {
    Folder *folder;
    Field fields[FIELD_COUNT];
    Relation flat;
    Vector model[FIELD_COUNT];
    size_t row_count;
} Fixture;

static const Type INT = {TYPE_INT, 0};
static const uint32_t stored_fields[] = {FEW, SPREAD, TEXT, HUGE, REAL, KEY, TIME};

static void unref_table(void *table)
{
    table_close(table);
}

static void unref_dictionary(void *dictionary)
{
    dictionary_unref(dictionary);
}

static void unref_folder(void *folder)
{
    folder_unref(folder);
}

static void free_join(void *join)
{
    join_free(join);
}

static Value random_value(GRand *random, uint32_t field)
{
    int number = g_rand_int_range(random, 0, 1000);
    Value value = {.type = INT, .is_null = g_rand_int_range(random, 0, 12) == 0};
    if (field == TEXT)
        return (Value){{TYPE_TEXT, 0}, value.is_null, .text = slice_of(arena_printf(test_arena, "t%d", number % 30))};
    if (field == REAL)
        return (Value){{TYPE_FLOAT, 0}, value.is_null, .real = (number - 500) / 4.0};
    if (field == TIME) {
        int64_t time_us = g_rand_int_range(random, -40 * 86400, 20 * 86400) * SECOND_US;
        return (Value){{TYPE_TIMESTAMP, 0}, value.is_null, .integer = time_us};
    }
    const int64_t extremes[] = {INT64_MIN, INT64_MAX, -1, 0, INT64_C(9000000000000000000)};
    const int64_t choices[] = {[FEW] = number % 5 * 3 - 6,
                               [SPREAD] = g_rand_int_range(random, -40000, 40000),
                               [HUGE] = extremes[number % 5],
                               [KEY] = number % (KEY_COUNT + 5)};
    value.integer = choices[field];
    return value;
}

static Vector nullable_vector(Type type, size_t count)
{
    Vector vector = vector_new(test_arena, type, false, count);
    vector.nulls = arena_zalloc(test_arena, count);
    return vector;
}

static Cells encode(const Fixture *fixture, const Vector *vector, size_t count, Dictionary **dictionary)
{
    int64_t *codes = ARENA_ARRAY(test_arena, int64_t, count);
    if (vector->type.kind == TYPE_TEXT) {
        g_autoptr(Dictionary) writable = dictionary_new(NULL, fixture->folder, test_task);
        for (size_t row = 0; row < count; row++)
            ASSERT_OK(
                dictionary_intern(writable, vector->texts + row, vector->nulls + row, 1, codes + row, &test_error));
        ASSERT_OK(*dictionary = arena_own(test_arena, dictionary_save(writable, &test_error), unref_dictionary));
    }
    for (size_t row = 0; vector->type.kind != TYPE_TEXT && row < count; row++)
        codes[row] = vector->type.kind == TYPE_FLOAT ? float_to_code(vector->reals[row]) : vector->integers[row];
    return (Cells){.codes = codes, .nulls = vector->nulls};
}

static Table *finish(TableWriter *writer)
{
    Table *table = arena_own(test_arena, table_writer_finish(writer, &test_error), unref_table);
    ASSERT_OK(table);
    return table;
}

static Table *write_rows(const Fixture *fixture, const Cells *columns, size_t column_count, size_t first, size_t end)
{
    g_autoptr(TableWriter) writer =
        table_writer_new(fixture->folder, column_count, &(TableOptions){0}, test_task, &test_error);
    for (size_t row = first; row < end; row += 1000) {
        Cells block[STORED_COUNT];
        for (size_t i = 0; i < column_count; i++)
            block[i] = (Cells){.codes = columns[i].codes + row, .nulls = columns[i].nulls + row};
        ASSERT_OK(table_writer_add(writer, row, block, MIN(1000, end - row), &test_error));
    }
    return finish(writer);
}

/* Key k has size k / 7 and colour "c(k mod 4)"; the last few keys have no row. */
static void add_lookup(Fixture *fixture)
{
    Vector columns[] = {nullable_vector(INT, KEY_COUNT), nullable_vector(INT, KEY_COUNT),
                        nullable_vector((Type){TYPE_TEXT, 0}, KEY_COUNT)};
    for (int row = 0; row < KEY_COUNT; row++) {
        int key = KEY_COUNT - 1 - row;
        columns[0].integers[row] = key;
        columns[1].integers[row] = key / 7;
        columns[2].texts[row] = slice_of(arena_printf(test_arena, "c%d", key % 4));
    }
    Dictionary *colours = NULL;
    Cells cells[3];
    for (size_t i = 0; i < 3; i++)
        cells[i] = encode(fixture, &columns[i], KEY_COUNT, &colours);
    JoinOptions options = {write_rows(fixture, cells, 3, 0, KEY_COUNT), &(JoinKey){KEY, 0, INT, NULL}, 1, false, NULL};
    Join *join = arena_own(test_arena, join_new(&options), free_join);
    fixture->fields[SIZE] = (Field){"size", INT, .join = join, .join_column = 1};
    fixture->fields[COLOUR] = (Field){"colour", columns[2].type, colours, .join = join, .join_column = 2};
    for (uint32_t field = SIZE; field <= COLOUR; field++) {
        fixture->model[field] = nullable_vector(fixture->fields[field].type, fixture->row_count);
        for (size_t row = 0; row < fixture->row_count; row++) {
            Value key = vector_get(&fixture->model[KEY], row), value = {.is_null = true};
            if (!key.is_null && key.integer < KEY_COUNT)
                value = vector_get(&columns[field - SIZE + 1], KEY_COUNT - 1 - (size_t)key.integer);
            vector_set(&fixture->model[field], row, value);
        }
    }
}

/* Times are floored to the grain. */
static Fixture *make_fixture_by(GRand *random, size_t row_count, Grain grain)
{
    static const char *const names[] = {"few", "spread", "words", "huge", "reals", "id", "seen"};
    Fixture *fixture = ARENA_NEW(test_arena, Fixture, 1);
    fixture->folder = arena_own(test_arena, folder_new(test_folder, NULL), unref_folder);
    fixture->row_count = row_count;
    Cells cells[STORED_COUNT];
    for (uint32_t field = 0; field < STORED_COUNT; field++) {
        fixture->fields[field] = (Field){.name = names[field], .type = random_value(random, field).type};
        fixture->model[field] = nullable_vector(fixture->fields[field].type, row_count);
        for (size_t row = 0; row < row_count; row++)
            vector_set(&fixture->model[field], row, random_value(random, field));
        for (size_t row = 0; field == TIME && row < row_count; row++)
            fixture->model[field].integers[row] = calendar_floor(fixture->model[field].integers[row], grain);
        cells[field] = encode(fixture, &fixture->model[field], row_count, &fixture->fields[field].dictionary);
    }
    add_lookup(fixture);
    Table **runs = ARENA_ARRAY(test_arena, Table *, 2);
    runs[0] = write_rows(fixture, cells, STORED_COUNT, 0, row_count / 3);
    runs[1] = write_rows(fixture, cells, STORED_COUNT, row_count / 3, row_count);
    fixture->flat = (Relation){fixture->fields, FIELD_COUNT, runs, 2, stored_fields, .held_count = STORED_COUNT};
    return fixture;
}

static Fixture *make_fixture(GRand *random, size_t row_count)
{
    return make_fixture_by(random, row_count, GRAIN_NONE);
}

static const Expr *resolve(void *context, const Expr *name, bool in_aggregate G_GNUC_UNUSED, Error *error G_GNUC_UNUSED)
{
    const Field *fields = context;
    uint32_t field = 0;
    while (strcmp(fields[field].name, name->name) != 0)
        field++;
    return expr_column(test_arena, field, fields[field].name, fields[field].type);
}

static const Expr *tree(const Fixture *fixture, const char *text)
{
    Scope scope = {.resolve = resolve, .context = (void *)fixture->fields, .allows_aggregates = true};
    const Expr *parsed = expr_parse(test_arena, text, &test_error);
    const Expr *bound = parsed ? expr_bind(test_arena, parsed, &scope, &test_error) : NULL;
    ASSERT_OK(bound);
    return bound;
}

/* Trees from texts that `|` separates. */
static const Expr *const *trees(const Fixture *fixture, const char *texts, size_t *count)
{
    g_auto(GStrv) parts = g_strsplit(texts, "|", -1);
    const Expr **bound = ARENA_ARRAY(test_arena, const Expr *, TREES_MAX);
    for (*count = 0; parts[*count]; ++*count)
        bound[*count] = tree(fixture, parts[*count]);
    return bound;
}

static Grouping grouping_of(const Fixture *fixture, const char *keys, const char *aggregates)
{
    Grouping grouping = {0};
    grouping.keys = trees(fixture, keys, &grouping.key_count);
    grouping.aggregates = trees(fixture, aggregates, &grouping.aggregate_count);
    return grouping;
}

static void append_value(GString *text, Value value)
{
    char room[FORMAT_MAX];
    Slice shown = format_value(room, value);
    g_string_append_len(text, shown.data, (gssize)shown.length);
    g_string_append_c(text, ',');
}

static Value *model_values(const Fixture *fixture, const Expr *expr, Arena *arena)
{
    Value *values = ARENA_NEW(arena, Value, fixture->row_count);
    for (size_t first = 0; first < fixture->row_count; first += BATCH_ROWS) {
        Vector columns[FIELD_COUNT], result;
        size_t count = MIN(BATCH_ROWS, fixture->row_count - first);
        for (size_t i = 0; i < FIELD_COUNT; i++)
            columns[i] = vector_from(&fixture->model[i], first);
        if (!expr)
            result = vector_repeat(arena, (Value){.type = INT, .integer = 1}, count);
        else
            ASSERT_OK(expr_evaluate(expr, columns, count, arena, &result, &test_error));
        for (size_t row = 0; row < count; row++)
            values[first + row] = vector_get(&result, row);
    }
    return values;
}

typedef struct {
    const Grouping *grouping;
    Value *keys[TREES_MAX], *inputs[TREES_MAX], *filters[TREES_MAX];
} Model;

static int compare_rows(const void *a, const void *b, void *context)
{
    const Model *model = context;
    int order = 0;
    for (size_t i = 0; i < model->grouping->key_count && !order; i++)
        order = value_compare(model->keys[i][*(const size_t *)a], model->keys[i][*(const size_t *)b]);
    return order;
}

static Value model_aggregate(const Model *model, size_t index, const size_t *rows, size_t count)
{
    const Expr *aggregate = model->grouping->aggregates[index];
    Aggregate kind = aggregate->aggregate;
    Value result = {.type = aggregate->type, .is_null = kind != AGGREGATE_COUNT && kind != AGGREGATE_COUNT_DISTINCT};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++) {
        Value input = model->inputs[index][rows[i]];
        if (input.is_null || !model->filters[index][rows[i]].integer)
            continue;
        if (kind == AGGREGATE_COUNT_DISTINCT) {
            GString *text = g_string_new("");
            append_value(text, input);
            result.integer += g_hash_table_add(seen, g_string_free(text, false));
        } else if (kind == AGGREGATE_COUNT) {
            result.integer++;
        } else if (result.is_null ||
                   (kind != AGGREGATE_SUM && (value_compare(input, result) < 0) == (kind == AGGREGATE_MIN))) {
            result = input;
        } else if (kind == AGGREGATE_SUM && input.type.kind == TYPE_FLOAT) {
            result.real += input.real;
        } else if (kind == AGGREGATE_SUM) {
            result.integer += input.integer;
        }
    }
    return result;
}

static GPtrArray *model_lines(const Fixture *fixture, const Expr *filter, const Grouping *grouping)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    Model model = {.grouping = grouping};
    for (size_t i = 0; i < grouping->key_count; i++)
        model.keys[i] = model_values(fixture, grouping->keys[i], arena);
    for (size_t i = 0; i < grouping->aggregate_count; i++) {
        const Expr *aggregate = grouping->aggregates[i];
        model.inputs[i] = model_values(fixture, aggregate->arg_count ? aggregate->args[0] : NULL, arena);
        model.filters[i] = model_values(fixture, aggregate->filter, arena);
    }
    const Value *passes = model_values(fixture, filter, arena);
    size_t *rows = ARENA_ARRAY(arena, size_t, fixture->row_count), count = 0;
    for (size_t row = 0; row < fixture->row_count; row++)
        if (passes[row].integer)
            rows[count++] = row;
    qsort_r(rows, count, sizeof *rows, compare_rows, &model);

    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (size_t first = 0, end = 0; first < count || (!grouping->key_count && !lines->len); first = end) {
        while (end < count && compare_rows(&rows[first], &rows[end], &model) == 0)
            end++;
        GString *line = g_string_new("");
        for (size_t i = 0; i < grouping->key_count; i++)
            append_value(line, model.keys[i][rows[first]]);
        for (size_t i = 0; i < grouping->aggregate_count; i++)
            append_value(line, model_aggregate(&model, i, rows + first, end - first));
        g_ptr_array_add(lines, g_string_free(line, false));
    }
    return lines;
}

typedef struct {
    GPtrArray *lines;
    size_t column_count;
} Output;

static bool take_lines(void *context, const Vector *columns, size_t count, Error *error G_GNUC_UNUSED)
{
    const Output *output = context;
    for (size_t row = 0; row < count; row++) {
        GString *line = g_string_new("");
        for (size_t i = 0; i < output->column_count; i++)
            append_value(line, vector_get(&columns[i], row));
        g_ptr_array_add(output->lines, g_string_free(line, false));
    }
    return true;
}

static GPtrArray *real_lines(Scan *scan, Grouping *grouping)
{
    Output output = {g_ptr_array_new_with_free_func(g_free), grouping->key_count + grouping->aggregate_count};
    grouping->sink = (Sink){take_lines, &output};
    ASSERT_OK(aggregate_run(scan, grouping, 1, &test_error));
    return output.lines;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void assert_as_model(const Fixture *fixture, Scan *scan, const char *filter, const char *keys,
                            const char *aggregates)
{
    Grouping grouping = grouping_of(fixture, keys, aggregates);
    scan->filter = tree(fixture, filter);
    g_autoptr(GPtrArray) got = real_lines(scan, &grouping);
    g_autoptr(GPtrArray) wanted = model_lines(fixture, scan->filter, &grouping);
    if (!grouping.is_ordered) {
        g_ptr_array_sort(got, compare_lines);
        g_ptr_array_sort(wanted, compare_lines);
    }
    for (size_t i = 0; i < MAX(got->len, wanted->len); i++) {
        const char *left = i < got->len ? got->pdata[i] : "nothing",
                   *right = i < wanted->len ? wanted->pdata[i] : "nothing";
        if (strcmp(left, right) != 0)
            ck_abort_msg("%s by %s where %s: row %zu is %s, not %s", aggregates, keys, filter, i, left, right);
    }
}

static const char *const filters[] = {
    "true",
    "few = 3",
    "few < -100",
    "few in (-6, 0, 1, 6) or few is null",
    "not (few > 0 and few <> 6)",
    "spread between -500 and 20000 and words >= 't2'",
    "spread in (1, 30, 500, 7000, 9000, 11000) or spread < -30000",
    "words not in ('t1', 'absent') and reals < 7.5",
    "huge > -1 and huge <> 9223372036854775807",
    "colour = 'c1' and size <= 5",
    "colour is null or few + size = 3",
    "words like '%1%' and few * spread > 100",
    "few <> 0 and cast(600 / few as int) > 100",
    "hour(seen) < 6 or dayofweek(seen) = few",
};
static const char *const key_lists[] = {
    "",
    "few",
    "words|few",
    "colour|few|size",
    "id|colour",
    "size|id",
    "spread",
    "huge|reals",
    "upper(words)",
    "few + spread",
    "few|few|few * 2",
    "words|spread|huge|id",
    "concat(words, colour)",
    "date_trunc('month', seen)|hour(seen)",
    "cast(seen as date)|date_trunc('hour', seen)",
};
static const char *const aggregate_lists[] = {
    "",
    "count(*)",
    "sum(spread)",
    "count(*)|count(words)|sum(few)|sum(id)",
    "count(words)|min(few)|max(reals)|sum(reals)",
    "sum(huge)|min(huge)|max(huge)|max(huge * 3)",
    "sum(spread) filter (where colour = 'c2')|count(*) filter (where few > 0)",
    "count(distinct spread)|count(distinct words) filter (where few < 0)",
    "min(words)|max(colour) filter (where few > 0)",
    "max(words)|sum(size * few)|count(distinct huge)",
};

#define PICK(random, list) (list)[g_rand_int_range((random), 0, G_N_ELEMENTS(list))]

TEST(flat_tables_group_as_the_model_does)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const size_t sizes[] = {0, 1, 40, 4000};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        const Fixture *fixture = make_fixture(random, sizes[i]);
        Scan scan = {.relation = &fixture->flat, .task = test_task};
        for (int round = 0; round < 250; round++)
            assert_as_model(fixture, &scan, PICK(random, filters), PICK(random, key_lists),
                            PICK(random, aggregate_lists));
    }
}

TEST(groups_that_spill_are_whole_and_in_order)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const Fixture *fixture = make_fixture(random, 210000);
    g_autoptr(Task) task =
        task_new(&(TaskOptions){.memory_setting = "build.memory", .memory_bytes = 40 << 20, .threads = 2});
    Scan scan = {.relation = &fixture->flat, .task = task, .spill_folder = fixture->folder, .spill_codec = CODEC_LZ4};
    assert_as_model(fixture, &scan, "true", "spread|words", "sum(huge)|min(huge)|max(huge)|count(distinct id)");
    ck_assert_uint_gt(scan.spill_count, 0);
    assert_as_model(fixture, &scan, "true", "few|spread", "count(*)");
}

/* The model has no moments. A key that is the same for all rows, but might not be, makes the groups seem many. */
TEST(moments_are_the_same_in_words_as_in_states)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    const Fixture *fixture = make_fixture(random, 5000);
    const char *aggregates = "var_samp(reals)|var_pop(few)|corr(reals, spread)|var_pop(spread) filter (where id = 3)";
    Scan scan = {.relation = &fixture->flat, .task = test_task};
    Grouping few = grouping_of(fixture, "few|id", aggregates);
    Grouping many = grouping_of(fixture, "few|id|coalesce(spread + id, 0) * 0", aggregates);
    g_autoptr(GPtrArray) wanted = real_lines(&scan, &few);
    g_autoptr(GPtrArray) got = real_lines(&scan, &many);
    ck_assert_uint_eq(got->len, wanted->len);
    for (size_t line = 0; line < got->len; line++) {
        g_auto(GStrv) left = g_strsplit(got->pdata[line], ",", -1);
        g_auto(GStrv) right = g_strsplit(wanted->pdata[line], ",", -1);
        for (size_t i = 0; i < few.aggregate_count; i++) {
            double expected = g_ascii_strtod(right[2 + i], NULL);
            ck_assert_int_eq(!*left[3 + i], !*right[2 + i]);
            ck_assert_double_eq_tol(g_ascii_strtod(left[3 + i], NULL), expected, 1e-12 * (1 + ABS(expected)));
        }
    }
}

TEST(an_operand_does_not_fail_for_rows_that_its_filter_leaves_out)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    const Fixture *fixture = make_fixture(random, 500);
    Scan scan = {.relation = &fixture->flat, .task = test_task};
    const char *bad_cast = "sum(cast(replace(words, 't1', '1') as int)) filter (where words like 't1%')";
    Grouping filtered = grouping_of(fixture, "", bad_cast);
    Grouping guarded =
        grouping_of(fixture, "", "sum(case when words like 't1%' then cast(substr(words, 2) as int) end)");
    g_autoptr(GPtrArray) got = real_lines(&scan, &filtered);
    g_autoptr(GPtrArray) wanted = real_lines(&scan, &guarded);
    ck_assert_str_eq(got->pdata[0], wanted->pdata[0]);
}

static Relation roll_up(const Fixture *fixture, const char *keys, const char *aggregates, size_t run_count)
{
    Grouping grouping = grouping_of(fixture, keys, aggregates);
    Table **runs = ARENA_ARRAY(test_arena, Table *, run_count);
    for (size_t run = 0; run < run_count; run++) {
        Relation part = fixture->flat;
        part.run_count /= run_count;
        part.runs += run;
        g_autoptr(TableWriter) writer = grouping.writer = table_writer_new(
            fixture->folder, aggregate_column_count(&grouping), &(TableOptions){0}, test_task, &test_error);
        ASSERT_OK(aggregate_run(&(Scan){.relation = &part, .task = test_task}, &grouping, 1, &test_error));
        runs[run] = finish(writer);
    }
    uint32_t *held = ARENA_ARRAY(test_arena, uint32_t, grouping.key_count);
    for (size_t i = 0; i < grouping.key_count; i++)
        held[i] = grouping.keys[i]->column;
    return (Relation){fixture->fields,
                      FIELD_COUNT,
                      runs,
                      run_count,
                      held,
                      grouping.key_count,
                      true,
                      grouping.aggregates,
                      grouping.aggregate_count,
                      .groups_are_whole = run_count == 1};
}

TEST(rollups_give_what_the_rows_give)
{
    static const char *const held_filters[] = {"true", "few = 3", "words < 't2' and colour <> 'c0'", "id = 7",
                                               "id < 30"};
    static const char *const held_keys[] = {"", "few", "size|words", "words|id", "id|words|few"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    const Fixture *fixture = make_fixture(random, 6000);
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(aggregate_lists); i++) {
        Relation rollup = roll_up(fixture, "few|words|id", aggregate_lists[i / 2], 1 + i % 2);
        Scan scan = {.relation = &rollup, .task = test_task};
        for (int round = 0; round < 12; round++)
            assert_as_model(fixture, &scan, PICK(random, held_filters), PICK(random, held_keys),
                            aggregate_lists[i / 2]);
        assert_as_model(fixture, &scan, "true", "few", "min(words)|count(distinct size)");
        ck_assert(!relation_gives(&rollup, tree(fixture, "sum(size)")));
    }
}

/* Sorted by time, a day's rows are a stretch. Some stretches have no row that passes, and some only NULLs. */
TEST(stretches_of_a_sorted_rollup_add_up)
{
    static const char *const held_filters[] = {"true", "few > 0", "few is null or few < 0", "hour(seen) < 9",
                                               "dayofweek(seen) < 4 and few <> 3"};
    static const char *const held_keys[] = {"", "cast(seen as date)", "date_trunc('month', seen)|dayofweek(seen)"};
    const char *aggregates =
        "count(*)|count(id)|sum(spread)|sum(coalesce(spread * spread, 1))|sum(case when day(seen) > 5 then few end)";
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    const Fixture *fixture = make_fixture_by(random, 16000, GRAIN_HOUR);
    Relation rollup = roll_up(fixture, "seen|few|id", aggregates, 1);
    Scan scan = {.relation = &rollup, .task = test_task};
    for (size_t i = 0; i < G_N_ELEMENTS(held_filters) * G_N_ELEMENTS(held_keys); i++)
        assert_as_model(fixture, &scan, held_filters[i / G_N_ELEMENTS(held_keys)],
                        held_keys[i % G_N_ELEMENTS(held_keys)], aggregates);
}

TEST(the_leaders_are_among_the_few_groups_that_top_keeps)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    const Fixture *fixture = make_fixture(random, 20000);
    Relation rollup = roll_up(fixture, "spread", "sum(id)", 1);
    const Relation *relations[] = {&fixture->flat, &rollup};
    for (size_t i = 0; i < 4; i++) {
        Grouping grouping = grouping_of(fixture, "spread", "sum(id)");
        grouping.top = (Top){.count = 10, .descending = i / 2};
        Scan scan = {.relation = relations[i % 2], .task = test_task, .filter = tree(fixture, "spread > 0")};
        g_autoptr(GPtrArray) kept = real_lines(&scan, &grouping);
        g_autoptr(GPtrArray) all = model_lines(fixture, scan.filter, &grouping);
        ck_assert_uint_ge(kept->len, 10);
        ck_assert_uint_lt(kept->len, all->len / 10);
        int64_t sign = grouping.top.descending ? 1 : -1, worst_kept = INT64_MAX;
        for (size_t line = 0; line < kept->len; line++)
            worst_kept = MIN(worst_kept, sign * g_ascii_strtoll(strchr(kept->pdata[line], ',') + 1, NULL, 10));
        for (size_t line = 0; line < all->len; line++) {
            const char *sum = strchr(all->pdata[line], ',') + 1;
            if (*sum != ',' && sign * g_ascii_strtoll(sum, NULL, 10) >= worst_kept)
                ck_assert(g_ptr_array_find_with_equal_func(kept, all->pdata[line], g_str_equal, NULL));
        }
    }
}

/* Gives how many rows were read. */
static uint64_t assert_first_texts_kept(const Fixture *fixture, const char *filter, bool descending)
{
    const Expr *words = tree(fixture, "words");
    Scan scan = {.relation = &fixture->flat, .task = test_task, .filter = tree(fixture, filter)};
    Grouping grouping = grouping_of(fixture, "words", "count(*)");
    g_autoptr(GPtrArray) groups = model_lines(fixture, scan.filter, &grouping);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    Sink sink = {take_lines, &(Output){kept, 1}};
    ASSERT_OK(scan_rows(&scan, &(Selection){&words, 1, UINT64_MAX, sink, {3, 0, descending}}, &test_error));
    const char *best = groups->pdata[descending ? groups->len - 2 : 0]; /* the last is NULL's */
    size_t best_count = 0;
    for (size_t i = 0; i < kept->len; i++)
        best_count += g_str_has_prefix(best, kept->pdata[i]) && strlen(kept->pdata[i]) > 1;
    ck_assert_uint_eq(best_count, g_ascii_strtoull(strchr(best, ',') + 1, NULL, 10));
    return scan.rows_read;
}

/* What a scan notes of the blocks must hold for later scans with other filters. */
TEST(the_first_texts_are_in_the_blocks_that_top_keeps)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    const Fixture *fixture = make_fixture(random, 30000);
    for (int descending = 0; descending < 2; descending++) {
        ck_assert_uint_lt(assert_first_texts_kept(fixture, "id < 2 and few < 0", descending), 30000 * 3 / 4);
        assert_first_texts_kept(fixture, "true", descending);
        assert_first_texts_kept(fixture, "id = 5", descending);
    }
}

/* Such a condition is worked out for each code, and holds for too many ranges of them to list. */
TEST(scattered_codes_filter_exactly)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    const Fixture *fixture = make_fixture(random, 170000);
    Scan scan = {.relation = &fixture->flat, .task = test_task};
    assert_as_model(fixture, &scan, "spread % 3 = 0 and spread > -900 and abs(spread) % 2 = 0", "few", "count(*)");
    assert_as_model(fixture, &scan, "coalesce(spread, 1) % 5 <> 0 and few < 6 and spread % 7 <> 1", "", "sum(id)");
}
