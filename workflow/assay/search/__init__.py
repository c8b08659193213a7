"""The built-in subject: a genetic search over chains of breeds."""
