"""The tpot2 sweep: a grid of timed searches, its tables and its receipt."""
