"""Readers of test and coverage reports. Each reads its file once, and refuses one that is cut off."""
