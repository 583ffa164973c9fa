/* GLib knows the rules, but takes long over each question and does not say where an offset ends. So time is cut into
 * slots of about a year, and the spans of a slot are measured once, when it is first touched. */
#include "base/zone.h"

#include "base/cpu.h"
#include "base/number.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    SLOT_SHIFT = 45,
    FIRST_SLOT = -256, /* the year 1684, before any zone's first change */
    SLOT_COUNT = 1200, /* up to 3022, after the last change that GLib computes */
    OFFSET_HOURS_MAX = 18,
    NEAR_S = 1 << 25,
};

#define EARLIEST_S ((int64_t)FIRST_SLOT * (INT64_C(1) << SLOT_SHIFT) / SECOND_US)
#define LATEST_S ((int64_t)(FIRST_SLOT + SLOT_COUNT) * (INT64_C(1) << SLOT_SHIFT) / SECOND_US)
#define LATER_S INT64_C(2000000000)
#define HOST_ZONE_NAME "localtime"

struct Zone {
    const char *name;
    int64_t offset_us; /* if there are no rules */
    GTimeZone *rules;
    GTimeZone *later_rules;         /* from LATER_S on, if not NULL */
    const ZoneSpan *_Atomic *slots; /* each lists the spans that touch it, in order */
};

static const Zone utc = {.name = "UTC"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `zones` and the filling of slots */
static GHashTable *zones;
static GPtrArray *known_names;
static const Zone *host;

static const char *rules_folder(void)
{
    const char *folder = g_getenv("TZDIR");
    return folder ? folder : "/usr/share/zoneinfo";
}

static int compare_names(const void *a, const void *b)
{
    return g_ascii_strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

/* The database's own index has a line "Z NAME ..." for each zone and "L TARGET NAME" for each alias. */
static void read_names(void)
{
    known_names = g_ptr_array_new();
    g_autofree char *path = g_build_filename(rules_folder(), "tzdata.zi", NULL);
    g_autofree char *index = NULL;
    if (!g_file_get_contents(path, &index, NULL, NULL))
        return;
    char *rest = index;
    for (char *line; (line = strsep(&rest, "\n"));) {
        int word = line[0] == 'Z' ? 1 : line[0] == 'L' ? 2 : 0;
        for (int i = 0; i < word; i++)
            strsep(&line, " ");
        if (word && line)
            g_ptr_array_add(known_names, g_strdup(strsep(&line, " ")));
    }
    g_ptr_array_sort(known_names, compare_names);
}

/* The first name whose start compares with the prefix as `order` or higher. */
static size_t seek_name(const char *prefix, int order)
{
    size_t length = strlen(prefix);
    return PARTITION_POINT(known_names->len, g_ascii_strncasecmp(known_names->pdata[at], prefix, length) < order);
}

const char *const *zone_names(const char *prefix, size_t *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_names);
    size_t first = seek_name(prefix, 0);
    *count = seek_name(prefix, 1) - first;
    return *count ? (const char *const *)known_names->pdata + first : NULL;
}

static const char *find_name(const char *name)
{
    size_t count;
    const char *const *names = zone_names(name, &count);
    return names && strlen(names[0]) == strlen(name) ? names[0] : NULL;
}

static bool is_utc_name(const char *name)
{
    static const char *const spellings[] = {"UTC", "GMT", "Z", "Etc/UTC", "Etc/GMT"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (g_ascii_strcasecmp(spellings[i], name) == 0)
            return true;
    return false;
}

/* An optional GMT or UTC, a sign, and then H, HH, H:MM, HH:MM or HHMM. */
static bool parse_offset(const char *name, int64_t *offset_us)
{
    if (g_ascii_strncasecmp(name, "GMT", 3) == 0 || g_ascii_strncasecmp(name, "UTC", 3) == 0)
        name += 3;
    if (*name != '+' && *name != '-')
        return false;
    const char *digits = name + 1;
    size_t length = strspn(digits, "0123456789");
    size_t hour_length = length == 4 ? 2 : length;
    if (hour_length < 1 || hour_length > 2)
        return false;
    int hours = hour_length == 1 ? digits[0] - '0' : (digits[0] - '0') * 10 + digits[1] - '0';
    int minutes = 0;
    const char *rest = digits + hour_length;
    if (*rest) {
        rest += *rest == ':';
        if (strspn(rest, "0123456789") != 2 || rest[2])
            return false;
        minutes = (rest[0] - '0') * 10 + rest[1] - '0';
    }
    *offset_us = (hours * HOUR_US + minutes * MINUTE_US) * (*name == '-' ? -1 : 1);
    return hours <= OFFSET_HOURS_MAX && minutes < 60;
}

/* By its whole path, or GLib would read "EST5EDT" as a rule. */
static GTimeZone *read_rules(const char *name)
{
    g_autofree char *path = g_build_filename(rules_folder(), name, NULL);
    return g_time_zone_new_identifier(path);
}

static Zone *zone_new(const char *name, GTimeZone *rules, int64_t offset_us)
{
    Zone *zone = g_new(Zone, 1);
    *zone = (Zone){.name = g_strdup(name), .offset_us = offset_us, .rules = rules};
    if (rules)
        zone->slots = g_malloc0_n(SLOT_COUNT, sizeof *zone->slots);
    /* Irish law has winter time in place of summer time, which GLib gets wrong after 2037. The clocks are London's. */
    if (strcmp(name, "Europe/Dublin") == 0 || strcmp(name, "Eire") == 0)
        zone->later_rules = read_rules("Europe/London");
    g_hash_table_insert(zones, (char *)zone->name, zone);
    return zone;
}

static const Zone *load_zone(const char *name)
{
    const Zone *zone = g_hash_table_lookup(zones, name);
    if (zone)
        return zone;
    int64_t offset_us;
    if (parse_offset(name, &offset_us))
        return offset_us ? zone_new(name, NULL, offset_us) : &utc;
    if (strcmp(name, HOST_ZONE_NAME) == 0)
        return zone_new(name, g_time_zone_new_local(), 0);
    const char *known = find_name(name);
    if (!known)
        return NULL;
    zone = g_hash_table_lookup(zones, known);
    if (zone)
        return zone;
    GTimeZone *rules = read_rules(known);
    return rules ? zone_new(known, rules, 0) : NULL;
}

static const Zone *find_zone(const char *name)
{
    if (is_utc_name(name))
        return &utc;
    pthread_mutex_lock(&lock);
    if (!zones)
        zones = g_hash_table_new(g_str_hash, g_str_equal);
    const Zone *zone = load_zone(name);
    pthread_mutex_unlock(&lock);
    return zone;
}

const Zone *zone_find(const char *name, Error *error)
{
    enum { ABBREVIATION_MAX = 4 };
    const Zone *zone = find_zone(name);
    if (zone)
        return zone;
    size_t count;
    const char *const *names = zone_names("", &count);
    error_set(error, ERROR_UNKNOWN_NAME, "there is no time zone \"%s\"", name);
    error_hint(error, count ? "write a name such as Europe/Berlin, or an offset such as GMT+8" : "install tzdata");
    if (strlen(name) > ABBREVIATION_MAX) /* PST is near EST in spelling only */
        error_suggest(error, name, names, count);
    return NULL;
}

const Zone *zone_utc(void)
{
    return &utc;
}

static void find_host_zone(void)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    const char *name = g_time_zone_get_identifier(local);
    name += *name == ':';
    const Zone *zone = is_utc_name(name) || find_name(name) ? find_zone(name) : NULL;
    host = zone ? zone : find_zone(HOST_ZONE_NAME);
}

const Zone *zone_host(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_host_zone);
    return host;
}

