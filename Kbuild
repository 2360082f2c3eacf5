# SPDX-License-Identifier: GPL-2.0
#
# Each crate is one object of a module. rrdma_core.ko holds the crates that everything shares,
# and exports their symbols to the other modules.

# Kconfig describes these.
ifneq ($(KBUILD_EXTMOD),)
$(foreach part,_ROCE _FABRIC _IBLOOP _COMPAT _SAMPLES _TEST,$(eval CONFIG_RRDMA$(part) ?= m))
CONFIG_RRDMA := m
endif

core_crates := rust/sys/lib rust/abstractions/lib $(patsubst %,rust/%/src/lib,wire reasons transport mgmt clock) \
	drivers/infiniband/core/lib drivers/infiniband/sw/softhca/lib

obj-$(CONFIG_RRDMA) += rrdma_core.o
rrdma_core-y := $(addsuffix .o,$(core_crates)) rust/sys/helpers.o rust/sys/exports.o
rrdma_core-$(CONFIG_TRACEPOINTS) += rust/sys/trace.o
CFLAGS_rust/sys/trace.o := -I$(src)/rust/sys

obj-$(CONFIG_RRDMA_ROCE) += rrdma_roce.o
rrdma_roce-y := drivers/infiniband/sw/roce/lib.o drivers/infiniband/sw/roce/lib.require.o

fabric := drivers/infiniband/sw/fabric
fabric_crates := rust/subnet/src/lib $(fabric)/lib
obj-$(CONFIG_RRDMA_FABRIC) += rrdma_fabric.o
rrdma_fabric-y := $(addsuffix .o,$(fabric_crates)) $(fabric)/exports.o

obj-$(CONFIG_RRDMA_IBLOOP) += rrdma_ibloop.o
rrdma_ibloop-y := drivers/infiniband/sw/ibloop/lib.o

# These have the names of the C stack's modules, and load ours. ib_core has the C kernel ABI.
capi := drivers/infiniband/capi
compat := drivers/infiniband/compat
obj-$(CONFIG_RRDMA_COMPAT) += ib_core.o ib_uverbs.o ib_umad.o ib_cm.o rdma_cm.o rdma_ucm.o rdma_rxe.o
ib_core-y := $(addprefix $(capi)/,lib.o lib.require.o helpers.o exports.o)
ib_uverbs-y := $(compat)/ib_uverbs.o $(compat)/ib_uverbs.require.o
ib_umad-y := $(compat)/ib_umad.o
ib_cm-y := $(compat)/ib_cm.o $(compat)/ib_cm.require.o
rdma_cm-y := $(compat)/rdma_cm.o $(compat)/rdma_cm.require.o
rdma_ucm-y := $(compat)/rdma_ucm.o
rdma_rxe-y := $(compat)/rdma_rxe.o

obj-$(CONFIG_RRDMA_SAMPLES) += rrdma_sample_snooper.o rrdma_sample_verbs.o rrdma_sample_client.o
rrdma_sample_client-y := samples/rust/client.o
rrdma_sample_snooper-y := samples/rust/snooper.o
rrdma_sample_verbs-y := samples/rust/verbs.o

obj-$(CONFIG_RRDMA_TEST) += rrdma_bench_ceiling.o
rrdma_bench_ceiling-y := tools/bench/ceiling.o

obj-$(CONFIG_RRDMA_TEST) += rrdma_selftest.o
rrdma_selftest-y := tools/testing/selftests/rdma/module/lib.o

# $(call crate,NAME,ROOT,DEPENDENCIES,FLAGS): ROOT.rs is the crate rrdma_NAME.
define crate
crate_$(1) := $(2)
RUSTFLAGS_$(2).o := --crate-name rrdma_$(1) --emit=metadata=$(obj)/librrdma_$(1).rmeta \
	-L $(obj) $(addprefix --extern rrdma_,$(3)) $(4)
$(obj)/$(2).o: $(foreach name,$(3),$(obj)/$(crate_$(name)).o)
endef

# A panic takes the machine down, so nothing that can cause one may be written.
no_panic := $(addprefix -Dclippy::,unwrap_used expect_used panic unreachable todo unimplemented \
	indexing_slicing arithmetic_side_effects undocumented_unsafe_blocks)
safe := $(no_panic) -Dunsafe_code
# For the crates in which the code that handles each packet is instantiated.
data_path := -Copt-level=3

