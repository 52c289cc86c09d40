"""The `secret` rule: detect calls that would display, copy or send a secrets file."""
