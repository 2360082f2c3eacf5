# SPDX-License-Identifier: GPL-2.0
# Builds the provider, and its loader under the names that libibverbs looks for, and installs them.

# The source of the rdma-core that it is to run with.
export RDMA_CORE ?= /cache/rdma-core/source
LIBDIR ?= /usr/lib/$(shell $(CC) -print-multiarch)/libibverbs
CONFDIR ?= /etc/libibverbs.d
BUILD ?= ../../build

out := $(BUILD)/provider
release := $(shell sed -n 's/^set.PACKAGE_VERSION "\([0-9]*\).*/\1/p' "$(RDMA_CORE)/CMakeLists.txt")
# The private ABI of rdma-core 56, and those that later releases have or can get.
names := $(patsubst %,$(out)/librrdma-rdmav%.so,34 $(shell seq 57 99))

all: $(names)
	cargo build -q --locked --release --target-dir $(BUILD)/cargo
	install -C -m 644 $(BUILD)/cargo/release/librrdma_provider.so $(out)/librrdma-provider.so

$(names): $(out)/librrdma-loader.so
	ln -sf $(<F) $@

# It is built each time, since RDMA_CORE may have changed. A running guest keeps an unchanged file.
$(out)/librrdma-loader.so: FORCE
	mkdir -p $(out)
	$(CC) -O2 -Wall -Wextra -Werror -shared -fPIC -DBUILT_FOR=$(release) -o $(BUILD)/loader.so loader.c
	install -C -m 644 $(BUILD)/loader.so $@

install: all
	install -d $(DESTDIR)$(LIBDIR)
	cp -P --remove-destination $(out)/*.so $(DESTDIR)$(LIBDIR)
	install -D -m 644 -t $(DESTDIR)$(CONFDIR) rrdma.driver

.PHONY: all install FORCE
