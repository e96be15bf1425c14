# Sources are found by wildcard: a new file needs no line here. `make help` lists the targets.

BUILD ?= build
# Debian's hardening flags. Some compilers define _FORTIFY_SOURCE themselves.
CFLAGS ?= -O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection -fPIE -Werror=format-security
LDFLAGS ?= -pie -Wl,-z,relro,-z,now

MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(V),,--silent)
# Use every core, unless several goals must run in their order, as in `make clean all`.
ifeq ($(MAKELEVEL)$(word 2,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:

LIBRARIES := libuv libcurl jansson yaml-0.1 libpcre2-8
LANGUAGE = -std=c11 -D_GNU_SOURCE -Iorchestrator -I. $(LIBRARY_CFLAGS) $(CPPFLAGS)
WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wvla
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
LDLIBS := -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lhttp_parser -ljq -lm -pthread
PARTS := .packaging/install.mk tests/test.mk $(filter-out tests/test.mk,$(wildcard tests/*.mk))
INSTALL_PACKAGES := .packaging/install-packages.sh

MAIN := orchestrator/cli/main.c
SOURCES := $(sort $(shell find orchestrator adapters -name '*.c'))
FLEET := $(filter orchestrator/drill/%,$(SOURCES))
CORE := $(filter-out $(MAIN) $(FLEET),$(SOURCES))

# $(call objects,TREE,SOURCES). The folders are listed too, so that deleting a source is noticed.
objects = $(patsubst %.c,$(1)/objects/%.o,$(2)) $(sort $(dir $(2)))

define compile
mkdir -p $(@D)
$(CC) $(LANGUAGE) $(CFLAGS) $(WARNINGS) "-ffile-prefix-map=$(CURDIR)=." -MMD -MP -c $< -o $@
endef
link = mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LDLIBS) -o $@

.PHONY: all generated demo clean help
all: $(BUILD)/relight $(BUILD)/relight-fleet ## Build the programs; installs nothing

demo: ## Restart, break and recover a practice fleet; installs what it lacks
	$(INSTALL_PACKAGES) build demo
	echo "Building relight..."
	$(MAKE) all
	$(BUILD)/relight-fleet demo

generated: $(BUILD)/relight ## Rewrite the plan's JSON Schema and reference page from the key tables
	$< schema --format json >plans/plan.schema.json
	$< schema --format md >docs/reference/plan.md

clean: ## Delete everything that was built
	rm -rf $(BUILD)

help: ## List the targets; V=1 shows each command
	sed -n 's/^\([a-z-]*\):.* ## /\1|/p' Makefile $(PARTS) | awk -F'|' '{printf "  %-17s %s\n", $$1, $$2}'

$(BUILD)/libraries-found:
	CC="$(CC) $(LANGUAGE)" .packaging/find-libraries.sh
	mkdir -p $(@D) && touch $@

$(BUILD)/objects/%.o: %.c | $(BUILD)/libraries-found
	$(compile)

%.a:
	mkdir -p $(@D) && rm -f $@
	$(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/librelight.a: $(call objects,$(BUILD),$(CORE))

$(BUILD)/relight: $(call objects,$(BUILD),$(MAIN)) $(BUILD)/librelight.a
	$(link)

# relight carries the recipes inside it, in whichever tree it is built.
RECIPES := $(sort $(wildcard plans/recipes/*.yaml))
RECIPE_HOLDERS := $(foreach tree,objects sanitize/objects fuzz/objects,$(BUILD)/$(tree)/orchestrator/cli/recipes.o)
$(RECIPE_HOLDERS): $(RECIPES) $(wildcard plans/recipes)
%/orchestrator/cli/recipes.o %/orchestrator/cli/recipes.passed: private LANGUAGE += \
	-DEACH_RECIPE='$(patsubst plans/recipes/%.yaml,RECIPE("%"),$(RECIPES))'

# The practice fleet carries its plans inside it.
$(BUILD)/objects/orchestrator/drill/supervisor/plans.o: plans/practice.yaml $(wildcard plans/drill-*.yaml)

$(BUILD)/relight-fleet: $(call objects,$(BUILD),$(FLEET)) $(BUILD)/librelight.a
	$(link)

include $(PARTS)
-include $(shell find $(BUILD)/objects $(SANITIZED) $(BUILD)/lint $(BUILD)/fuzz/objects \
	-name '*.d' 2>/dev/null)
