#include "base/clock.h"
#include "boot/bls.h"
#include "unit/fixtures.h"

static void durations(void **state) {
    static const struct {
        const char *text;
        int64_t seconds; /* -1: refused */
    } cases[] = {
        {"90", 90},     {"5min", 300},           {"5 Min", 300}, {"1h 30min", 5400},
        {"1.5h", 5400}, {"2 weeks", 14 * DAY_S}, {"", -1},       {"1h 30", -1},
        {"-5s", -1},    {"5 months", -1},        {"1,5h", -1},   {"400d", -1},
    };
    Error error;

    (void)state;
    FOREACH_ROW (row, cases) {
        int64_t seconds = -1;
        duration_parse(row->text, &seconds, &error);
        assert_int_equal(seconds, row->seconds);
    }
    assert_string_equal(duration_format(5400).text, "90min");
}

static void dates(void **state) {
    static const char *const cases[][2] = {
        {"2027-06-30", "2027-06-30T00:00:00Z"},
        {"2027/6/3", "2027-06-03T00:00:00Z"},
        {"2027-06-30 12:30", "2027-06-30T12:30:00Z"},
        {"2027-06-30T01:00:00.25+02:00", "2027-06-29T23:00:00Z"},
        {"30 June 2027", "2027-06-30T00:00:00Z"},
        {"30 Jun 27", "not a date"},
        {"01/02/2027", "ambiguous"},
        {"30.06.27", "ambiguous"},
        {"2027-02-30", "does not exist"},
        {"2027-06-30 soon", "not a date"},
        {"tomorrow", "not a date"},
    };

    (void)state;
    FOREACH_ROW (row, cases) {
        int64_t time_s = 0;
        Error error;
        if (time_parse((*row)[0], &time_s, &error) < 0)
            assert_non_null(strstr(error.text, (*row)[1]));
        else
            assert_string_equal(time_format(time_s).text, (*row)[1]);
    }
}

static void outside_text_is_cleaned(void **state) {
    static const char *const cases[][2] = {
        {"a\033[2Jb\tc\n", "a?[2Jb c "},     {"Büro €", "Büro €"},    {"\xc2\x9bx", "??x"},
        {"\xff\xc0\xafx\xe2\x82", "???x??"}, {"\xed\xa0\x80", "???"},
    };
    char cut[3];

    (void)state;
    FOREACH_ROW (row, cases) {
        AUTO_FREE char *clean = string_copy_clean((*row)[0]);
        assert_string_equal(clean, (*row)[1]);
    }
    STRING_SET(cut, "aü");
    assert_string_equal(cut, "a?");
}

static void versions_sort_by_number(void **state) {
    static const char *const rising[] = {"5.4",      "6.1.0-9", "6.1.0-10", "6.9.12",
                                         "6.10~rc1", "6.10",    "6.10.a",   "6.10.1"};

    (void)state;
    for (size_t i = 1; i < ELEMENTS(rising); i++) {
        assert_true(systemd_version_compare(rising[i - 1], rising[i]) < 0);
        assert_true(systemd_version_compare(rising[i], rising[i - 1]) > 0);
    }
    assert_int_equal(systemd_version_compare("6.01", "6.1"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(dates),
        cmocka_unit_test(outside_text_is_cleaned),
        cmocka_unit_test(versions_sort_by_number),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
