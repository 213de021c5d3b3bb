/* The service's side of reading the boot files. */
#pragma once

#include "service/helpers.h"
#include "service/ledger.h"
#include "service/timer.h"

typedef struct BootReader {
    Ledger *ledger;
    const HelperAccess *access;
    sd_event *loop;
    Timer timer; /* starts a reading */
    Job job;
    unsigned audits_since_reading;
    bool is_due; /* at the next audit, whatever the count */
} BootReader;

int boot_reader_init(BootReader *reader, Ledger *ledger, const HelperAccess *access, sd_event *loop);
void boot_reader_clear(BootReader *reader);

void boot_reader_start(BootReader *reader);

/* Starts a reading if one is due. */
void boot_reader_count_audit(BootReader *reader);
