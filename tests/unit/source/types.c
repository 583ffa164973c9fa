/* What columns are taken for, and how their values are read. */
#include "reader.h"

#include "source/cell.h"
#include "source/quick.h"

/* One column "c", whose cells are separated by tabs. */
static const char *read_cells(Reader *reader, const char *cells)
{
    g_autofree char *content = g_strdelimit(g_strconcat("c\t", cells, "\t", NULL), "\t", '\n');
    reader->spec.delimiter = (char)(reader->spec.delimiter ? reader->spec.delimiter : '|');
    char *result = g_strchomp(g_strdelimit(arena_strdup(test_arena, reader_read_text(reader, content)), "\n", '\t'));
    return g_str_has_prefix(result, "c:") ? result + 2 : result;
}

#define ASSERT_CELLS(cells, expected, ...) ck_assert_str_eq(read_cells(&(Reader){__VA_ARGS__}, cells), expected)
#define ASSERT_BAD(cells, part, ...) ASSERT_HOLDS(read_cells(&(Reader){__VA_ARGS__}, cells), part)
#define SUMMED COLUMNS({.name = "c", .demand = DEMAND_NUMBER})
#define TIMED COLUMNS({.name = "c", .demand = DEMAND_TIME})
#define DECLARED(...) COLUMNS({.name = "c", .origin = FORM_DECLARED, .form = {__VA_ARGS__}})

TEST(numbers)
{
    ASSERT_CELLS("1\t-9223372036854775808\t9223372036854775807", "int\t1\t-9223372036854775808\t9223372036854775807");
    ASSERT_CELLS("0.10\t2\t.5\t+1.234", "decimal(3)\t0.100\t2.000\t0.500\t1.234");
    ASSERT_CELLS("1.5\t1e3\t-2.5E-7", "float\t1.5\t1000\t-2.5e-07");
    ASSERT_CELLS("0.30000000000000004\t123456.5", "float\t0.30000000000000004\t123456.5");
    ASSERT_CELLS("12,34,567\t1,000\t1 234.5", "decimal(1)\t1234567.0\t1000.0\t1234.5");
    ASSERT_CELLS("1.234\t5,5", "decimal(1)\t1234.0\t5.5");
    ASSERT_CELLS("NA\t1\tn/a\tNULL\t\\N", "int\t~\t1\t~\t~\t~");
    ASSERT_CELLS("-999\t1", "int\t~\t1", .spec.nulls = NAMES("-999"));
    ASSERT_CELLS("TRUE\tfalse\tNA", "bool\ttrue\tfalse\t~");
}

TEST(what_a_number_would_change_stays_text)
{
    static const char *const columns[] = {"1\t007",
                                          "+4930123",
                                          "(1)\t(2)",
                                          "123 456",
                                          "1.2.10",
                                          "10.0.0.1",
                                          "12345678901234567890123",
                                          "$1\t€2",
                                          "1.5\t2,5",
                                          "NA\tNULL",
                                          "1\tNaN",
                                          "12%",
                                          "CAD5",
                                          "5e",
                                          "1\ttrue",
                                          "2024-02-30",
                                          "1,23,4",
                                          "1.",
                                          "1e999",
                                          "1,2345,678",
                                          "9000000000000000001\t0.5",
                                          "0.123456789012345678901"};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        ASSERT_CELLS(columns[i], arena_printf(test_arena, "text\t%s", columns[i]));
}

TEST(what_is_summed_must_be_a_number)
{
    ASSERT_CELLS("007\t(1)\t+2", "int\t7\t-1\t2", SUMMED);
    ASSERT_CELLS("CHF 5\t1'234.50CHF", "decimal(2)\t5.00\t1234.50", SUMMED);
    ASSERT_CELLS("5EUR\t-1,5 EUR", "decimal(1)\t5.0\t-1.5", SUMMED);
    ASSERT_CELLS("NA", "int\t~", SUMMED);
    ASSERT_BAD("1\ttwelve",
               "data:3: column \"c\" needs a number, found \"twelve\"; fix the row, or set bad_rows = reject", SUMMED);
    ASSERT_BAD("12345678901234567890123", "as float to round it", SUMMED);
    ASSERT_BAD("$1\t€2", "another currency", SUMMED);
}

