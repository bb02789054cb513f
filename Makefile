# Needs only python3 (3.10 or newer) and make. Everything else is installed under .tools and .tox.
#
#   make demo                  the example, on the oldest and the newest TensorFlow
#   make test                  lint, types, the commands, and the lines where behaviour changes
#   make test TF="1.15 2.8"    those lines only (also for demo)
#   make test TF=all           every line

PYTHON ?= python3
TF ?=
TOOLS := .tools/venv

.PHONY: demo test generate lock

demo test: $(TOOLS)/installed
	$(TOOLS)/bin/python -m tools.matrix $@ $(TF)

# After a change to the release table: first its pins, then the files that derive from it.
lock: $(TOOLS)/installed
	$(TOOLS)/bin/python -m tools.lock $(TF)

generate:
	$(PYTHON) -m tools.generate

$(TOOLS)/installed: tools/requirements.txt
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/python -m pip install --quiet -r tools/requirements.txt
	touch $@

# Trust the certificates that this machine trusts, as pip does behind a proxy.
export UV_SYSTEM_CERTS ?= 1
