/* programs NAME: runs one piece of real work, and prints its least time in cycles, its returns and its
 * indirect branches. The work is that of two libraries whose sources Debian ships: Duktape and stb. */
#include <duktape.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include "../../../probes/gate.h"

enum {
    SIDE = 96,
    RUNS = 60,
};

extern uint64_t returns, indirect_branches;

static unsigned char encoded[SIDE * SIDE * 4];
static size_t encoded_size;

static void run_script(const char *script) {
    duk_context *context = duk_create_heap_default();

    duk_eval_string(context, script);
    duk_destroy_heap(context);
}

static void collect(void *context, void *bytes, int size) {
    (void)context;
    memcpy(encoded + encoded_size, bytes, (size_t)size);
    encoded_size += (size_t)size;
}

static void code_picture(const char *format) {
    static unsigned char pixels[SIDE * SIDE * 3];
    int width = 0, height = 0, channels = 0;

    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (unsigned char)(i * i / 4099 + i % 3 * 40);
    encoded_size = 0;
    if (strcmp(format, "png") == 0)
        stbi_write_png_to_func(collect, NULL, SIDE, SIDE, 3, pixels, SIDE * 3);
    else
        stbi_write_jpg_to_func(collect, NULL, SIDE, SIDE, 3, pixels, 90);
    free(stbi_load_from_memory(encoded, (int)encoded_size, &width, &height, &channels, 3));
}

static const struct {
    const char *name;
    void (*run)(const char *input);
    const char *input;
} programs[] = {
    {"sort", run_script,
     "a = []; for (i = 0; i < 300; i++) a.push(i * 7919 % 1009); a.sort(function (x, y) { return x - y })"},
    {"json", run_script,
     "o = []; for (i = 0; i < 400; i++) o.push({id: i, name: 'n' + i}); JSON.parse(JSON.stringify(o))"},
    {"regexp", run_script, "Array(300).join('kernel 6.12 and 7.3; ').replace(/(\\d+)\\.(\\d+)/g, '$2.$1')"},
    {"png", code_picture, "png"},
    {"jpeg", code_picture, "jpeg"},
};

int main(int argc, char **argv) {
    const double overhead_ns = clock_overhead_ns();
    double cycles[RUNS];

    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof programs[0]; i++) {
        if (strcmp(programs[i].name, argv[1]) != 0)
            continue;
        for (int run = 0; run < RUNS; run++) {
            const double before_ns = gate_read(overhead_ns).cycle_ns, start_ns = clock_ns();
            programs[i].run(programs[i].input);
            const double took_ns = clock_ns() - start_ns, after_ns = gate_read(overhead_ns).cycle_ns;
            /* An interrupted calibration makes a cycle look long, and so the run short. */
            cycles[run] = took_ns / (before_ns < after_ns ? before_ns : after_ns);
        }
        printf("%.0f %" PRIu64 " %" PRIu64 "\n", quantile(cycles, RUNS, 0.02), returns / RUNS,
               indirect_branches / RUNS);
        return 0;
    }
    fputs("usage: programs sort | json | regexp | png | jpeg\n", stderr);
    return 2;
}