TEST(what_is_subtracted_must_be_a_number_or_a_time)
{
    ASSERT_CELLS("NA\t007", "int\t~\t7", COLUMNS({.name = "c", .demand = DEMAND_NOT_TEXT}));
    ASSERT_CELLS("2024-01-31", "date\t2024-01-31", COLUMNS({.name = "c", .demand = DEMAND_NOT_TEXT}));
    ASSERT_BAD("twelve\t1", "data:2: column \"c\" needs a number, found",
               COLUMNS({.name = "c", .demand = DEMAND_NOT_TEXT}));
    ASSERT_BAD("true", "needs a number or a time", COLUMNS({.name = "c", .demand = DEMAND_NOT_TEXT}));
}

TEST(doubtful_marks)
{
    ASSERT_BAD(
        "1\t1,234",
        "data:3: column \"c\" holds \"1,234\", whose mark may set off either decimals or thousands; set decimal");
    ASSERT_BAD("1.234", "set decimal", .spec.delimiter = ';');
    ASSERT_CELLS("1,234", "int\t1234", .spec.decimal = '.');
    ASSERT_CELLS("1,234", "decimal(3)\t1.234", .spec.decimal = ',');
    ASSERT_CELLS("1,234", "text\t1,234", COLUMNS({.name = "c", .is_spare = true}));
    ASSERT_READS("a;b\n12.000;0,5\n", "a:int b:decimal(1)\n12000|0.5\n");
    ASSERT_READS("a\tb\n12.000\t0,5\n", "a:int b:decimal(1)\n12000|0.5\n");
}

TEST(declared_types)
{
    ASSERT_CELLS("17850.0\t007\t1e3", "int\t17850\t7\t1000", DECLARED(.type = {TYPE_INT, 0}));
    ASSERT_BAD("1.5", "needs a whole number", DECLARED(.type = {TYPE_INT, 0}));
    ASSERT_BAD("1.255", "needs decimal(2)", DECLARED(.type = {TYPE_DECIMAL, 2}));
    ASSERT_CELLS("12345678901234567890123", "float\t1.2345678901234568e+22", DECLARED(.type = {TYPE_FLOAT, 0}));
    ASSERT_CELLS("1\tNA", "text\t1\tNA", DECLARED(.type = {TYPE_TEXT, 0}));
    ASSERT_CELLS("Y\t0", "bool\ttrue\tfalse", DECLARED(.type = {TYPE_BOOL, 0}));
    ASSERT_CELLS("20240131\t1/31/2024 0:00:00", "date\t2024-01-31\t2024-01-31", DECLARED(.type = {TYPE_DATE, 0}));
    ASSERT_CELLS("1700000000\t-1.5", "timestamp\t2023-11-14 22:13:20\t1969-12-31 23:59:58.5",
                 DECLARED(.type = {TYPE_TIMESTAMP, 0}, .epoch_unit_us = SECOND_US));
    ASSERT_BAD("1700000000000", "needs seconds since 1970",
               DECLARED(.type = {TYPE_TIMESTAMP, 0}, .epoch_unit_us = SECOND_US));
}

TEST(times)
{
    ASSERT_CELLS("2024-01-31\t2024-01-31T13:05\t1/31/2024 1:05:09 PM\t31-Jan-24 12:00 am\tWed, 31 Jan 2024 13:05:09.25",
                 "timestamp\t2024-01-31 00:00:00\t2024-01-31 13:05:00\t2024-01-31 13:05:09\t2024-01-31 00:00:00\t"
                 "2024-01-31 13:05:09.25");
    ASSERT_CELLS("2024-01-31T13:05:00Z\t2024-01-31 13:05:00+05:30\t31/Jan/2024:13:05:00 -0700",
                 "timestamp\t2024-01-31 13:05:00\t2024-01-31 07:35:00\t2024-01-31 20:05:00");
    ASSERT_CELLS("1700000000123", "timestamp\t2023-11-14 22:13:20.123", TIMED);
    ASSERT_CELLS("24/01/31", "date\t2024-01-31", .spec.date_format = "%y/%m/%d");
    ASSERT_CELLS("2024.31 13h05.5", "timestamp\t2024-01-31 13:00:05.5", .spec.date_format = "%Y.%j %Hh%S.%f");
    ASSERT_CELLS("1/31/2024 1:05 p.m.\t20240131130509\t20240131T130509\tWed Jan 31 13:05:09 2024",
                 "timestamp\t2024-01-31 13:05:00\t2024-01-31 13:05:09\t2024-01-31 13:05:09\t2024-01-31 13:05:09",
                 TIMED);
    ASSERT_CELLS("20240131T130509Z\t2024-01-31 13:05:09 +0100 CET\tWed Jan 31 13:05:09 -0100 2024",
                 "timestamp\t2024-01-31 13:05:09\t2024-01-31 12:05:09\t2024-01-31 14:05:09", TIMED);
    ASSERT_CELLS("2024-01\t2024-12", "date\t2024-01-01\t2024-12-01", TIMED);
    ASSERT_CELLS("2024-01", "text\t2024-01");
    ASSERT_BAD("2024013113", "set date_format", TIMED);
    ASSERT_BAD("45322", "needs a date or a time, found \"45322\"; set date_format", TIMED);
}

