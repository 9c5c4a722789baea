/* S2E's guest instruction, for C and C++ on x86-64 and i386. The names and the encoding are those of S2E's own header.
 *
 * A real CPU rejects the instruction with SIGILL, so a program that calls these runs only under the engine. */

#ifndef S2E_H
#define S2E_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* One operation, with its operands in rax, rbx, rcx and rdx. It gives rax. */
#define S2E_OPERATION(op, sub, a, b, c, d)                                                  \
    __extension__({                                                                         \
        uintptr_t s2e_a_ = (uintptr_t)(a);                                                  \
        __asm__ __volatile__(".byte 0x0f, 0x3f, 0, " #op ", " #sub ", 0, 0, 0, 0, 0"        \
                             : "+a"(s2e_a_)                                                 \
                             : "b"((uintptr_t)(b)), "c"((uintptr_t)(c)), "d"((uintptr_t)(d)) \
                             : "memory");                                                   \
        s2e_a_;                                                                             \
    })

/* Gives 1. */
static inline int s2e_check(void) { return (int)S2E_OPERATION(0x00, 0, 0, 0, 0, 0); }

/* Symbolic data. */

/* Makes the bytes symbolic. The first path follows what they held. Tests list them under `name`. */
static inline void s2e_make_symbolic(void *bytes, int size, const char *name) {
    S2E_OPERATION(0x03, 0, bytes, size, name, 0);
}
static inline int s2e_is_symbolic(const void *bytes, size_t size) {
    return (int)S2E_OPERATION(0x04, 0, size, 0, bytes, 0);
}
/* Keeps only the inputs for which `condition` holds. If there are none, the path ends. */
static inline void s2e_assume(int condition) { S2E_OPERATION(0x0c, 0, condition, 0, 0, 0); }
/* Both ends are included. */
static inline void s2e_assume_range(unsigned value, unsigned least, unsigned most) {
    S2E_OPERATION(0x0e, 0, value, 0, least, most);
}
/* Overwrites the bytes with one example, and keeps only the inputs that give it. The run is then incomplete. */
static inline void s2e_concretize(void *bytes, int size) { S2E_OPERATION(0x20, 0, bytes, size, 0, size); }
/* The same, and keeps all inputs. */
static inline void s2e_get_example(void *bytes, int size) { S2E_OPERATION(0x21, 0, bytes, size, 0, size); }
static inline void s2e_get_range(uintptr_t value, uintptr_t *least, uintptr_t *most) {
    S2E_OPERATION(0x34, 0, value, 0, least, most);
}
static inline unsigned s2e_get_constraint_count(uintptr_t value) {
    return (unsigned)S2E_OPERATION(0x35, 0, value, 0, 0, 0);
}

/* States. */

static inline unsigned s2e_get_path_id(void) { return (unsigned)S2E_OPERATION(0x05, 0, 0, 0, 0, 0); }
static inline void s2e_kill_state(int status, const char *message) { S2E_OPERATION(0x06, 0, status, message, 0, 0); }
/* Makes `count` more states, which all go on from here. As a macro, it has the caller's line in a fork profile. */
#define s2e_fork_count(count) ((void)S2E_OPERATION(0x54, 0, count, 0, 0, 0))
static inline void s2e_enable_forking(void) { S2E_OPERATION(0x09, 0, 0, 0, 0, 0); }
/* Branches follow the example from here on. The run is incomplete if one could have gone both ways. */
static inline void s2e_disable_forking(void) { S2E_OPERATION(0x0a, 0, 0, 0, 0, 0); }
static inline int s2e_is_forking_enabled(void) { return (int)S2E_OPERATION(0x14, 0, 0, 0, 0, 0); }
static inline void s2e_yield(void) { S2E_OPERATION(0x0f, 0, 0, 0, 0, 0); }
static inline void s2e_begin_atomic(void) { S2E_OPERATION(0x12, 0, 0, 0, 0, 0); }
static inline void s2e_end_atomic(void) { S2E_OPERATION(0x13, 0, 0, 0, 0, 0); }

#define s2e_assert(condition) ((condition) ? (void)0 : s2e_kill_state(0, "assertion failed: " #condition))

/* A symbolic number from `start` up to, and without, `end`. */
static inline int s2e_range(int start, int end, const char *name) {
    int value = start;
    s2e_make_symbolic(&value, sizeof value, name);
    s2e_assume((value >= start) & (value < end));
    return value;
}

/* Messages. They go to debug.txt, cut at 256 bytes. */

static inline void s2e_message(const char *text) { S2E_OPERATION(0x10, 0, text, 0, 0, 0); }
static inline void s2e_warning(const char *text) { S2E_OPERATION(0x10, 1, text, 0, 0, 0); }
static inline void s2e_print_expression(const char *name, uintptr_t value) {
    S2E_OPERATION(0x07, 1, value, 0, name, 0);
}
static inline void s2e_hex_dump(const char *name, const void *bytes, unsigned size) {
    S2E_OPERATION(0x36, 0, bytes, size, name, 0);
}
__attribute__((format(printf, 1, 2))) static inline int s2e_printf(const char *format, ...) {
    char text[512];
    va_list arguments;
    int length;
    va_start(arguments, format);
    length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    s2e_message(text);
    return length;
}

/* Plugins. */

static inline int s2e_plugin_loaded(const char *name) { return (int)S2E_OPERATION(0x40, 0, name, 0, 0, 0); }
/* Gives 0 if done, 1 for a symbolic argument, 2 for an unreadable name, 3 for no such plugin, 4 if it takes no commands. */
static inline int s2e_invoke_plugin(const char *name, void *command, uint32_t size) {
    return (int)S2E_OPERATION(0x0b, 0, name, 0, command, size);
}

/* The paths that fork between these two are joined again by the end, where they can be. Groups do not nest. */
static inline void s2e_merge_group_begin(void) {
    uint64_t begins = 1;
    s2e_invoke_plugin("MergingSearcher", &begins, sizeof begins);
}
static inline void s2e_merge_group_end(void) {
    uint64_t begins = 0;
    s2e_invoke_plugin("MergingSearcher", &begins, sizeof begins);
}

/* Files, as this path sees them. Each gives -1 on failure. A created file gets its content when it is closed. */

static inline int s2e_open(const char *path) { return (int)S2E_OPERATION(0xee, 0, -1, path, 0, 0); }
static inline int s2e_close(int file) { return (int)S2E_OPERATION(0xee, 1, -1, file, 0, 0); }
static inline int s2e_read(int file, char *bytes, int size) { return (int)S2E_OPERATION(0xee, 2, -1, file, bytes, size); }
static inline int s2e_create(const char *path) { return (int)S2E_OPERATION(0xee, 3, -1, path, 0, 0); }
static inline int s2e_write(int file, const char *bytes, int size) {
    return (int)S2E_OPERATION(0xee, 4, -1, file, bytes, size);
}

#endif
