.DEFAULT_GOAL := help
.PHONY: help build lab demo down test test-full test-deploy-cases test-faults fuzz bench lint advisories docs picture generate

# The end-to-end tests mostly wait, so more of them run at once than there are cores.
WORKERS ?= 3

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 20

build: ## Build target/debug/hotplate
	cargo build --locked

lab: ## Install and start Kubernetes, OpenStack and the guests, on 127.0.0.1
	e2e/lab/lab up

demo: ## Run a sample Stack in the lab, and leave it up
	@e2e/demo up

down: ## Stop the demo and the lab
	@e2e/demo down
	e2e/lab/lab down

test: build lab ## Run the unit tests and the quick end-to-end tests
	e2e/test-beside 'cargo test --locked' -n $(WORKERS) $(ARGS)

test-full: build lab ## Run every test, with the image, Helm and Argo CD
	cargo test --locked
	e2e/test --full -m 'not alone' -n $(WORKERS) $(ARGS)
	e2e/test --full -m alone $(ARGS)

test-deploy-cases: build lab ## Deploy every public case, and compare the cloud with what Heat left
	e2e/test --full e2e/tests/test_deploy_cases.py $(ARGS)

test-faults: build lab ## Simulate 100,000 histories, fail every write call in each way, and kill the operator 200 times
	HOTPLATE_SEEDS=100000 cargo test --locked --release --lib engine::
	e2e/test --full e2e/tests/test_faults.py $(ARGS)

fuzz: ## Fuzz each parser for SECONDS, by default 600; ARGS picks targets
	.ci/fuzz $(or $(SECONDS),600) $(ARGS)

bench: ## Measure the release build beside Heat, OpenTofu and the bare API; ARGS picks parts
	e2e/lab/lab up kubernetes openstack guests heat
	cargo build --locked --release
	e2e/tool python -m bench $(ARGS)

lint: ## Check the format and run the linters, for Rust, Python, shell, dependencies and workflows
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	.ci/lint-scripts
	.ci/tool cargo-deny --locked check licenses bans sources
	.ci/tool actionlint -pyflakes=

advisories: ## Look for security advisories about the dependencies; needs the network
	.ci/tool cargo-deny --locked check advisories

docs: ## Build the manual into target/book, and check its links
	.ci/docs

picture: build lab ## Run the README's Stack in the lab, and draw the terminal as docs/terminal.svg
	e2e/tool python -m manual.picture

generate: build ## Write the CRDs, docs/types.md and docs/reference from the code, and the kustomize base and alerts from the chart
	for kind in stacks softwareconfigs softwaredeployments softwaredeploymentgroups; do \
	  target/debug/hotplate crds $$kind > crds/$$kind.yaml || exit; done
	cp crds/*.yaml charts/hotplate/definitions/
	HOTPLATE_BIN=target/debug/hotplate e2e/tool python -m manual.reference
	HOTPLATE_UPDATE=1 cargo test --locked --lib reference::page
	e2e/lab/lab up kubernetes
	config/base/generate > config/base/hotplate.yaml
	config/monitoring/generate > config/monitoring/alerts.yaml