$(eval $(call crate,sys,rust/sys/lib))
$(eval $(call crate,abstractions,rust/abstractions/lib,sys,$(no_panic)))
$(eval $(call crate,wire,rust/wire/src/lib,,$(safe)))
$(eval $(call crate,reasons,rust/reasons/src/lib,,$(safe)))
$(eval $(call crate,transport,rust/transport/src/lib,wire reasons,$(safe)))
$(eval $(call crate,mgmt,rust/mgmt/src/lib,wire,$(safe)))
$(eval $(call crate,clock,rust/clock/src/lib,,$(safe)))
$(eval $(call crate,core,drivers/infiniband/core/lib,abstractions wire reasons transport mgmt clock,$(safe)))
$(eval $(call crate,softhca,drivers/infiniband/sw/softhca/lib,abstractions wire transport core,$(safe) $(data_path)))
$(eval $(call crate,roce,drivers/infiniband/sw/roce/lib,abstractions wire transport core softhca,$(safe) $(data_path)))
$(eval $(call crate,subnet,rust/subnet/src/lib,wire mgmt,$(safe)))
$(eval $(call crate,fabric,$(fabric)/lib,abstractions wire transport mgmt subnet core softhca,$(safe)))
$(eval $(call crate,ibloop,drivers/infiniband/sw/ibloop/lib,abstractions subnet core fabric,$(safe)))
$(eval $(call crate,ib_core,$(capi)/lib,abstractions wire core,$(no_panic)))
$(eval $(call crate,ib_uverbs,$(compat)/ib_uverbs,ib_core,$(safe)))
$(eval $(call crate,ib_umad,$(compat)/ib_umad,ib_core,$(safe)))
$(eval $(call crate,ib_cm,$(compat)/ib_cm,ib_core,$(safe)))
$(eval $(call crate,rdma_cm,$(compat)/rdma_cm,abstractions core ib_cm,$(safe)))
$(eval $(call crate,rdma_ucm,$(compat)/rdma_ucm,ib_uverbs rdma_cm,$(safe)))
$(eval $(call crate,rdma_rxe,$(compat)/rdma_rxe,abstractions core roce ib_core,$(safe)))
$(eval $(call crate,sample_snooper,samples/rust/snooper,wire core,$(safe)))
$(eval $(call crate,sample_client,samples/rust/client,wire core,$(safe)))
$(eval $(call crate,sample_verbs,samples/rust/verbs,abstractions wire core,$(safe)))
$(eval $(call crate,bench_ceiling,tools/bench/ceiling,abstractions,$(safe)))
$(eval $(call crate,selftest,tools/testing/selftests/rdma/module/lib,abstractions wire core,$(safe)))

# Bindings. libclang needs only the flags that change what the headers mean.
bindgen_c_flags = $(filter -I% -D% -U% -std=% -nostdinc -m64 -funsigned-char -fshort-wchar \
	-fms-%,$(c_flags)) $(addprefix -include ,$(filter %.h,$(c_flags))) -w -fno-builtin -D__BINDGEN__

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = $(BINDGEN) $< -o $@ --rust-target 1.85 --use-core --ctypes-prefix kernel::ffi \
	--no-doc-comments --no-prepend-enum-name --with-derive-default \
	--no-debug '.*' $(shell grep -v '^$(pound)' $(basename $<).bindgen) \
	-- $(bindgen_c_flags) -Wp,-MMD,$(depfile); sed -Ei -f $(src)/rust/sys/bindings.sed $@

$(obj)/rust/sys/helpers_generated.rs: $(src)/rust/sys/helpers.c $(src)/rust/sys/helpers.bindgen FORCE
	$(call if_changed_dep,bindgen)
$(obj)/rust/sys/uapi_generated.rs: $(src)/rust/sys/uapi.h $(src)/rust/sys/uapi.bindgen FORCE
	$(call if_changed_dep,bindgen)

$(obj)/rust/sys/lib.o: $(obj)/rust/sys/helpers_generated.rs $(obj)/rust/sys/uapi_generated.rs
$(obj)/rust/sys/lib.o: export RRDMA_GENERATED := $(abspath $(obj))/rust/sys
CFLAGS_REMOVE_rust/sys/helpers.o := -Wmissing-prototypes -Wmissing-declarations

$(obj)/$(capi)/helpers_generated.rs: $(src)/$(capi)/helpers.c $(src)/$(capi)/helpers.bindgen FORCE
	$(call if_changed_dep,bindgen)
$(obj)/$(capi)/lib.o: $(obj)/$(capi)/helpers_generated.rs
$(obj)/$(capi)/lib.o: private export RRDMA_GENERATED := $(abspath $(obj))/$(capi)
CFLAGS_REMOVE_$(capi)/helpers.o := -Wmissing-prototypes -Wmissing-declarations

# Exports: every Rust symbol and helper, because generic and inline code is compiled where it is used.
quiet_cmd_exports = EXPORTS $@
      cmd_exports = $(NM) -p --defined-only $(real-prereqs) | \
	awk '$$2 ~ /^[TRDB]$$/ && $$3 ~ /^(_R|rrdma_helper_)/ && $$3 !~ /__module_init/ \
	{ print "EXPORT_RUST(" $$3 ");" }' > $@

$(obj)/rust/sys/exports_generated.h: $(patsubst %,$(obj)/%.o,$(core_crates) rust/sys/helpers) FORCE
	$(call if_changed,exports)
$(obj)/rust/sys/exports.o: $(obj)/rust/sys/exports_generated.h
CFLAGS_rust/sys/exports.o := -I$(obj)/rust/sys

