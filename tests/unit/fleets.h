/* Fleets for tests, made of `status --json` documents that are built in memory. */
#pragma once

#include "output/fleet.h"
#include "unit/fixtures.h"
#include "unit/scratch.h"

#define OLD_KERNEL "6.1.0-30"
#define NEW_KERNEL "6.12.9-1"

/* JSON here has single quotes, which json-c takes. */
#define CORE_I7 "'vendor':'GenuineIntel','family':6,'model':158,'stepping':9,'name':'Intel Core i7-7700K'"
#define ZEN_3 "'vendor':'AuthenticAMD','family':25,'model':33,'stepping':0,'name':'AMD Ryzen 9 5900X'"

#define PTI "meltdown=Mitigation: PTI\n"
#define NO_PTI "meltdown=Vulnerable\n"

#define FINDING(name, remedy, action)                                                                        \
    "{'name':'" name "','kind':'below_minimum','severity':'warning','remedy':'" remedy "','action':'" action \
    "'}"
#define ALERT(cause, flaw)                                                                     \
    "'alerts':[{'id':'1','severity':'critical','kernel':'" NEW_KERNEL "','cause':'" cause "'," \
    "'cause_text':'new parameter nopti','flaws':[{'name':'" flaw "'}]}]"
#define WAITING "'next_boot':{'known':true,'kernel':'" NEW_KERNEL "','severity':'none'}"
#define WAITING_WEAKER(cause)                                                    \
    "'next_boot':{'known':true,'kernel':'" NEW_KERNEL "','severity':'critical'," \
    "'cause_details':[{'cause':'" cause "','text':'new parameter nopti'}],"      \
    "'changes':[{'name':'meltdown','kind':'weakened'}]}"

/* What is left out is that of a protected Kaby Lake on the old kernel, with an id and a boot of its own. */
typedef struct HostSpec {
    const char *name;
    const char *id;
    const char *boot;
    const char *cpu;
    const char *kernel;
    const char *microcode;
    const char *parameter;
    const char *lines; /* "FILE=TEXT\n" for each */
    const char *more;  /* further keys of the document */
    int64_t age_s;
    Arrival arrival; /* its time follows from the age, if it has none */
} HostSpec;

typedef struct TestFleet {
    Fleet fleet;
    Answers answers;
    Json *json;
    char *text;
} TestFleet;

TestFleet test_fleet_new(void);
void test_fleet_clear(TestFleet *test);
#define TEST_FLEET(name) CLEANUP(test_fleet_clear) TestFleet name = test_fleet_new()

FleetHost *add_host(TestFleet *test, HostSpec spec);
#define ADD_HOST(test, ...) add_host((test), (HostSpec){__VA_ARGS__})

/* Asks at START_S, with three days until a host is silent. The inventory may be NULL. */
void ask(TestFleet *test, const Inventory *expected);

/* The value at a JSON pointer in `fleet --json`, with single quotes. It holds until the next call. */
const char *answer_at(TestFleet *test, const char *pointer);
#define assert_answer(test, pointer, expected) assert_string_equal(answer_at((test), (pointer)), (expected))

/* Adds the answer on one flaw to that JSON. */
void ask_about(TestFleet *test, const char *flaw);