const char *zone_name(const Zone *zone)
{
    return zone->name;
}

typedef struct {
    GTimeZone *rules;
    int index;
} Interval;

static Interval interval_at(const Zone *zone, int64_t instant_s)
{
    GTimeZone *rules = zone->later_rules && instant_s >= LATER_S ? zone->later_rules : zone->rules;
    return (Interval){rules, g_time_zone_find_interval(rules, G_TIME_TYPE_UNIVERSAL, instant_s)};
}

static bool is_within(const Zone *zone, Interval interval, int64_t instant_s)
{
    Interval other = interval_at(zone, instant_s);
    return other.rules == interval.rules && other.index == interval.index;
}

static int64_t offset_at_us(const Zone *zone, int64_t instant_s)
{
    Interval interval = interval_at(zone, instant_s);
    return g_time_zone_get_offset(interval.rules, interval.index) * SECOND_US;
}

/* Going from `inside_s` towards `limit_s`, the first second with another offset, or else the limit. */
static int64_t find_change_s(const Zone *zone, int64_t inside_s, int64_t limit_s)
{
    int64_t offset_us = offset_at_us(zone, inside_s);
    while (inside_s != limit_s && offset_at_us(zone, inside_s) == offset_us) {
        Interval inside = interval_at(zone, inside_s);
        /* Most intervals are short, and GLib takes longer the later an instant is. */
        int64_t near_s = CLAMP(limit_s, inside_s - NEAR_S, inside_s + NEAR_S);
        int64_t outside_s = is_within(zone, inside, near_s) ? limit_s : near_s;
        while (llabs(outside_s - inside_s) > 1) {
            int64_t middle_s = (inside_s + outside_s) / 2;
            *(is_within(zone, inside, middle_s) ? &inside_s : &outside_s) = middle_s;
        }
        inside_s = outside_s;
    }
    return inside_s;
}

