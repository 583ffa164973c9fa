/* Writes benchmark input as CSV into the current directory. The same arguments give the same bytes.
 *
 *   generate ssb SCALE [SEED]     star schema with the Star Schema Benchmark's tables, cardinalities and
 *                                 value ranges (6 million fact rows a unit); not the official generator
 *   generate events ROWS [SEED]   a skewed click log over 2024, in time order, with six id columns
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT(array) ((long)(sizeof(array) / sizeof *(array)))
#define PICK(array) ((array)[between(0, COUNT(array) - 1)])

enum { DAY = 86400, CALENDAR_DAYS = 2557, ORDER_DAYS = 2406 };

static const char *const regions[] = {"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"};
static const char *const nations[] = {/* five to a region, in the order above */
                                      "ALGERIA",   "ETHIOPIA", "KENYA",     "MOROCCO", "MOZAMBIQUE",
                                      "ARGENTINA", "BRAZIL",   "CANADA",    "PERU",    "UNITED STATES",
                                      "CHINA",     "INDIA",    "INDONESIA", "JAPAN",   "VIETNAM",
                                      "FRANCE",    "GERMANY",  "ROMANIA",   "RUSSIA",  "UNITED KINGDOM",
                                      "EGYPT",     "IRAN",     "IRAQ",      "JORDAN",  "SAUDI ARABIA"};

static uint64_t state;

static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static uint64_t next(void)
{
    return mix(state += 0x9e3779b97f4a7c15);
}

static long between(long low, long high)
{
    return low + (long)(next() % (uint64_t)(high - low + 1));
}

/* A number in [1, n], small ones far more often. */
static long skewed(long n)
{
    return (long)pow((double)n + 1, (double)(next() >> 11) / 0x1p53);
}

static FILE *open_table(const char *name, const char *header)
{
    FILE *file = fopen(name, "w");
    if (!file) {
        perror(name);
        exit(1);
    }
    fprintf(file, "%s\n", header);
    return file;
}

static void close_table(FILE *file)
{
    if (ferror(file) || fclose(file)) {
        perror("write");
        exit(1);
    }
}

static void write_parties(const char *name, const char *header, const char *label, long rows)
{
    FILE *out = open_table(name, header);
    for (long key = 1; key <= rows; key++) {
        long nation = between(0, COUNT(nations) - 1);
        fprintf(out, "%ld,%s#%09ld,%-9.9s%ld,%s,%s\n", key, label, key, nations[nation], between(0, 9), nations[nation],
                regions[nation / 5]);
    }
    close_table(out);
}

static void write_parts(long rows)
{
    FILE *out = open_table("part.csv", "p_partkey,p_mfgr,p_category,p_brand1,p_size");
    for (long key = 1; key <= rows; key++) {
        long maker = between(1, 5), category = between(1, 5), brand = between(1, 40), size = between(1, 50);
        fprintf(out, "%ld,MFGR#%ld,MFGR#%ld%ld,MFGR#%ld%ld%ld,%ld\n", key, maker, maker, category, maker, category,
                brand, size);
    }
    close_table(out);
}

static void write_dates(long keys[CALENDAR_DAYS])
{
    FILE *out = open_table("dates.csv", "d_datekey,d_year,d_yearmonthnum,d_yearmonth,d_weeknuminyear");
    for (long day = 0; day < CALENDAR_DAYS; day++) {
        time_t at = 694224000 + day * DAY; /* 1992-01-01 */
        const struct tm *date = gmtime(&at);
        char month[16];
        strftime(month, sizeof month, "%b%Y", date);
        long year = date->tm_year + 1900, year_month = year * 100 + date->tm_mon + 1;
        keys[day] = year_month * 100 + date->tm_mday;
        fprintf(out, "%ld,%ld,%ld,%s,%d\n", keys[day], year, year_month, month, date->tm_yday / 7 + 1);
    }
    close_table(out);
}

