"""One module an agent type. `flaky_test_hunter.py` declares `flaky-test-hunter` as its `AGENT`."""
