/* Aligned tables, colour and bars on standard output. Colour and bars appear on a terminal only. */
#pragma once

#include "audit/transition.h"

typedef enum Colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_RED,
} Colour;

Colour verdict_colour(Verdict verdict);
Colour severity_colour(Severity severity);

extern const char *const colour_codes[];

bool terminal_has_colour(void);

/* From $COLUMNS, or else the terminal. */
size_t terminal_width(void);

void print_coloured(Colour colour, const char *text);

/* An empty line, then a title. */
PRINTF_LIKE(1) void print_heading(const char *format, ...);

/* A bar of up to 16 cells for a fraction from 0 to 1; empty off a terminal. */
char *bar_format(double fraction);

#define TABLE_COLUMN_LIMIT 8

typedef struct Cell {
    char *text;
    Colour colour;
} Cell;

typedef enum Alignment {
    ALIGN_LEFT,
    ALIGN_RIGHT,
} Alignment;

typedef struct TableColumn {
    const char *title; /* the columns end at the first without one */
    Alignment alignment;
} TableColumn;

/* Cells fill rows from the left. */
typedef struct Table {
    TableColumn columns[TABLE_COLUMN_LIMIT];
    LIST(Cell) cells;
} Table;

#define TABLE(...) ((Table){.columns = {__VA_ARGS__}})

PRINTF_LIKE(3) void table_add(Table *table, Colour colour, const char *format, ...);
/* A row of the columns' titles. */
void table_add_header(Table *table);

/* Prints the table, indented, and empties it. */
void table_flush(Table *table);
