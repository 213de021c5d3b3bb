/* Runs a GRUB script as far as needed to build its menu or to find an entry's kernel.
 *
 * A condition that depends on the hardware cannot be decided, so both branches run, and whatever they set
 * is marked as doubtful. Commands that set nothing we need are passed over. */
#pragma once

#include "boot/bls.h"
#include "boot/grub_script.h"
#include "boot/grub_words.h"

/* Statements from `first` up to, but without, `end`. */
typedef struct Block {
    const Statement *statements;
    size_t first;
    size_t end;
} Block;

typedef struct MenuItem {
    char *title;
    char *id;
    bool is_submenu;
    bool certain; /* that the menu has it */
    Block body;
} MenuItem;

typedef LIST(MenuItem) Menu;

typedef struct Function {
    const char *name;
    Block body;
} Function;

typedef struct Grub {
    const Knowledge *knowledge;
    const char *root;
    Variables variables;
    LIST(Function) functions;
    LIST(Script) scripts;
    Menu menu;
    Choice choice; /* what the "linux" command was given */
    unsigned depth;
    size_t steps;
    size_t bytes_read;
} Grub;

void menu_clear(Menu *menu);
void grub_clear(Grub *grub);

int grub_load_environment(Grub *grub, const char *path, bool certain, Error *error);
int grub_run_file(Grub *grub, const char *path, bool certain, Error *error);
int grub_run_text(Grub *grub, const char *text, bool certain, Error *error);
int grub_run_block(Grub *grub, Block block, bool certain, Error *error);