static int64_t find_start_us(const Zone *zone, int64_t instant_us)
{
    int64_t before_s = find_change_s(zone, floor_divide(instant_us, SECOND_US), EARLIEST_S - 1);
    return before_s < EARLIEST_S ? INT64_MIN : (before_s + 1) * SECOND_US;
}

static ZoneSpan measure_span(const Zone *zone, int64_t start_us, int64_t instant_us)
{
    int64_t instant_s = floor_divide(instant_us, SECOND_US);
    int64_t after_s = find_change_s(zone, instant_s, LATEST_S + 1);
    return (ZoneSpan){start_us, after_s > LATEST_S ? INT64_MAX : after_s * SECOND_US, offset_at_us(zone, instant_s)};
}

static const ZoneSpan *fill_slot(const Zone *zone, int64_t slot)
{
    pthread_mutex_lock(&lock);
    if (!zone->slots[slot]) {
        GArray *spans = g_array_new(false, false, sizeof(ZoneSpan));
        int64_t start_us = (slot + FIRST_SLOT) * (INT64_C(1) << SLOT_SHIFT);
        ZoneSpan span = measure_span(zone, find_start_us(zone, start_us), start_us);
        g_array_append_val(spans, span);
        while (span.end_us < start_us + (INT64_C(1) << SLOT_SHIFT)) {
            span = measure_span(zone, span.end_us, span.end_us);
            g_array_append_val(spans, span);
        }
        zone->slots[slot] = (ZoneSpan *)g_array_free(spans, false);
    }
    pthread_mutex_unlock(&lock);
    return zone->slots[slot];
}

ZoneSpan zone_span(const Zone *zone, int64_t instant_us)
{
    if (!zone->rules)
        return (ZoneSpan){INT64_MIN, INT64_MAX, zone->offset_us};
    int64_t slot = CLAMP((instant_us >> SLOT_SHIFT) - FIRST_SLOT, 0, SLOT_COUNT - 1);
    const ZoneSpan *span = atomic_load_explicit(&zone->slots[slot], memory_order_acquire);
    if (!span)
        span = fill_slot(zone, slot);
    while (instant_us >= span->end_us && span->end_us != INT64_MAX)
        span++;
    return *span;
}

static inline void move_span(const Zone *zone, ZoneSpan *span, int64_t instant_us)
{
    if (instant_us < span->start_us || instant_us >= span->end_us)
        *span = zone_span(zone, instant_us);
}

VECTORIZED static void shift_times(const int64_t *times_us, size_t count, int64_t offset_us, int64_t *results)
{
    for (size_t i = 0; i < count; i++)
        results[i] = times_us[i] + offset_us;
}

/* Rows mostly come in order of time, so neighbours share a span. */
void zone_to_local(const Zone *zone, const int64_t *instants_us, size_t count, int64_t *results)
{
    enum { NEIGHBOURS = 128 };
    ZoneSpan span = {0};
    for (size_t first = 0; first < count; first += NEIGHBOURS) {
        size_t end = MIN(first + NEIGHBOURS, count);
        IntegerRange range = integers_range(instants_us + first, NULL, end - first);
        move_span(zone, &span, range.min);
        if (range.max < span.end_us) {
            shift_times(instants_us + first, end - first, span.offset_us, results + first);
            continue;
        }
        for (size_t i = first; i < end; i++) {
            move_span(zone, &span, instants_us[i]);
            results[i] = instants_us[i] + span.offset_us;
        }
    }
}

/* Both rules come to this: take the last span whose clocks started at or before the local time. */
void zone_to_utc(const Zone *zone, const int64_t *locals_us, size_t count, int64_t *results)
{
    ZoneSpan span = {0};
    for (size_t i = 0; i < count; i++) {
        move_span(zone, &span, locals_us[i] + DAY_US);
        while (locals_us[i] - span.offset_us < span.start_us)
            span = zone_span(zone, span.start_us - 1);
        results[i] = locals_us[i] - span.offset_us;
    }
}

/* Follows a local bucket back from a span in which it was under way. */
static int64_t find_stretch_start(const Zone *zone, Grain grain, int64_t bucket_us, ZoneSpan span)
{
    while (bucket_us - span.offset_us <= span.start_us) {
        ZoneSpan earlier = zone_span(zone, span.start_us - 1);
        if (grain < GRAIN_DAY || calendar_floor(span.start_us - 1 + earlier.offset_us, grain) != bucket_us)
            return span.start_us;
        span = earlier;
    }
    return bucket_us - span.offset_us;
}

void zone_floor(const Zone *zone, Grain grain, const int64_t *instants_us, size_t count, int64_t *results)
{
    ZoneSpan span = {0};
    for (size_t i = 0; i < count; i++) {
        move_span(zone, &span, instants_us[i]);
        results[i] = find_stretch_start(zone, grain, calendar_floor(instants_us[i] + span.offset_us, grain), span);
    }
}
