"""Rules that detect violations. No rule modifies anything outside the run state."""
