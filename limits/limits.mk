# Tries each stated limit under a memory cap. Paths are relative to the repository's root.

.PHONY: limits

# ONLY is a regular expression for the cases to run. The default is all of them.
limits: python
	$(VENV)/bin/python -m limits '$(ONLY)'