static void write_ssb(double scale)
{
    static const char *const priorities[] = {"1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECI", "5-LOW"};
    static const char *const modes[] = {"AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"};
    long customers = lround(30000 * scale), suppliers = lround(2000 * scale), rows = lround(6e6 * scale);
    long parts = lround(200000 * (scale < 1 ? scale : floor(1 + log2(scale))));
    long dates[CALENDAR_DAYS];

    write_parties("customer.csv", "c_custkey,c_name,c_city,c_nation,c_region", "Customer", customers);
    write_parties("supplier.csv", "s_suppkey,s_name,s_city,s_nation,s_region", "Supplier", suppliers);
    write_parts(parts);
    write_dates(dates);

    FILE *out =
        open_table("lineorder.csv", "lo_orderkey,lo_linenumber,lo_custkey,lo_partkey,lo_suppkey,lo_orderdate,"
                                    "lo_orderpriority,lo_shippriority,lo_quantity,lo_extendedprice,lo_ordtotalprice,"
                                    "lo_discount,lo_revenue,lo_supplycost,lo_tax,lo_commitdate,lo_shipmode");
    for (long order = 1; rows > 0; order++) {
        long customer = between(1, customers), day = between(0, ORDER_DAYS - 1);
        long lines = between(1, 7), total = between(100000, 50000000);
        const char *priority = PICK(priorities);
        for (long line = 1; line <= lines && rows > 0; line++, rows--) {
            long part = between(1, parts), supplier = between(1, suppliers), quantity = between(1, 50);
            long discount = between(0, 10), tax = between(0, 8), commit = dates[day + between(30, 90)];
            long price = 90000 + part / 10 % 20001 + 100 * (part % 1000);
            fprintf(out, "%ld,%ld,%ld,%ld,%ld,%ld,%s,0,%ld,%ld,%ld,%ld,%ld,%ld,%ld,%ld,%s\n", order, line, customer,
                    part, supplier, dates[day], priority, quantity, price * quantity, total, discount,
                    price * quantity * (100 - discount) / 100, price * 6 / 10, tax, commit, PICK(modes));
        }
    }
    close_table(out);
}

static void write_events(long rows)
{
    static const char *const channels[] = {"ads", "direct", "email", "search", "social", "\"partner, paid\""};
    static const char *const devices[] = {"android", "desktop", "ios", "tablet"};
    FILE *out = open_table("events.csv", "event_time,country,channel,device,seller_id,seller_name,item_id,item_url,"
                                         "user_id,session_id,device_id,cookie_id,cart_id,page_id,price,latency_ms");
    for (long row = 0; row < rows; row++) {
        time_t at = 1704067200 + (time_t)(366.0 * DAY * (double)row / (double)rows); /* 2024-01-01 UTC */
        char when[24];
        strftime(when, sizeof when, "%F %T", gmtime(&at));
        long country = skewed(46), item = skewed(rows / 20 + 1), user = between(1, rows / 5 + 1);
        long seller = (long)(mix((uint64_t)item) % 20000), cents = skewed(100000);
        fprintf(out, "%s,C%02ld,%s,", when, country, PICK(channels));
        fprintf(out, "%s,%ld,Seller %ld,%ld,https://shop.example/item/%ld/%016lx,u%010lx,", PICK(devices), seller,
                seller, item, item, (unsigned long)mix((uint64_t)item), (unsigned long)(mix((uint64_t)user) >> 24));
        for (long column = 1; column <= 5; column++)
            fprintf(out, "%ld,", between(1, rows / column + 1));
        fprintf(out, "%ld.%02ld,%ld\n", cents / 100, cents % 100, skewed(5000));
    }
    close_table(out);
}

int main(int argc, char **argv)
{
    double size = argc > 2 ? atof(argv[2]) : 0;
    state = mix(argc > 3 ? strtoull(argv[3], NULL, 10) : 1);
    if (size >= 0.001 && !strcmp(argv[1], "ssb"))
        write_ssb(size);
    else if (size >= 1 && !strcmp(argv[1], "events"))
        write_events((long)size);
    else {
        fputs("usage: generate ssb SCALE [SEED] | generate events ROWS [SEED]\n", stderr);
        return 2;
    }
    return 0;
}
