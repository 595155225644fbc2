AZURITE_VERSION := 3.37.0
LINT_VERSION    := v2.15.0

AZURITE := .tools/azurite-$(AZURITE_VERSION).installed
LINT    := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: test lint bench

# TESTFLAGS=-race adds the race detector, which needs a C compiler.
test: $(AZURITE)
	go test $(TESTFLAGS) ./...

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...

# Needs etcd, consul and wrk on PATH.
bench: $(AZURITE)
	go run ./bench $(BENCHFLAGS)

$(AZURITE):
	npm install --prefix .tools --save-exact --ignore-scripts --no-audit --no-fund --loglevel=error azurite@$(AZURITE_VERSION)
	touch $@

$(LINT):
	GOBIN="$(CURDIR)/$(dir $@)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
