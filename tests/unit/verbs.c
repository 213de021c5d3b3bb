#include "unit/verbs.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "cli/program.h"

#define CPU_FOLDER "root/sys/devices/system/cpu"

static char *output;
static Json *document;

/* The verbs find their files and helpers beside the program, so they are told that they are the program.
 * The linker's --wrap dictates these names. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
char *__real_realpath(const char *path, char *resolved);

char *__wrap_realpath(const char *path, char *resolved) {
    return __real_realpath(streq(path, "/proc/self/exe") ? BUILT_PROGRAM : path, resolved);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

PRINTF_LIKE(3) static void write_file(const char *folder, const char *path, const char *format, ...) {
    AUTO_FREE char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    assert_true(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    scratch_write(folder, path, text, 0644);
}

static void write_lines(const char *folder, const char *lines) {
    AUTO_FREE char *files = path_join(folder, CPU_FOLDER "/vulnerabilities"), *copy = string_copy(lines);
    AUTO_STRINGS Strings earlier = {0};
    Error ignored;

    folder_list(files, "", VULNERABILITY_LIMIT, &earlier, &ignored);
    FOREACH (name, &earlier)
        scratch_unlink(files, *name);
    FOREACH_WORD (line, copy, "\n") {
        AUTO_FREE char *name = string_until(line, "=");
        const char *text = line + strlen(name) + 1;
        if (*text)
            write_file(files, name, "%s\n", text);
        else
            scratch_unlink(files, name);
    }
}

static void write_cpuinfo(const char *folder, const Machine *machine) {
    Signature cpu;
    Error error;

    assert_int_equal(signature_parse(or_else(machine->cpu, "GenuineIntel 6/158/9"), &cpu, &error), 0);
    if (starts_with(cpu.vendor, "0x"))
        write_file(folder, "root/proc/cpuinfo",
                   "CPU implementer\t: %s\nCPU architecture: %d\nCPU part\t: 0x%x\nCPU revision\t: %d\n",
                   cpu.vendor, cpu.family, cpu.model, cpu.stepping);
    else
        write_file(
            folder, "root/proc/cpuinfo",
            "vendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\nmodel name\t: Test CPU\nstepping\t: %d\n"
            "microcode\t: %s\nflags\t\t: fpu sse2 %s\nbugs\t\t: %s\n",
            cpu.vendor, cpu.family, cpu.model, cpu.stepping, or_else(machine->microcode, "0xf8"),
            or_else(machine->flags, "avx rdrand rdseed"), or_empty(machine->bugs));
}

void boot_machine(const char *folder, const Machine *machine) {
    static unsigned boots;
    const char *name = or_else(machine->name, "desk");

    write_lines(folder, or_else(machine->lines, KABY_LAKE));
    write_cpuinfo(folder, machine);
    write_file(folder, "root/proc/cmdline", "BOOT_IMAGE=/vmlinuz ro %s\n", or_empty(machine->cmdline));
    write_file(folder, "root/proc/sys/kernel/osrelease", "%s\n", or_else(machine->kernel, "6.12.9"));
    write_file(folder, "root/proc/sys/kernel/hostname", "%s\n", name);
    write_file(folder, "root/proc/sys/kernel/random/boot_id", "00000000-0000-4000-8000-%012u\n", ++boots);
    write_file(folder, "root/etc/machine-id", "%032llx\n", (unsigned long long)string_hash(name));
    write_file(folder, CPU_FOLDER "/smt/active", "1\n");
    write_file(folder, CPU_FOLDER "/smt/control", "on\n");
}

static char *read_back(int fd) {
    Text text = {0};

    lseek(fd, 0, SEEK_SET);
    assert_int_equal(descriptor_read_all(fd, JSON_LIMIT_BYTES, &text), 0);
    return text_take(&text);
}

static int run_captured(int argc, char **argv) {
    AUTO_CLOSE int real_out = dup(STDOUT_FILENO), real_err = dup(STDERR_FILENO);
    AUTO_CLOSE int out = memfd_create("out", 0), err = memfd_create("err", 0);
    sigset_t blocked;
    Error ignored;

    sigprocmask(SIG_BLOCK, NULL, &blocked);
    fflush(NULL);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    optind = 0;
    const int status = cli_run(argc, argv);
    fflush(NULL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    dup2(real_out, STDOUT_FILENO);
    dup2(real_err, STDERR_FILENO);

    AUTO_FREE char *said = read_back(out), *complained = read_back(err);
    json_object_put(TAKE(document));
    json_parse(said, strlen(said), &document, &ignored);
    string_replace(&output, string_format("%s%s", said, complained));
    return status;
}

int verb(const char *folder, const char *words, ...) {
    AUTO_FREE char *own = NULL;
    char *argv[64] = {0};
    int argc = 0;
    va_list arguments;

    va_start(arguments, words);
    assert_true(vasprintf(&own, words, arguments) >= 0);
    va_end(arguments);
    if (!path_exists(folder, "etc/mitaudit.conf"))
        scratch_write(folder, "etc/mitaudit.conf", "", 0644);

    AUTO_FREE char *line =
        string_format("mitaudit --root %s/root --state-dir %s/state --config %s/etc/mitaudit.conf %s", folder,
                      folder, folder, own);
    FOREACH_WORD (word, line, " ")
        argv[argc++] = word;
    return run_captured(argc, argv);
}

const char *printed(void) {
    return output;
}

static const char *value_at(Json *json, const char *path) {
    AUTO_FREE char *copy = string_copy(path);
    uint64_t index = 0;

    FOREACH_WORD (step, copy, ".")
        json = parse_unsigned(step, 10, &index) && index < json_length(json)
                   ? json_object_array_get_idx(json, index)
                   : json_get(json, step);
    return json_as_string(json) || !json ? json_as_string(json) : json_compact(json);
}

const char *printed_at(const char *path) {
    if (!document)
        fail_msg("this is no JSON: %s", output);
    return value_at(document, path);
}

const char *printed_finding(const char *name, const char *key) {
    assert_non_null(printed_at("findings"));
    JSON_FOREACH (finding, json_get(document, "findings"))
        if (streq(json_get_string(finding, "name"), name))
            return value_at(finding, key);
    return NULL;
}
