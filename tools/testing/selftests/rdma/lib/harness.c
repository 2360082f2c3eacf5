// SPDX-License-Identifier: GPL-2.0
#include "harness.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#define NOBODY 65534

#define FORMAT(buffer, format) do {					\
	va_list args;							\
	va_start(args, format);						\
	vsnprintf(buffer, sizeof(buffer), format, args);		\
	va_end(args);							\
} while (0)

static struct test_case {
	char name[128];
	void (*run)(void);
	void (*run_row)(const void *row);
	const void *row;
} cases[128];
static size_t case_count;
static char activity[128];

static const char *undo_commands[8];
static size_t undo_count;

void undo_with(const char *command)
{
	CHECK(undo_count < ARRAY_SIZE(undo_commands));
	undo_commands[undo_count++] = command;
}

static void undo(void)
{
	while (undo_count)
		if (system(undo_commands[--undo_count]))
			note("could not undo: %s", undo_commands[undo_count]);
}

static void add(const struct test_case *test)
{
	if (!strstr(test->name, getenv("RRDMA_CASES") ?: ""))
		return;
	CHECK(case_count < ARRAY_SIZE(cases));
	cases[case_count++] = *test;
}

void add_case(void (*run)(void), const char *name)
{
	struct test_case test = { .run = run };

	snprintf(test.name, sizeof(test.name), "%s", name);
	add(&test);
}

void add_row(void (*run)(const void *), const void *row, const char *name, ...)
{
	struct test_case test = { .run_row = run, .row = row };

	FORMAT(test.name, name);
	add(&test);
}

static bool passes(const struct test_case *test)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(6 * wait_seconds());
		if (test->run)
			test->run();
		else
			test->run_row(test->row);
		undo();
		_exit(0);
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		note("%s", WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status)));
	return !status;
}

int run_cases(void)
{
	bool failed = false;

	dprintf(STDOUT_FILENO, "KTAP version 1\n1..%zu\n", case_count);
	for (size_t i = 0; i < case_count; i++) {
		bool ok = passes(&cases[i]);

		dprintf(STDOUT_FILENO, "%s %zu %s\n", ok ? "ok" : "not ok", i + 1, cases[i].name);
		failed |= !ok;
	}
	return failed;
}

void note(const char *format, ...)
{
	char text[512];

	FORMAT(text, format);
	dprintf(STDOUT_FILENO, "# %s\n", text);
}

void doing(const char *format, ...)
{
	FORMAT(activity, format);
}

void fail_at(const char *file, int line, const char *format, ...)
{
	char text[400];

	FORMAT(text, format);
	note("%s:%d: %s", file, line, text);
	if (*activity)
		note("during: %s", activity);
	undo();
	_exit(1);
}

bool debug_kernel(void)
{
	return !strcmp(getenv("RRDMA_KERNEL") ?: "", "debug");
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

double wait_seconds(void)
{
	return debug_kernel() ? 120 : 20;
}

uint64_t first_seed(void)
{
	return strtoull(getenv("RRDMA_SEED") ?: "1", NULL, 0);
}

/* SplitMix64, which is sound from any seed. */
uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

void random_fill(uint64_t *state, void *buffer, size_t length)
{
	uint64_t word;

	for (; length >= sizeof(word); buffer += sizeof(word), length -= sizeof(word)) {
		word = random_next(state);
		memcpy(buffer, &word, sizeof(word));
	}
	word = random_next(state);
	memcpy(buffer, &word, length);
}

void sh(const char *format, ...)
{
	char command[512];

	FORMAT(command, format);
	if (system(command))
		FAIL("failed: %s", command);
}

long long read_number(const char *key, const char *path, ...)
{
	long long value = -1;
	char text[256];
	FILE *file;

	FORMAT(text, path);
	file = fopen(text, "r");
	if (!file)
		return -1;
	while (value < 0 && fgets(text, sizeof(text), file))
		if (!strncmp(text, key, strlen(key)))
			value = strtoll(text + strlen(key), NULL, 10);
	fclose(file);
	return value;
}

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		FAIL("cannot write %s to %s: %m", text, path);
	close(fd);
}

void enter_netns(const char *name)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/run/netns/%s", name);
	fd = open(path, O_RDONLY);
	CHECK(fd >= 0 && !setns(fd, CLONE_NEWNET));
	close(fd);
}

void become_nobody(void)
{
	CHECK(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
}
