/* The two orders in which loaders sort their entries. They differ, and each decides what boots. Both give
 * less than, equal to or more than 0, and take NULL as empty. */
#pragma once

/* The UAPI Version Format Specification, which systemd-boot follows. */
int systemd_version_compare(const char *a, const char *b);

/* As RPM compares NAME-VERSION-RELEASE, which GRUB's blscfg does with file names. */
int package_name_compare(const char *a, const char *b);
