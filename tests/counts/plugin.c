/* A QEMU plugin that counts what an x86-64 kernel does between two marks, on one CPU.
 *
 * At each stop it prints "counted ENTRIES SYSCALLS RETURNS INDIRECT". Debian ships no header for plugins, so
 * the few functions are declared here, as version 1 of the interface has them (QEMU 6 to 8). */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "marks.h"

typedef struct qemu_plugin_tb Block;
typedef struct qemu_plugin_insn Instruction;
typedef void (*Callback)(unsigned cpu, void *userdata);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t id, Block *block));
void qemu_plugin_register_vcpu_tb_exec_cb(Block *block, Callback callback, int flags, void *userdata);
void qemu_plugin_register_vcpu_insn_exec_cb(Instruction *instruction, Callback callback, int flags,
                                            void *userdata);
uint64_t qemu_plugin_tb_vaddr(const Block *block);
size_t qemu_plugin_tb_n_insns(const Block *block);
Instruction *qemu_plugin_tb_get_insn(const Block *block, size_t index);
const void *qemu_plugin_insn_data(const Instruction *instruction);
size_t qemu_plugin_insn_size(const Instruction *instruction);

int qemu_plugin_version = 1;

static struct { uint64_t entries, syscalls, returns, indirect; } counts;
static bool in_kernel;

static void on_event(unsigned cpu, void *counter) {
    (void)cpu;
    ++*(uint64_t *)counter;
}

static void on_block(unsigned cpu, void *is_kernel) {
    (void)cpu;
    counts.entries += is_kernel && !in_kernel;
    in_kernel = is_kernel != NULL;
}

static void on_mark(unsigned cpu, void *is_stop) {
    (void)cpu;
    if (is_stop)
        fprintf(stderr, "counted %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", counts.entries,
                counts.syscalls, counts.returns, counts.indirect);
    memset(&counts, 0, sizeof counts);
}

static bool is_prefix(uint8_t byte) {
    return (byte & 0xf0) == 0x40 || byte == 0x2e || byte == 0x3e || byte == 0xf2 || byte == 0xf3;
}

static uint64_t *counter_in_kernel(const uint8_t *code, size_t size) {
    for (; size > 1 && is_prefix(*code); size--)
        code++;
    if (*code == 0xc3)
        return &counts.returns;

    /* Of the instructions that begin with 0xff, /2 is a call and /4 a jump. */
    const unsigned variant = size > 1 && *code == 0xff ? code[1] >> 3 & 7 : 0;
    return variant == 2 || variant == 4 ? &counts.indirect : NULL;
}

static bool is_mark(const uint8_t *code, size_t size, uint32_t mark) {
    return size == 7 && memcmp(code, "\x0f\x1f\x80", 3) == 0 && memcmp(code + 3, &mark, 4) == 0;
}

static void on_translation(uint64_t id, Block *block) {
    static bool yes;
    const bool is_kernel = qemu_plugin_tb_vaddr(block) >> 63;

    (void)id;
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, 0, is_kernel ? &yes : NULL);
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        Instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        const uint8_t *code = qemu_plugin_insn_data(instruction);
        const size_t size = qemu_plugin_insn_size(instruction);
        const bool is_syscall = size == 2 && memcmp(code, "\x0f\x05", 2) == 0;
        uint64_t *counter = is_kernel ? counter_in_kernel(code, size) : is_syscall ? &counts.syscalls : NULL;

        if (counter)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_event, 0, counter);
        else if (is_mark(code, size, MARK_START) || is_mark(code, size, MARK_STOP))
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_mark, 0,
                                                   is_mark(code, size, MARK_STOP) ? &yes : NULL);
    }
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    (void)argc;
    (void)argv;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    return 0;
}
