/* A machine's protection at one moment: read from its files, or from saved JSON. */
#pragma once

#include "audit/settings.h"
#include "audit/status.h"

#define VULNERABILITY_LIMIT 256

typedef struct Vulnerability {
    char name[64];
    char *raw;        /* NULL if it could not be read */
    char *problem;    /* why not */
    char *last_known; /* an earlier line that told what this one does not: see snapshot_remember() */
} Vulnerability;

/* Empty strings are not known. */
typedef struct Host {
    char name[72];
    char machine_id[40];
    char kernel[72];
    char build[96]; /* tells apart two builds of one release */
    char boot_id[40];
} Host;

typedef struct Snapshot {
    int64_t time_s;
    Host host;
    Cpu cpu;
    LIST(Vulnerability) vulnerabilities; /* sorted by name */
    Parameters parameters;
    Settings settings; /* points into the parameters */
} Snapshot;

void snapshot_clear(Snapshot *snapshot);
#define AUTO_SNAPSHOT CLEANUP(snapshot_clear)

int root_check(const char *root, Error *error);

/* A root of NULL is the running machine. A file that is missing is no error. */
int snapshot_read(const char *root, int64_t time_s, Snapshot *ret, Error *error);

/* For whoever fills a snapshot: sorts it and derives the rest. */
void snapshot_complete(Snapshot *snapshot);

/* Writes into the object, and reads from it, the keys that `status --json` has for these facts. */
void snapshot_to_json(const Snapshot *snapshot, Json *object);
int snapshot_from_json(Json *object, Snapshot *ret, Error *error);

Host host_from_json(Json *json);
Cpu cpu_from_json(Json *json);

/* A saved `status --json`, also where Ansible has wrapped it. */
int status_document_read(const char *path, Json **ret, Error *error);
int status_document_check(Json *object, Error *error);

const Vulnerability *snapshot_find(const Snapshot *snapshot, const char *name);

/* What the line itself says. */
Verdict vulnerability_verdict(const Vulnerability *vulnerability);

/* What is known, with the parts that the line hides just now filled in from the last known one. */
void snapshot_known_status(const Snapshot *snapshot, const Vulnerability *vulnerability, Status *ret);

/* Carries over the lines that are unreadable now, or that say less because KVM is idle. A loss in the
 * meantime then still shows, and a virtual machine starting is no change. */
void snapshot_remember(Snapshot *snapshot, const Snapshot *earlier);

bool snapshot_same_machine(const Snapshot *a, const Snapshot *b);
bool snapshot_same_kernel(const Snapshot *a, const Snapshot *b);
bool snapshot_same_boot(const Snapshot *a, const Snapshot *b);
