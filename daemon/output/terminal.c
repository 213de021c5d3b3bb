#include "output/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#define BAR_CELLS 16
#define LEAST_COLUMNS 30
#define USUAL_COLUMNS 80
#define MOST_COLUMNS 400

Colour verdict_colour(Verdict verdict) {
    static const Colour colours[VERDICT_COUNT] = {
        [VERDICT_NOT_AFFECTED] = COLOUR_DIM, [VERDICT_MITIGATED] = COLOUR_GREEN,
        [VERDICT_PARTIAL] = COLOUR_YELLOW,   [VERDICT_VULNERABLE] = COLOUR_RED,
        [VERDICT_UNKNOWN] = COLOUR_YELLOW,
    };

    return colours[verdict];
}

Colour severity_colour(Severity severity) {
    static const Colour colours[SEVERITY_COUNT] = {
        [SEVERITY_NONE] = COLOUR_DIM, [SEVERITY_WARNING] = COLOUR_YELLOW, [SEVERITY_CRITICAL] = COLOUR_RED};

    return colours[severity];
}

static bool is_capable_terminal(void) {
    static bool asked, capable;

    if (!asked)
        capable = isatty(STDOUT_FILENO) && !streq(getenv("TERM"), "dumb");
    asked = true;
    return capable;
}

bool terminal_has_colour(void) {
    return is_empty(getenv("NO_COLOR")) && is_capable_terminal();
}

size_t terminal_width(void) {
    struct winsize size = {0};
    uint64_t columns = 0;

    if (!parse_unsigned(getenv("COLUMNS"), 10, &columns) && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        columns = size.ws_col;
    return columns == 0 ? USUAL_COLUMNS : MIN(MAX(columns, LEAST_COLUMNS), MOST_COLUMNS);
}

const char *const colour_codes[] = {[COLOUR_BOLD] = "1",
                                    [COLOUR_DIM] = "2",
                                    [COLOUR_GREEN] = "32",
                                    [COLOUR_YELLOW] = "33",
                                    [COLOUR_RED] = "1;31"};

void print_coloured(Colour colour, const char *text) {
    if (colour != COLOUR_NONE && terminal_has_colour())
        printf("\033[%sm%s\033[0m", colour_codes[colour], text);
    else
        fputs(text, stdout);
}

void print_heading(const char *format, ...) {
    char title[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(title, sizeof title, format, arguments);
    va_end(arguments);
    putchar('\n');
    print_coloured(COLOUR_BOLD, title);
    putchar('\n');
}

char *bar_format(double fraction) {
    const long cells = is_capable_terminal() && fraction > 0 ? lround(fmin(fraction, 1) * BAR_CELLS) : 0;
    Text bar = {0};

    for (long i = 0; i < cells; i++)
        text_add(&bar, "█");
    return text_take(&bar);
}

void table_add(Table *table, Colour colour, const char *format, ...) {
    char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    const int r = vasprintf(&text, format, arguments);
    va_end(arguments);
    *LIST_ADD(&table->cells) = (Cell){allocated(r < 0 ? NULL : text), colour};
}

static size_t count_columns(const Table *table) {
    size_t count = 1;

    while (count < TABLE_COLUMN_LIMIT && table->columns[count].title)
        count++;
    return count;
}

void table_add_header(Table *table) {
    for (size_t i = 0; i < count_columns(table); i++)
        table_add(table, COLOUR_DIM, "%s", table->columns[i].title);
}

static size_t width_of(const char *text) {
    size_t width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void table_flush(Table *table) {
    const size_t columns = count_columns(table);
    size_t widths[TABLE_COLUMN_LIMIT] = {0}, pending = 0;

    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % columns] = MAX(widths[i % columns], width_of(table->cells.items[i].text));
    /* Padding is held back until something follows it, so that no line ends in spaces. */
    for (size_t i = 0; i < table->cells.count; i++) {
        const Cell *cell = &table->cells.items[i];
        const size_t column = i % columns, padding = widths[column] - width_of(cell->text);
        const bool right = table->columns[column].alignment == ALIGN_RIGHT;

        pending += (widths[column] > 0 ? 2 : 0) + (right ? padding : 0);
        if (cell->text[0]) {
            printf("%*s", (int)TAKE(pending), "");
            print_coloured(cell->colour, cell->text);
        }
        pending += right ? 0 : padding;
        if (column == columns - 1) {
            putchar('\n');
            pending = 0;
        }
        free(cell->text);
    }
    LIST_CLEAR(&table->cells);
}
