AIRFLOW_VERSION := 3.1.8
AZURITE_VERSION := 3.38.0
BICEP_VERSION   := 0.29.47
LINT_VERSION    := v2.16.0
PWSH_VERSION    := 7.6.6
RHEA_VERSION    := 3.0.5
SYNAPSE_VERSION := 1.0.0-beta.12

AIRFLOW := .tools/airflow/$(AIRFLOW_VERSION).installed
AZURITE := .tools/azurite-$(AZURITE_VERSION).installed
BICEP   := .tools/bicep/$(BICEP_VERSION).installed
BROKER  := .tools/broker/$(RHEA_VERSION).installed
LINT    := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint
PWSH    := .tools/pwsh/$(PWSH_VERSION).installed
SYNAPSE := .tools/synapse/$(SYNAPSE_VERSION).installed

.PHONY: peers race airflow bicep pwsh test lint bench templates fuzz soak simulate planted release

# TESTFLAGS=-race adds the race detector, which needs a C compiler.
test: peers
	go test -timeout 20m $(TESTFLAGS) ./...

# The packages in which goroutines share state. All of them would double the time of CI.
race: peers
	go test -race ./bus ./health ./lock ./witness $(addprefix ./internal/,coalesce gate keylock relay replica store store/embedded)

peers: $(AZURITE) $(BROKER) $(SYNAPSE)

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...

# Needs etcd, consul and wrk on PATH.
bench: $(AZURITE) $(BROKER)
	go run ./bench $(BENCHFLAGS)

# Each fuzz test in turn, for FUZZTIME.
FUZZTIME ?= 30s
fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' internal | while IFS=': ' read -r file _ name; do \
	  go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || exit; \
	done

soak: $(AZURITE)
	SOAK=10m go test ./e2e -run TestASoak -v -count=1 -timeout 20m

# A process has one thread, so that its seeds replay.
FIRST ?= 1
simulate:
	go test -c -o .tools/simulation ./simulation
	printf '%s\n' $(FIRST) $$(($(FIRST) + 50000)) | xargs -P 2 -I N .tools/simulation -test.run Promises -test.v -seeds 50000 -seed N

planted:
	go test ./simulation -run Planted -v -plant -timeout 2h

# One program for each system, in dist/.
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
release:
	rm -rf dist
	for target in $(TARGETS); do \
	  export CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/}; \
	  go build -trimpath -ldflags=-s -o dist/signalbox-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/signalbox || exit; \
	done
	cd dist && { sha256sum signalbox-* 2>/dev/null || shasum -a 256 signalbox-*; } >SHA256SUMS

templates:
	for kind in datafactory synapse; do \
	  go run ./cmd/signalbox templates templates/$$kind --for $$kind --url https://signalbox.example.com --audience api://signalbox || exit; \
	done

# The tests and benchmarks that need Airflow skip until this has been run.
airflow: $(AIRFLOW)

# The tests of infra/ that need Bicep, ShellCheck or actionlint skip until this has been run.
bicep: $(BICEP)

# The tests of the SSIS example's script skip until this has been run.
pwsh: $(PWSH)

$(AIRFLOW): PACKAGES := apache-airflow=$(AIRFLOW_VERSION) python=3.12 'sqlalchemy<2.1'
$(BICEP): PACKAGES := bicep=$(BICEP_VERSION) shellcheck actionlint
$(PWSH): PACKAGES := powershell=$(PWSH_VERSION)
$(AIRFLOW) $(BICEP) $(PWSH):
	@command -v micromamba >/dev/null || { echo "$(firstword $(PACKAGES)) is installed with micromamba, which is not on PATH" >&2; exit 1; }
	rm -rf $(dir $@)
	micromamba create -y -q -p "$(CURDIR)/$(dir $@)" -c conda-forge $(PACKAGES)
	touch $@

$(AZURITE):
	npm install --prefix .tools --save-exact --ignore-scripts --no-audit --no-fund --loglevel=error azurite@$(AZURITE_VERSION)
	touch $@

$(BROKER): PACKAGES := rhea@$(RHEA_VERSION) @azure/service-bus@7.10.0
$(SYNAPSE): PACKAGES := @azure/synapse-artifacts@$(SYNAPSE_VERSION)
$(BROKER) $(SYNAPSE):
	npm install --prefix $(dir $@) --save-exact --ignore-scripts --no-audit --no-fund --loglevel=error $(PACKAGES)
	touch $@

$(LINT):
	GOBIN="$(CURDIR)/$(dir $@)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
