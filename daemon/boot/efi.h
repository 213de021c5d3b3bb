/* The EFI variables of the firmware and of the loader. */
#pragma once

#include "base/text.h"

#define EFI_VARIABLES "sys/firmware/efi/efivars"

/* One of the Boot Loader Interface's variables as text, or NULL. */
char *efi_loader_variable(const char *root, const char *name);

bool efi_has_global_variable(const char *root, const char *name);
Tristate efi_secure_boot(const char *root);

/* The program that the firmware started for this boot, as "/EFI/debian/shimx64.efi"; NULL if not known. */
char *efi_started_program(const char *root);
