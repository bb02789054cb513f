# Needs only python3 (3.10 or newer) and make. Everything else is installed under .tools and .tox.
#
#   make demo                  the examples, on an old and on the newest TensorFlow
#   make test                  lint, types, and the short tests on TensorFlow 1.13, 2.8 and the newest
#   make test-wide             long tests, one more line, docs, commands and packages
#   make test TF="1.15 2.8"    those lines only (also for demo)
#   make test TF=all           every test on every line
#   make docs, benchmark, coverage, draws, differences, names, nightly, unpinned, support and release:
#   see CONTRIBUTING.md

PYTHON ?= python3
TF ?=
TOOLS := .tools/venv

.PHONY: demo test test-wide coverage support draws differences nightly unpinned docs benchmark release generate lock names

demo test test-wide coverage support draws differences nightly unpinned: $(TOOLS)/installed
	$(TOOLS)/bin/python -m tools.matrix $@ $(TF)

docs:
	$(MAKE) test TF=docs

benchmark: $(TOOLS)/installed
	$(TOOLS)/bin/python -m tox run -e benchmark

# After a new row in the release table: its pins, the files that derive from it, and its tests.
release:
	$(if $(TF),,$(error Name the new line, as in: make release TF=2.23))
	$(MAKE) lock
	$(MAKE) generate
	$(MAKE) support

lock: $(TOOLS)/installed
	$(TOOLS)/bin/python -m tools.lock $(TF)

names: $(TOOLS)/installed
	$(TOOLS)/bin/python -m tools.names

generate:
	$(PYTHON) -m tools.generate

$(TOOLS)/installed: tools/requirements.txt
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/python -m pip install --quiet -r tools/requirements.txt
	touch $@

# Trust the certificates that this machine trusts, as pip does behind a proxy.
export UV_SYSTEM_CERTS ?= 1
