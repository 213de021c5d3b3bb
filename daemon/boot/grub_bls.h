/* Red Hat's blscfg command, which makes a menu entry of each file in /boot/loader/entries. */
#pragma once

#include "boot/grub_state.h"

int grub_command_blscfg(Grub *grub, Call *call, Error *error);