# Likewise for the modules that make a subnet. They have no use for the soft HCA that is compiled here.
quiet_cmd_fabric_exports = EXPORTS $@
      cmd_fabric_exports = $(NM) -p --defined-only $(real-prereqs) | \
	awk 'BEGIN { print "$(pound)include <linux/export.h>" } $$2 ~ /^[TRDB]$$/ && $$3 ~ /^_RN/ && \
	$$3 !~ /__module_init|rrdma_softhca/ { print "extern int " $$3 ";\nEXPORT_SYMBOL_GPL(" $$3 ");" }' > $@

$(obj)/$(fabric)/exports.c: $(patsubst %,$(obj)/%.o,$(fabric_crates)) FORCE
	$(call if_changed,fabric_exports)
targets += $(fabric)/exports.c

# And the functions that have the C stack's names.
quiet_cmd_c_exports = EXPORTS $@
      cmd_c_exports = $(NM) -p --defined-only $< | awk 'BEGIN { print "$(pound)include <linux/export.h>" } \
	$$2 == "T" && $$3 ~ /^(__)?(ib|rdma)_/ { print "extern int " $$3 ";\nEXPORT_SYMBOL_GPL(" $$3 ");" }' > $@

$(obj)/$(capi)/exports.c: $(obj)/$(capi)/lib.o FORCE
	$(call if_changed,c_exports)
targets += $(addprefix $(capi)/,helpers_generated.rs exports.c)

# depmod knows a dependency only by a symbol. ROOT.require.o exports the `require` of ROOT.rs.
quiet_cmd_require = EXPORTS $@
      cmd_require = $(NM) -p --defined-only $< | awk '$$2 == "T" && $$3 ~ /^_R.*7require$$/ \
	{ print "$(pound)include <linux/export.h>\nextern int " $$3 ";\nEXPORT_SYMBOL_GPL(" $$3 ");" }' > $@

required := $(foreach name,roce ib_core ib_uverbs ib_cm rdma_cm,$(crate_$(name)).require.c)
$(addprefix $(obj)/,$(required)): $(obj)/%.require.c: $(obj)/%.o FORCE
	$(call if_changed,require)
targets += $(required)

# With RRDMA_DOC set, the crates that other modules use are documented there.
quiet_cmd_rustdoc = RUSTDOC $<
      cmd_rustdoc = RUST_MODFILE=$(modfile) $(RUSTDOC) $(filter-out --emit=%,$(rust_flags)) -Dwarnings \
	-Zunstable-options -Zcrate-attr=no_std -Zcrate-attr='feature($(rust_allowed_features))' \
	$(addprefix --extern ,pin_init kernel zerocopy zerocopy_derive) -L $(objtree)/rust \
	--sysroot=/dev/null --output $(RRDMA_DOC) $<

documented := $(addsuffix .doc,$(filter-out rust/sys/lib,$(core_crates)))
$(addprefix $(obj)/,$(documented)): $(obj)/%.doc: $(src)/%.rs $(obj)/%.o FORCE
	$(call cmd,rustdoc)
always-$(if $(RRDMA_DOC),y) += $(documented)

# With RRDMA_COMPILE_FAIL set, each of these must be refused with the errors that it names.
quiet_cmd_compile_fail = REFUSE  $<
      cmd_compile_fail = $(src)/tools/testing/compile-fail $< env $(rust_common_cmd) --emit=metadata \
	-L $(obj) --extern rrdma_abstractions --extern rrdma_core -Funsafe_code

compile_fail := $(patsubst $(src)/%.rs,%.refused,$(wildcard $(src)/rust/abstractions/tests/*.rs \
	$(src)/tools/testing/compile-fail.d/*.rs))
$(addprefix $(obj)/,$(compile_fail)): $(obj)/%.refused: $(src)/%.rs $(obj)/$(crate_core).o FORCE
	$(call cmd,compile_fail)
always-$(if $(RRDMA_COMPILE_FAIL),y) += $(compile_fail)

# And the examples in the core's doc comments must not be. Each becomes the body of a function.
quiet_cmd_examples = EXAMPLE $@
      cmd_examples = find $(src)/drivers/infiniband/core -name '*.rs' | sort | \
	xargs awk -f $(src)/tools/testing/examples.awk >$@

$(obj)/examples.rs: FORCE
	$(call cmd,examples)

quiet_cmd_check_examples = CHECK   $<
      cmd_check_examples = $(rust_common_cmd) --emit=metadata=$@ -L $(obj) --extern rrdma_core \
	--extern rrdma_wire -Funsafe_code -Dwarnings -Adead_code -Amissing_docs $<

$(obj)/examples.rmeta: $(obj)/examples.rs $(obj)/$(crate_core).o FORCE
	$(call cmd,check_examples)
always-$(if $(RRDMA_COMPILE_FAIL),y) += examples.rmeta

targets += $(addprefix rust/sys/,helpers_generated.rs uapi_generated.rs exports_generated.h)
clean-files += librrdma_*.rmeta
