# SPDX-License-Identifier: GPL-2.0
# The selftests, on the kernel's lib.mk. `make kselftest` at the top builds all that they need.
#
# KDIR is a kernel tree. With MODULES, the folder of rrdma's modules, the tests get those, the
# command and the provider, and can then set up any guest.

top := $(abspath ../../../..)
KDIR ?= /lib/modules/$(shell uname -r)/build
OUTPUT ?= $(top)/build/selftests
kselftest := $(firstword $(wildcard $(KDIR)/source $(KDIR)))/tools/testing/selftests

CFLAGS += -O2 -g -std=gnu11 -fno-strict-aliasing -Wall -Wextra -Werror -pthread
LDLIBS += -libverbs -libumad

samples := $(top)/samples/verbs
programs := $(basename $(wildcard *.c))
sample_programs := $(patsubst $(samples)/%.c,sample_%,$(wildcard $(samples)/*.c))
products := $(if $(MODULES),$(wildcard $(MODULES)/*.ko $(top)/build/provider/*.so) \
	$(top)/build/cargo/release/rrdma)

# Those named slow_* need more than a guest, and have targets of their own at the top.
TEST_PROGS := $(filter-out lib.sh slow_%,$(wildcard *.sh))
TEST_GEN_FILES := $(programs) $(sample_programs) mutate.so $(notdir $(products))
TEST_FILES := lib.sh storage.bash scsi.bash fabric.bash fat-tree check_icrc.py pyverbs slow_pyverbs.sh set-up-guest \
	$(addprefix $(top)/tools/,stack vm.d/prepare vm.d/link-modules)
EXTRA_CLEAN := $(OUTPUT)/lib $(OUTPUT)/mpi
OVERRIDE_TARGETS := 1

include $(kselftest)/lib.mk

# For run_tests, which runs the scripts where they are, and looks for `settings` only in its own tree.
export RRDMA_PROGRAMS := $(OUTPUT)
export PATH := $(top)/tools:$(top)/tools/vm.d:$(PATH)
export kselftest_override_timeout := $(shell sed -n 's/^timeout=//p' settings)

headers := $(wildcard lib/*.h)
objects := $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard lib/*.c))

$(objects): $(OUTPUT)/%.o: %.c $(headers) Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

$(addprefix $(OUTPUT)/,$(programs)): $(OUTPUT)/%: %.c $(objects) $(headers)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< $(objects) $(LDLIBS)

$(OUTPUT)/sample_%: $(samples)/%.c $(samples)/loopback.h | $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< -libverbs

$(OUTPUT)/mutate.so: preload/mutate.c lib/harness.c $(headers) | $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -fPIC -fvisibility=hidden -o $@ $(filter %.c,$^)

$(foreach file,$(products),$(eval $(OUTPUT)/$(notdir $(file)): $(file) | $(objects) ; cp $$< $$@))

# It watches the provider map its rings.
$(OUTPUT)/bad_rings: private LDFLAGS += '-Wl,--export-dynamic-symbol=mmap*'

$(OUTPUT)/cm_%: private LDLIBS += -lrdmacm

# Only slow_applications.sh needs it, and only then is MPI installed.
mpi: $(OUTPUT)/mpi/exchange
$(OUTPUT)/mpi/%: mpi/%.c
	@mkdir -p $(@D)
	mpicc $(CFLAGS) -o $@ $<

# What the kernel's own `install` adds to that of each collection. INSTALL_PATH ends in /rdma.
install_runner: install
	mkdir -p $(INSTALL_PATH)/../kselftest
	cp $(addprefix $(selfdir)/kselftest/,runner.sh prefix.pl ktap_helpers.sh) $(INSTALL_PATH)/../kselftest
	cp $(selfdir)/run_kselftest.sh $(INSTALL_PATH)/..
	$(MAKE) -s emit_tests COLLECTION=rdma >$(INSTALL_PATH)/../kselftest-list.txt

.PHONY: mpi install_runner
