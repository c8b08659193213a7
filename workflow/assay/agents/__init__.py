"""The agents that can be put to work, behind one Protocol."""
