#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

static const struct {
    const char *name;
    const char *spellings;
    int64_t seconds;
} units[] = {
    {"w", "w week weeks", 7 * DAY_S},      {"d", "d day days", DAY_S},
    {"h", "h hr hrs hour hours", HOUR_S},  {"min", "m min mins minute minutes", MINUTE_S},
    {"s", "s sec secs second seconds", 1},
};

int64_t clock_read_us(clockid_t clock) {
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return time.tv_sec * USEC_PER_S + time.tv_nsec / 1000;
}

Now now_read(void) {
    return (Now){
        .real_s = clock_read_us(CLOCK_REALTIME) / USEC_PER_S,
        .awake_s = clock_read_us(CLOCK_MONOTONIC) / USEC_PER_S,
        .boot_s = clock_read_us(CLOCK_BOOTTIME) / USEC_PER_S,
    };
}

TimeText time_format(int64_t time_s) {
    const time_t time = (time_t)time_s;
    TimeText result = {""};
    struct tm parts;

    if (gmtime_r(&time, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

TimeText date_format(int64_t time_s) {
    TimeText result = time_format(time_s);

    result.text[strcspn(result.text, "T")] = '\0';
    return result;
}

TimeText duration_format(int64_t duration_s) {
    TimeText result = {"0s"};

    FOREACH_ROW (unit, units)
        if (duration_s > 0 && duration_s % unit->seconds == 0) {
            snprintf(result.text, sizeof result.text, "%lld%s", (long long)(duration_s / unit->seconds),
                     unit->name);
            break;
        }
    return result;
}

/* Reads what may follow a date, and returns the rest. */
static const char *parse_time_of_day(const char *rest, struct tm *parts) {
    if (*rest != 'T' && *rest != ' ')
        return rest;

    const char *after = strptime(rest + 1, "%H:%M:%S", parts);
    if (!after)
        after = strptime(rest + 1, "%H:%M", parts);
    if (after && *after == '.')
        after += strspn(after, ".0123456789");
    return after && *after ? strptime(after, "%z", parts) : after;
}

int time_parse(const char *string, int64_t *ret_s, Error *error) {
    static const char *const formats[] = {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%b %d, %Y"};
    const size_t leading_digits = strspn(string, "0123456789");

    if (leading_digits > 0 && leading_digits < 4 && string[leading_digits] != ' ')
        return error_set(error, EINVAL, "the date '%s' is ambiguous; write it as YYYY-MM-DD", string);
    FOREACH_ROW (format, formats) {
        struct tm parts = {0};
        const char *rest = strptime(string, *format, &parts);
        if (rest)
            rest = parse_time_of_day(rest, &parts);
        if (!rest || *rest || parts.tm_year < 0)
            continue;

        const int day = parts.tm_mday;
        const long offset_s = parts.tm_gmtoff;
        const int64_t time_s = timegm(&parts);
        if (parts.tm_mday != day)
            return error_set(error, EINVAL, "the date '%s' does not exist", string);
        *ret_s = time_s - offset_s;
        return 0;
    }
    return error_set(error, EINVAL, "'%s' is not a date; write it as YYYY-MM-DD", string);
}

static int64_t unit_seconds(const char *word, size_t length) {
    AUTO_FREE char *name = string_format("%.*s", (int)length, word);

    string_lower(name);
    FOREACH_ROW (unit, units)
        if (has_word(unit->spellings, name))
            return unit->seconds;
    return 0;
}

int duration_parse(const char *string, int64_t *ret_s, Error *error) {
    const char *at = string;
    double total_s = 0;

    do {
        const size_t digits = strspn(at, "0123456789.");
        AUTO_FREE char *number = string_format("%.*s", (int)digits, at);
        const char *word = at + digits + strspn(at + digits, " ");
        size_t letters = 0;
        double amount = 0;

        while (isalpha((unsigned char)word[letters]))
            letters++;
        const int64_t unit_s = at == string && !*word ? 1 : unit_seconds(word, letters);
        if (unit_s == 0 || !parse_number(number, &amount))
            return error_set(error, EINVAL, "'%s' is not a duration such as 30s, 5min, 6h or 1d", string);
        total_s += amount * (double)unit_s;
        at = word + letters + strspn(word + letters, " ");
    } while (*at);

    if (total_s > (double)(366 * DAY_S))
        return error_set(error, ERANGE, "'%s' is longer than a year", string);
    *ret_s = (int64_t)total_s;
    return 0;
}
