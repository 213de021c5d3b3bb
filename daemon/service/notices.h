/* What people see without asking: a line at login, and a notification on the desktop. */
#pragma once

#include "report/report.h"
#include "state/config.h"

/* units/mitaudit.tmpfiles links the first into /run/motd.d. Each user's session reads the second. */
#define NOTICE_FILE "motd"
#define DESKTOP_NOTICE_FILE "desktop"

/* Brings both up to date. A file is left alone while it is right, since sessions watch for changes. */
int notices_write(const char *folder, const Report *report, const Config *config, Error *error);
