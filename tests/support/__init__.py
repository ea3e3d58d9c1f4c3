"""What the test suites share. The fixtures built from it are in tests/conftest.py."""
