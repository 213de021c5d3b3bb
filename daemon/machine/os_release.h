/* The KEY=VALUE text of os-release(5). */
#pragma once

/* The value of the first of these keys, separated by spaces, that the text sets; or NULL. */
char *os_release_value(const char *text, const char *keys);
