"""Driving Intendant, the supervisor that runs the patched Codex fork."""
