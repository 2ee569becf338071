/* Preloaded into the shipped evaluator under Valgrind, to mark secrets as they are decrypted.
 *
 * The first that happens to a decrypted packet is a memcpy. Heads and JSON are ASCII, so any other
 * byte of a party's TCP payload is secret. Only parties PUT, so the provider's keys stay unmarked.
 */
#define _GNU_SOURCE
#include <string.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

enum { HEADERS = 40, PACKET = 1160, IPV4 = 0x45, TCP = 6, RUN = 64, SEARCHED = 1024 };

static const unsigned char EVALUATOR[] = {10, 77, 0, 1};
static int has_seen_a_party;

static void mark(const unsigned char *packet, size_t length) {
    int is_segment = packet[0] == IPV4 && packet[9] == TCP && !memcmp(packet + 16, EVALUATOR, 4);
    if (!is_segment || (size_t)(packet[2] << 8 | packet[3]) != length)
        return;
    size_t start = 20 + 4 * (packet[32] >> 4);
#ifndef MARK_NOTHING
    has_seen_a_party |= memmem(packet, length, "PUT /v1/", 8) != NULL;
#endif
    for (size_t at = start; has_seen_a_party && at < length; at++)
        if (packet[at] >= 0x80)
            VALGRIND_MAKE_MEM_UNDEFINED(packet + at, 1);
}

void *memcpy(void *restrict target, const void *restrict source, size_t length) {
    if (length > HEADERS && length <= PACKET) {
        VALGRIND_DISABLE_ERROR_REPORTING;
        mark(source, length);
        VALGRIND_ENABLE_ERROR_REPORTING;
    }
    return memmove(target, source, length);
}

/* The control: a branch on a block of rows that a worker wipes. Valgrind must report it. */
__attribute__((noinline)) void planted_in_a_worker(const volatile unsigned char *byte) {
    if (*byte)
        __asm__ volatile("nop");
}

/* The first run of marked bytes that is too long to be the padding of a structure. */
static const unsigned char *rows_in(const unsigned char *block, size_t length) {
    unsigned char marks[RUN];
    for (size_t at = 0; at + RUN <= length && at < SEARCHED; at += RUN)
        if (VALGRIND_GET_VBITS(block + at, marks, RUN) == 1 && !memchr(marks, 0, RUN))
            return block + at;
    return NULL;
}

void explicit_bzero(void *block, size_t length) {
    const unsigned char *rows = gettid() != getpid() ? rows_in(block, length) : NULL;
    if (rows)
        planted_in_a_worker(rows);
    memset(block, 0, length);
}
