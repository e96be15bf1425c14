# The tests and benchmarks. Tests run from the top folder, against a sanitized build.

SANITIZED := $(BUILD)/sanitize
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# With gcc's shared runtimes, UBSan ignores log_path, and a report from a child could go unseen.
STATIC_RUNTIMES = $(if $(findstring clang,$(shell $(CC) --version)),,-static-libasan -static-libubsan)
$(SANITIZED)/%: override CFLAGS = -O1 -g1 -fno-omit-frame-pointer $(SANITIZERS)
$(SANITIZED)/%: override LDFLAGS = $(STATIC_RUNTIMES)

# The longest goes first, so that it does not end up running alone.
LONGEST := tests/scenario/seeded_test.c
TEST_SOURCES := $(LONGEST) $(filter-out $(LONGEST),$(wildcard tests/scenario/*_test.c tests/unit/*_test.c))
TEST_PROGRAMS := $(patsubst %.c,$(SANITIZED)/%,$(TEST_SOURCES))
CHOSEN_PROGRAMS := $(if $(T),$(filter $(patsubst %,\%/%_test,$(T:_test=)),$(TEST_PROGRAMS)),$(TEST_PROGRAMS))
BENCH_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
BENCH_PRELOADS := $(patsubst tests/%.c,$(BUILD)/%.so,$(wildcard tests/bench/preload/*.c))
BENCH_SCRIPTS := $(if $(B),$(B:%=tests/bench/bench_%.py),$(sort $(wildcard tests/bench/bench_*.py)))
# An integration test waits for about two thirds of its time.
WORKERS ?= $(if $(filter 1,$(shell nproc)),3,6)

with_programs = RELIGHT="$(abspath $(1))/relight" RELIGHT_FLEET="$(abspath $(BUILD))/relight-fleet"

.PHONY: test test-fast unit checks integration test-cluster test-recipes sanitize seeds bench $(TEST_PROGRAMS:=.run)

test: ## Every test but the cluster's and the recipes'; installs what it lacks
	$(INSTALL_PACKAGES) build test
	echo "Building relight and its tests..."
	$(MAKE) test-fast all sanitize
	$(MAKE) integration

test-fast: unit replay checks ## Unit tests, scenarios, fuzz inputs and structure checks; needs no service

unit: $(CHOSEN_PROGRAMS:=.run) ## Unit tests and scenarios; T=units runs only units_test.c
	$(if $^,,$(error no test is named $(T)_test.c in tests/unit or tests/scenario))

checks: $(BUILD)/librelight.a ## Which folder includes which, and that the engine does no I/O
	CC="$(CC)" tests/checks/self-test.sh
	tests/checks/layers.sh .
	tests/checks/purity.sh $< $(patsubst %.c,$(BUILD)/objects/%.o,$(filter orchestrator/engine/% orchestrator/site/%,$(CORE)))

integration: all sanitize ## Tests against real services; T=restart runs only test_restart.py
	$(call with_programs,$(SANITIZED)) tests/tools/run-pytest.sh -m "not cluster and not recipes" -n $(WORKERS) \
		$(if $(T),$(T:%=tests/integration/test_%.py),tests/integration) $(PYTEST_FLAGS)

test-cluster: ## Tests against Consul and Kubernetes, which come from conda-forge
	$(INSTALL_PACKAGES) build test cluster
	tests/tools/install-conda.sh cluster $(BUILD)/cluster
	$(MAKE) all sanitize
	PATH="$$PATH:$(abspath $(BUILD))/cluster/bin" $(call with_programs,$(SANITIZED)) \
		tests/tools/run-pytest.sh -m cluster tests/integration $(PYTEST_FLAGS)

test-recipes: ## Each recipe against the real service; T=galera runs only that one
	$(INSTALL_PACKAGES) build recipes
	tests/tools/install-conda.sh recipes $(BUILD)/recipes
	$(MAKE) all sanitize
	PATH="$$PATH:$(abspath $(BUILD))/recipes/bin" $(call with_programs,$(SANITIZED)) \
		tests/tools/run-pytest.sh -m recipes -n 2 \
		$(if $(T),$(patsubst %,tests/integration/test_recipe_%.py,$(subst -,_,$(T))),tests/integration) $(PYTEST_FLAGS)

sanitize: $(SANITIZED)/relight ## Build build/sanitize/relight, with ASan and UBSan

seeds: $(BUILD)/seeds ## Hold 200,000 made-up fleets to the rules; SEEDS="FIRST LAST" for others
	$< $(or $(SEEDS),1 200000)

bench: ## Measure speed and memory beside peers; B=name runs only bench_name.py
	$(INSTALL_PACKAGES) build demo bench
	$(MAKE) all $(BENCH_PROGRAMS) $(BENCH_PRELOADS)
	missed=; for script in $(BENCH_SCRIPTS); do \
		echo "== $$script"; \
		$(call with_programs,$(BUILD)) /usr/bin/python3 $$script || missed="$$missed $$script"; \
	done; \
	if [ -z "$$missed" ]; then echo "Every target held."; else echo "Not held:$$missed"; exit 1; fi

$(SANITIZED)/objects/%.o: %.c | $(BUILD)/libraries-found
	$(compile)

$(SANITIZED)/librelight.a: $(call objects,$(SANITIZED),$(CORE))
$(SANITIZED)/libsupport.a: $(call objects,$(SANITIZED),$(wildcard tests/support/*.c))

$(SANITIZED)/relight: $(call objects,$(SANITIZED),$(MAIN)) $(SANITIZED)/librelight.a
	$(link)

$(TEST_PROGRAMS): $(SANITIZED)/%: $(SANITIZED)/objects/%.o $(SANITIZED)/libsupport.a \
		$(SANITIZED)/librelight.a
	$(link) -lcmocka

$(TEST_PROGRAMS:=.run): %.run: %
	tests/tools/run-cmocka.sh $<

$(BUILD)/seeds: $(call objects,$(BUILD),tests/tools/seeds.c $(wildcard tests/support/*.c)) \
		$(BUILD)/librelight.a
	$(link) -lcmocka

$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/objects/tests/%.o $(BUILD)/librelight.a
	$(link)

$(BENCH_PRELOADS): $(BUILD)/%.so: tests/%.c
	mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(CFLAGS) $(WARNINGS) -shared -fPIC $< -o $@