TEST(day_and_month_are_never_guessed)
{
    ASSERT_BAD("01/01/2024\t03/02/2024", "data:3: column \"c\" holds \"03/02/2024\", and no date shows");
    ASSERT_CELLS("03/02/2024", "date\t2024-02-03", .spec.date_format = "%d/%m/%Y");
    ASSERT_CELLS("03/02/2024\t03/13/2024", "date\t2024-03-02\t2024-03-13");
    ASSERT_BAD("24-01-15\t24-02-16", "%y-%m-%d");
    ASSERT_CELLS("24-01-15", "date\t2024-01-15", .spec.date_format = "%y-%m-%d");
    ASSERT_CELLS("24-01-15", "date\t2015-01-24", .spec.date_format = "%d-%m-%y");
    ASSERT_CELLS("24-01-15\t24-01-99", "date\t2015-01-24\t1999-01-24");
    ASSERT_CELLS("01-02-24\t01-15-24", "date\t2024-01-02\t2024-01-15");
    ASSERT_BAD("13/02/2024\t02/13/2024", "not in the order of the other dates", TIMED);
    ASSERT_READS("a,b\n03/02/2024,25/02/2024\n", "a:date b:date\n2024-02-03|2024-02-25\n");
}

TEST(zones)
{
    const Zone *berlin = zone_find("Europe/Berlin", &test_error);
    ASSERT_CELLS("2024-07-01 12:00:00\t2024-07-01 12:00:00Z\t2024-01-01 12:00:00\tNA",
                 "timestamp\t2024-07-01 10:00:00\t2024-07-01 12:00:00\t2024-01-01 11:00:00\t~",
                 COLUMNS({.name = "c", .zone = berlin}));
    ASSERT_CELLS("2024-07-01", "date\t2024-07-01", COLUMNS({.name = "c", .zone = berlin}));
    ASSERT_BAD("2024-07-01 12:00:00\t2024-07-01 12:00:00Z", "set zone", TIMED);
}

/* Reads `later` with the form that reading `first` recorded. */
static const char *read_later(const char *first, const char *later)
{
    Reader reader = {COLUMNS({.name = "c"})};
    char recorded[COLUMN_FORM_TEXT_MAX];
    read_cells(&reader, first);
    column_form_print(&reader.columns->form, recorded);
    ASSERT_OK(column_form_parse(recorded, &reader.columns->form, &test_error));
    reader.columns->origin = FORM_RECORDED;
    return read_cells(&reader, later);
}

TEST(recorded_forms_do_not_drift)
{
    ck_assert_str_eq(read_later("1", "2.50"), "decimal(2)\t2.50");
    ck_assert_str_eq(read_later("1.50", "2"), "decimal(2)\t2.00");
    ck_assert_str_eq(read_later("x", "2"), "text\t2");
    ck_assert_str_eq(read_later("", "1\tx"), "text\t1\tx");
    ck_assert_str_eq(read_later("25/03/2024", "03/02/2024"), "date\t2024-02-03");
    ck_assert_str_eq(read_later("0,5", "1.234"), "decimal(1)\t1234.0");
    ck_assert_str_eq(read_later("1234567890", "0.123456789"), "float\t0.123456789");
    ASSERT_HOLDS(read_later("9000000000000000001", "0.5"), "more than the 18 digits");
    ASSERT_HOLDS(read_later("1", "x"), "needs a number");
    ASSERT_HOLDS(read_later("1", "007"), "written like a code");
    ASSERT_HOLDS(read_later("1.234", "1,5"), "decimal mark");
    ASSERT_HOLDS(read_later("2024-01-01", "2024-01-01 12:00:00"), "needs a date");
    ASSERT_FAILS(column_form_parse("int 0", &(ColumnForm){0}, &test_error), "not the form of a column");
}

