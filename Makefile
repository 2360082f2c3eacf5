# SPDX-License-Identifier: GPL-2.0
#
# Kbuild has the rules for the modules. This file has the commands that people type, and what
# those run in the build root.

define help
make demo               build, boot a guest, move traffic and show what happened
make test               lint, host tests, and the short selftests on the stock kernel
make test-long          the other selftests: networks, fast paths, IPoIB, perftest and the doctor
make check              only lint and host tests, with no guest
make test-compile-fail  only check that misuses of the safe kernel API do not compile
make test-debug         the selftests on a kernel with KASAN, lockdep and kmemleak
make test-vng           the selftests under kselftest's own runner, in plain virtme-ng
make test-networks      traffic over macvlans, a bond and a tunnel
make test-pyverbs       rdma-core's own test suite
make test-perftest      perftest with its defaults, against C rxe in a second guest
make test-storage       NVMe-oF, NFS, iSER and SRP under faults; NVMe-oF and NFS against C rxe
make test-blktests      blktests' nvme group over RDMA, on C rxe and on rrdma
make test-fabric        the simulated subnet under three routing engines, osmtest and perftest
make test-applications  UCX, Open MPI, libfabric, QEMU, tgt, iperf3, perftest and others
make test-packages      install the packages in a clean guest, use them and remove them
make test-dkms          have DKMS build and refuse on a clean system, and load the result in a guest
make test-rdma-core     the provider on Debian's libibverbs and on the newest
make test-clone         the demo from a fresh clone and an empty cache, as a user who is not root
make fuzz               run each fuzzer for FUZZ_SECONDS
make bench              compare with C rxe and TCP
make deb                Debian packages, for the stock kernel and for DKMS, in build/
make doc                rustdoc for the kernel API, in build/doc
make lint               only the linters; `make format` applies the formatters

Those run in a Debian 13 build root, which is made on first use. These run on this machine:

make KDIR=... modules   build for the kernel in KDIR, into build/modules
make KDIR=... install   and `uninstall`; see Documentation/installing.md
make KDIR=... kselftest the selftests and all that they need, in build/kselftest
make clean              remove build/
endef

KDIR ?= /lib/modules/$(shell uname -r)/build
FUZZ_SECONDS ?= 600
selftests := tools/testing/selftests/rdma
in_root := tools/vm exec make -s

help:
	@: $(info $(help))

modules:
	@tools/package/check-kernel $(KDIR)
	$(MAKE) -C $(KDIR) M=$(CURDIR) MO=$(CURDIR)/build/modules modules

package = RELEASE=$$(cat $(KDIR)/include/config/kernel.release) MODULES=build/modules \
	tools/package/install

install: modules
	cargo build --locked --release -p rrdma
	$(if $(RDMA_CORE),$(MAKE) -C tools/provider)
	$(package) add modules tool $(if $(RDMA_CORE),provider)
	@$(if $(RDMA_CORE),,echo "rrdma: the provider is left out: it needs RDMA_CORE, the source of rdma-core")

uninstall:
	$(package) remove modules tool provider

kselftest: modules
	cargo build --locked --release -p rrdma
	$(MAKE) -C tools/provider
	$(call install_kselftest,$(KDIR),modules)

# $(call install_kselftest,KDIR,MODULES)
install_kselftest = rm -rf build/kselftest && $(MAKE) -C $(selftests) KDIR=$(abspath $(1)) \
	MODULES=$(CURDIR)/build/$(2) OUTPUT=$(CURDIR)/build/$(2)-selftests \
	INSTALL_PATH=$(CURDIR)/build/kselftest/rdma install_runner

demo:
	@tools/vm run tools/demo

check:
	@$(in_root) root-lint root-host-tests
	@$(MAKE) -s test-compile-fail

test: check
	@$(if $(TESTS),,$(selftests)/run interop)
	@$(selftests)/run --guests 2 --only short $(TESTS)
	@$(if $(TESTS),,RRDMA_APPEND=ipv6.disable=1 $(selftests)/run slow_no_ipv6)

test-long:
	@$(selftests)/run --guests 2 --only long

test-debug:
	@$(if $(TESTS),,$(selftests)/run --kernel debug interop)
	@$(selftests)/run --kernel debug --guests $(or $(GUESTS),2) $(TESTS)

test-vng:
	@mkdir -p build
	@tools/vm exec flock build/lock make -s root-kselftest
	@$(in_root) root-vng

test-networks:
	@$(selftests)/run slow_networks

test-pyverbs:
	@$(selftests)/run slow_pyverbs

test-perftest:
	@$(selftests)/run slow_perftest

test-storage:
	@RRDMA_MEMORY=1G $(selftests)/run --kernel $(KERNEL) slow_storage
	@$(selftests)/run --kernel $(KERNEL) slow_storage_others
	@RRDMA_MEMORY=512M $(selftests)/run --kernel $(KERNEL) slow_storage_interop

test-fabric:
	@$(selftests)/run slow_fabric

test-blktests:
	@tools/blktests/run --kernel $(KERNEL) $(TESTS)

test-applications:
	@tools/vm exec tools/vm.d/install-more applications
	@tools/vm exec tools/vm.d/newest-rdma-core
	@tools/vm exec tools/vm.d/kernel stock
	@$(in_root) -C $(selftests) KDIR=/cache/kernel/stock/build mpi
	@$(selftests)/run slow_applications

test-packages: deb
	@$(selftests)/run slow_packages

test-dkms: deb
	@tools/package/test-dkms
	@$(selftests)/run slow_dkms

test-rdma-core:
	@mkdir -p build
	@tools/vm exec flock build/lock make -s root-newest-provider
	@$(selftests)/run provider measure slow_rdma_core

