"""The polyglot harness: an agent, a task, a grade."""