TEST(misses_past_the_sample_cost_one_more_read)
{
    g_autoptr(GString) content = g_string_new("a,b,c\n");
    for (int i = 0; i < 60000; i++)
        g_string_append_printf(content, "%s,%s,%s\n", i == 30000 ? "0.5" : "1", i == 40000 ? "x" : "2",
                               i == 59999 ? "25/03/2024" : "03/02/2024");
    Reader reader = {0};
    ASSERT_HOLDS(reader_read_text(&reader, content->str), "a:decimal(1) b:text c:date\n1.0|2|2024-02-03\n");
    ck_assert_int_eq(reader.passes, 2);
}

static Slice mutate(GRand *random, const char *sample)
{
    static const char alphabet[] = "00123456789.,-+$ :/TZe";
    char *text = arena_strdup(test_arena, sample);
    int length = (int)strlen(text);
    for (int changes = g_rand_int_range(random, 0, 3); changes > 0; changes--)
        text[g_rand_int_range(random, 0, length)] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
    return (Slice){text, (size_t)(g_rand_boolean(random) ? length : g_rand_int_range(random, 1, length + 1))};
}

TEST(quick_conversions_agree_with_the_general_one)
{
    static const struct {
        ColumnForm form;
        const char *sample;
    } cases[] = {
        {{.type = {TYPE_INT, 0}}, "12345678"},
        {{.type = {TYPE_INT, 0}, .decimal_mark = ','}, "-1.234.567.890.123.456.789"},
        {{.type = {TYPE_DECIMAL, 2}, .decimal_mark = '.', .currency = '$'}, "-$12,345.67"},
        {{.type = {TYPE_DECIMAL, 2}, .decimal_mark = '.'}, "1,234.56"},
        {{.type = {TYPE_DECIMAL, 1}, .decimal_mark = ','}, "10.234,5"},
        {{.type = {TYPE_DECIMAL, 4}, .decimal_mark = '.'}, "0.1234"},
        {{.type = {TYPE_TIMESTAMP, 0}, .has_local_times = true, .date_order = DATE_ORDER_DAY_FIRST},
         "1/2/24 1:05 p.m."},
        {{.type = {TYPE_DECIMAL, 3}, .decimal_mark = '.'}, "123456789012345.678"},
        {{.type = {TYPE_FLOAT, 0}, .decimal_mark = '.'}, "-1234567.8901234567"},
        {{.type = {TYPE_FLOAT, 0}, .decimal_mark = '.'}, "0.030000000000000002"},
        {{.type = {TYPE_FLOAT, 0}, .decimal_mark = '.'}, "9007199254740993.0"},
        {{.type = {TYPE_DATE, 0}, .has_local_times = true}, "2024-02-29"},
        {{.type = {TYPE_TIMESTAMP, 0}, .has_local_times = true}, "2023-10-31 23:59:59"},
        {{.type = {TYPE_TIMESTAMP, 0}, .has_instants = true}, "0001-01-01T00:00:00Z"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t converted = 0;
    for (size_t round = 0; round < 40000; round++) {
        const ColumnForm *form = &cases[round % G_N_ELEMENTS(cases)].form;
        Slice cell = mutate(random, cases[round % G_N_ELEMENTS(cases)].sample);
        Slice cells[] = {cell, cell, cell, cell};
        int64_t values[4];
        if (!(type_is_number(form->type) ? quick_numbers(form, form->decimal_mark, cells, 4, values)
                                         : quick_times(form, cells, 4, values)))
            continue;
        ColumnForm after = *form;
        int64_t value;
        Fit fit = form_fit(&(FormRules){.origin = FORM_OPEN}, (CellSetting){0}, cell, &after, &value);
        if (fit > FIT_INSTANT || !column_form_equal(form, &after) || value != values[3])
            ck_abort_msg("they differ on \"%.*s\" as %s", SLICE_SHOWN(cell), type_name(form->type));
        converted++;
    }
    ck_assert_uint_gt(converted, 10000);
}