test-clone:
	@tools/testing/clone

fuzz:
	@tools/vm exec tools/fuzz/run $(FUZZ_SECONDS)

bench:
	@tools/bench/studies --clock instructions table

lint format:
	@$(in_root) root-$@

deb doc test-compile-fail:
	@mkdir -p build
	@tools/vm exec flock build/lock make -s root-$@

clean:
	rm -rf build

# In the build root

KERNEL ?= stock
toolchain_stock = CC=x86_64-linux-gnu-gcc-14 KERNELRELEASE=$$(cat /cache/kernel/release)
toolchain_debug = LLVM=1
# $(call kbuild,OUTPUT)
kbuild = tools/vm.d/kernel $(KERNEL) && $(MAKE) -j$$(nproc) -C /cache/kernel/$(KERNEL)/build \
	$(toolchain_$(KERNEL)) M=$(CURDIR) MO=$(CURDIR)/build/$(1) CONFIG_DEBUG_INFO_BTF_MODULES=

sources = $(shell find $(1) -type f -not -path '*/__pycache__/*')
rust_sources = $(filter %.rs,$(call sources,drivers rust tools samples))
python_sources = $(filter %.py,$(call sources,rust tools))
python_programs = $(filter-out rust/wire/tests/% tools/bench/test_% tools/lint/test_% tools/vm.d/test_%,$(python_sources))
crate_roots = $(wildcard drivers/infiniband/*/lib.rs drivers/infiniband/sw/*/lib.rs rust/*/lib.rs \
	rust/*/src/lib.rs tools/*/src/lib.rs tools/*/src/main.rs $(selftests)/module/lib.rs)
shell_sources = $(shell grep -lE '^(.!/bin/(ba)?sh|. shellcheck shell)' $(call sources,.ci tools))

# All that a guest needs.
root-guest: root-rdma-core
	$(call kbuild,$(KERNEL)) modules
	tools/vm.d/module-tree $(KERNEL)
	cargo build -q --locked --release -p rrdma
	$(MAKE) -C tools/provider

# What the provider is built against.
root-rdma-core:
	tools/vm.d/rdma-core

root-newest-provider:
	tools/vm.d/newest-rdma-core
	RUSTFLAGS=-L/cache/newest-rdma-core/build/lib $(MAKE) -C tools/provider \
		RDMA_CORE=/cache/newest-rdma-core/source BUILD=$(CURDIR)/build/newest

root-deb: root-guest
	tools/package/deb

root-kselftest: root-guest
	tools/vm.d/install-more kselftest
	tools/vm.d/install-more storage
	$(call install_kselftest,/cache/kernel/$(KERNEL)/build,$(KERNEL))

# The line of Documentation/testing.md. Some hosts have a /dev/kvm that runs only paravirtual guests.
root-vng:
	KERNEL=/cache/kernel/$(KERNEL)/vmlinuz; \
	$(shell sed -n 's/^    \(vng --run .*\)/\1/p' Documentation/testing.md) \
		$$(grep -qwE 'vmx|svm' /proc/cpuinfo || echo --disable-kvm) 2>&1 </dev/null | tee build/vng.log
	grep -q '^# Totals: pass:[1-9][0-9]* fail:0 xfail:0 ' build/vng.log

root-doc:
	$(call kbuild,$(KERNEL)) modules RRDMA_DOC=$(CURDIR)/build/doc
	echo "rrdma: open build/doc/rrdma_core/index.html"

root-test-compile-fail:
	echo "rrdma: compile-fail tests"
	$(call kbuild,$(KERNEL)) modules RRDMA_COMPILE_FAIL=y

root-format:
	rustfmt --edition 2021 $(rust_sources)
	ruff format -q $(python_sources)

root-lint: root-lint-scripts root-lint-host root-lint-kernel

root-lint-scripts:
	echo "rrdma: formatting, layers, shell and Python"
	tools/lint/layers.py tools/lint/layers.toml $(crate_roots)
	rustfmt --edition 2021 --check $(rust_sources)
	shellcheck -x $(shell_sources)
	ruff check -q $(python_sources)
	ruff format -q --check $(python_sources)
	mypy --strict --ignore-missing-imports --cache-dir build/mypy --no-error-summary \
		$(python_programs)

root-lint-host: root-rdma-core
	echo "rrdma: clippy on the host crates"
	cargo clippy -q --locked --all-targets -- -D warnings

root-lint-kernel:
	echo "rrdma: clippy on the kernel crates"
	$(call kbuild,clippy) CLIPPY=1 KRUSTFLAGS='-Dwarnings -Copt-level=0' \
		$(patsubst %.rs,%.o,$(wildcard $(addprefix drivers/infiniband/,sw/*/lib.rs capi/lib.rs compat/*.rs) \
		samples/rust/*.rs tools/bench/*.rs)) $(selftests)/module/lib.o

root-host-tests: root-rdma-core
	cargo test --locked
	python3 -B -m unittest discover -s tools/bench
	python3 -B -m unittest discover -s tools/lint
	python3 -B -m unittest discover -s tools/vm.d

.PHONY: help modules install uninstall demo fuzz bench deb doc lint format clean
.PHONY: test-networks test-fabric test-storage test-blktests kselftest test-vng root-kselftest root-vng
.PHONY: check test test-compile-fail test-debug test-perftest test-pyverbs test-applications test-packages
.PHONY: test-long test-dkms test-rdma-core test-clone root-newest-provider
.PHONY: root-guest root-format root-lint root-lint-scripts root-lint-host root-lint-kernel
.PHONY: root-host-tests root-rdma-core root-deb root-doc root-test-compile-fail
