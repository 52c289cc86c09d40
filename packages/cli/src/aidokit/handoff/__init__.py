"""Transfer to the next agent the context that it has not received."""
