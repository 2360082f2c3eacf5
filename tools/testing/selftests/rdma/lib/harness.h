/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Cases, checks and KTAP output. Each case runs in a process of its own, so it may change globals
 * freely, need not clean up, and ends at the first check that fails.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array) \
	for (typeof(&(array)[0]) item = (array); item < (array) + ARRAY_SIZE(array); item++)
#define __printf(string, first) __attribute__((format(printf, string, first)))

#define KiB 1024UL
#define MiB (1024 * KiB)
#define GiB (1024 * MiB)

void add_case(void (*run)(void), const char *name);
/* Adds a case that is given @row, which is usually a row of a table. */
__printf(3, 4) void add_row(void (*run)(const void *), const void *row, const char *name, ...);
/* Runs the cases whose names contain $RRDMA_CASES, and returns the program's exit status. */
int run_cases(void);

__printf(1, 2) void note(const char *format, ...);
/* Says what the case is doing, for the message of a later failure. */
__printf(1, 2) void doing(const char *format, ...);
__printf(3, 4) _Noreturn void fail_at(const char *file, int line, const char *format, ...);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) do {								\
	if (!(condition))								\
		FAIL("not true: %s (last error: %m)", #condition);			\
} while (0)

#define COMPARE(left, op, right) do {							\
	long long left_ = (left), right_ = (right);					\
	if (!(left_ op right_))								\
		FAIL("%s is %lld, expected %s %s (%lld)", #left, left_, #op, #right, right_); \
} while (0)

#define CHECK_EQ(left, right) COMPARE(left, ==, right)
#define CHECK_GE(left, right) COMPARE(left, >=, right)
#define CHECK_LE(left, right) COMPARE(left, <=, right)

/* For calls that return NULL, or -1, and set errno. */
#define CHECK_REFUSED(call, error) do { CHECK(!(call)); CHECK_EQ(errno, error); } while (0)
#define CHECK_ERRNO(call, error) do { CHECK_EQ(call, -1); CHECK_EQ(errno, error); } while (0)

/* Waits until @condition holds. The limit is so long that only a fault reaches it. */
#define WAIT_FOR(condition) do {							\
	double deadline_ = now() + wait_seconds();						\
	for (bool late_ = false; !(condition); usleep(500)) {				\
		if (late_)								\
			FAIL("timed out waiting for %s", #condition);			\
		late_ = now() > deadline_;						\
	}										\
} while (0)

bool debug_kernel(void);
/* Both in seconds. */
double now(void);
double wait_seconds(void);

/* A fixed sequence, so that a failure can be repeated. The first seed is $RRDMA_SEED, or else 1. */
uint64_t first_seed(void);
uint64_t random_next(uint64_t *state);
void random_fill(uint64_t *state, void *buffer, size_t length);

/* Runs a shell command, which must succeed. */
__printf(1, 2) void sh(const char *format, ...);
/* Has one run when the case ends, whether or not it passes. */
void undo_with(const char *command);
/* The number after @key at the start of a line of a file, or -1 if the file has none. */
__printf(2, 3) long long read_number(const char *key, const char *path, ...);
void write_file(const char *path, const char *text);
void enter_netns(const char *name);
/* Gives up root, and with it every capability. */
void become_nobody(void);

#endif
